"""How a user's own code would read the benchmarks' files."""

from pathlib import Path


def files_in(folder):
    return sorted(map(str, Path(folder).iterdir()))


def record_batches(path, columns=None):
    import pyarrow.csv
    import pyarrow.json
    import pyarrow.parquet

    if path.endswith(".csv"):
        options = pyarrow.csv.ConvertOptions(include_columns=columns, strings_can_be_null=not columns)
        if columns:
            return pyarrow.csv.open_csv(path, convert_options=options)
        return pyarrow.csv.read_csv(path, convert_options=options).to_batches()  # some types show only late
    if path.endswith(".jsonl"):
        return pyarrow.json.read_json(path).to_batches()
    return pyarrow.parquet.ParquetFile(path).iter_batches(8192, columns=columns)


def read(pipeline, folder):
    import apache_beam as beam

    files = files_in(folder)
    if ".tfrecord" in files[0]:
        return pipeline | beam.io.ReadFromTFRecord(f"{folder}/*")
    return pipeline | beam.Create(files) | beam.FlatMap(record_batches)
