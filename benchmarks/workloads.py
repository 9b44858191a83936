"""Seeded data and configs for the benchmarks. Each is made once, under benchmarks/work."""

import functools
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

WORK = Path(__file__).resolve().parent / "work"
CORPUS = Path(__file__).resolve().parents[2] / "shared" / "corpus"
TAXI_CSV = CORPUS / "data" / "taxi" / "simple" / "data.csv"

NUMBERS = ["fare", "trip_miles", "pickup_latitude", "pickup_longitude", "dropoff_latitude", "dropoff_longitude"]
INTEGERS = ["trip_seconds", "trip_start_hour", "trip_start_day", "trip_start_month"]
TEXTS = ["payment_type"]
CLICK_COUNTS = [f"count{index}" for index in range(13)]
CLICK_IDS = [f"id{index}" for index in range(26)]
CHUNK = 125_000

SLICES = """
slicing_specs {}
slicing_specs { feature_keys: "trip_start_hour" }
slicing_specs { feature_keys: "trip_start_month" }
slicing_specs { feature_keys: "company" }
slicing_specs { feature_keys: ["payment_type", "trip_start_day"] }
"""
METRICS = [
    *("ExampleCount", "MeanLabel", "MeanPrediction", "Calibration", "BinaryAccuracy", "Precision", "Recall"),
    *("BinaryCrossentropy", "AUCPrecisionRecall"),
]
PLOTS = ["CalibrationPlot", "ConfusionMatrixPlot"]


def made_once(make):
    """`make(path, *arguments)` becomes a function of the arguments that gives the path."""

    @functools.wraps(make)
    def path_of(*arguments):
        path = WORK / "-".join([make.__name__, *map(str, arguments)])
        if not path.exists():
            unfinished = path.with_name(path.name + ".unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir(parents=True)
            make(unfinished, *arguments)
            unfinished.rename(path)
        return path

    return path_of


def config(name, *, model_spec='label_key: "label"', slices=SLICES, metrics=(*METRICS, *PLOTS), more=""):
    """Writes a config that TFMA reads too. With the default metrics, it gates on AUC."""
    listed = " ".join(f'metrics {{ class_name: "{metric}" }}' for metric in metrics)
    if "Calibration" in metrics:
        listed += """ metrics { class_name: "AUC" per_slice_thresholds {
          slicing_specs {} threshold { value_threshold { lower_bound { value: 0.5 } } } } }"""
    WORK.mkdir(exist_ok=True)
    path = WORK / f"{name}.pbtxt"
    path.write_text(f"model_specs {{ {model_spec} }}\n{slices}\n{listed and f'metrics_specs {{ {listed} }}'}\n{more}\n")
    return path


@functools.cache
def _trips():
    """The Chicago taxi sample, or synthetic rows with its columns where that is absent."""
    if TAXI_CSV.exists():
        return pyarrow.csv.read_csv(TAXI_CSV, convert_options=pyarrow.csv.ConvertOptions(strings_can_be_null=True))
    random, size = np.random.default_rng(0), 15_000
    columns = {name: random.gamma(2, 5, size) for name in NUMBERS}
    highs = {"trip_seconds": 3000, "trip_start_hour": 24, "trip_start_day": 7, "trip_start_month": 12}
    highs |= dict.fromkeys(["pickup_community_area", "dropoff_community_area"], 77)
    highs |= dict.fromkeys(["trip_start_timestamp", "pickup_census_tract", "dropoff_census_tract"], 10**9)
    columns |= {name: random.integers(0, high, size) for name, high in highs.items()}
    columns["payment_type"] = random.choice(["Cash", "Credit Card", "No Charge", "Unknown", "Dispute"], size)
    columns["company"] = np.char.add("Taxi company number ", (random.zipf(1.5, size) % 60).astype(str))
    columns["tips"] = (columns["payment_type"] == "Credit Card") * columns["fare"] * random.uniform(0, 0.5, size)
    return pa.table(columns)


def taxi_rows(rows, seed):
    """Resampled trips, with the floats jittered so that scores are distinct."""
    random = np.random.default_rng(seed)
    table = _trips().take(random.integers(0, len(_trips()), rows))
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    for name in NUMBERS:
        columns[name] = pa.array(columns[name].fill_null(0).to_numpy() + random.normal(0, 0.01, rows), pa.float32())
    columns["trip_seconds"] = columns["trip_seconds"].fill_null(0)
    columns["tips"] = columns["tips"].cast(pa.float32())
    columns["label"] = pc.greater(columns["tips"], pc.multiply(columns["fare"], 0.2)).cast(pa.int64())
    return pa.table(columns)


def stored_rows(rows, seed):
    """Synthetic predictions with features of about 100 slices in all, and a few shapes that stress slicing."""
    random = np.random.default_rng(seed)
    score = random.beta(2, 4, rows).astype(np.float32)
    lengths = random.integers(0, 6, rows)
    tags = pa.array([f"tag{index}" for index in range(50)]).take(random.integers(0, 50, lengths.sum()))
    return pa.table(
        {
            "score": score,
            "label": (random.random(rows) < score).astype(np.int64),
            "hour": random.integers(0, 24, rows),
            "country": pa.array([f"country {index}" for index in range(40)]).take(random.integers(0, 40, rows)),
            "device": pa.array(["phone", "tablet", "laptop", "tv", "watch"]).take(random.integers(0, 5, rows)),
            "day": random.integers(0, 7, rows),
            "tags": pa.ListArray.from_arrays(np.r_[0, lengths.cumsum()].astype(np.int32), tags),
        }
    )


def store_rows(rows, seed, stores):
    random = np.random.default_rng(seed + 1000)
    return stored_rows(rows, seed).append_column("store", pa.array(random.integers(0, stores, rows)))


def class_rows(rows, seed, classes=1000):
    random = np.random.default_rng(seed)
    label, scores = random.integers(0, classes, rows), random.exponential(size=(rows, classes)).astype(np.float32)
    scores[np.arange(rows), label] += random.exponential(8, rows).astype(np.float32)
    scores /= scores.sum(axis=1, keepdims=True)
    vectors = pa.ListArray.from_arrays(np.arange(rows + 1, dtype=np.int32) * classes, scores.ravel())
    return pa.table({"score": vectors, "label": label, "day": random.integers(0, 7, rows)})


def query_rows(rows, seed, queries):
    """The rows of a query are scattered over all files."""
    random = np.random.default_rng(seed)
    query, gain = random.integers(0, queries, rows), random.integers(0, 4, rows)
    return pa.table(
        {
            "query": pa.array(np.char.add("query ", query.astype(str))),
            "day": query % 7,
            "gain": gain.astype(np.float32),
            "label": (gain > 1).astype(np.int64),
            "score": ((gain + random.uniform(0, 6, rows)) / 9).astype(np.float32),
        }
    )


def wide_rows(rows, seed):
    """Twenty features to search."""
    random = np.random.default_rng(seed + 1000)
    table = stored_rows(rows, seed).drop_columns("tags")
    for index in range(16):
        values = random.normal(size=rows).astype(np.float32) if index % 2 else random.integers(0, 4 + index, rows)
        table = table.append_column(f"feature{index}", pa.array(values))
    return table


def click_rows(rows, seed):
    """Shaped like an advertising log: counts and hashed ids, all with gaps, a weight, and two labels."""
    random = np.random.default_rng(seed)
    columns = {name: pa.array(random.geometric(0.05, rows), mask=random.random(rows) < 0.2) for name in CLICK_COUNTS}
    for index, name in enumerate(CLICK_IDS):
        words = pa.array([f"{word * 2654435761 % 2**32:08x}x" for word in range(int(10 * 1.45**index))])
        columns[name] = words.take(pa.array(random.zipf(1.2, rows) % len(words), mask=random.random(rows) < 0.05))
    columns["label"] = (random.random(rows) < 0.03).astype(np.int64)
    columns["spent"] = random.lognormal(0, 1, rows).astype(np.float32)
    columns["weight"] = random.uniform(0.5, 20, rows).astype(np.float32)
    return pa.table(columns)


def image_rows(rows, seed):
    import tensorflow as tf

    random = np.random.default_rng(seed)
    coarse = random.integers(0, 256, (rows, 8, 8, 3), dtype=np.uint8)
    images = [tf.io.encode_jpeg(image.repeat(12, 0).repeat(12, 1)).numpy() for image in coarse]
    return pa.table({"image": images, "label": random.integers(0, 10, rows), "day": random.integers(0, 7, rows)})


ROWS = {make.__name__.removesuffix("_rows"): make for make in (taxi_rows, stored_rows, store_rows, class_rows)}
ROWS |= {"query": query_rows, "wide": wide_rows, "image": image_rows, "click": click_rows}


@made_once
def data(path, kind, rows, file_format="tfrecord", shards=8, *arguments):
    chunk = min(CHUNK // 25 if kind == "class" else CHUNK, -(-rows // shards))
    sizes = [min(chunk, rows - start) for start in range(0, rows, chunk)]
    for shard, seeds in enumerate(np.array_split(np.arange(len(sizes)), shards)):
        tables = (ROWS[kind](sizes[seed], int(seed), *arguments) for seed in seeds)
        _write(path / f"part-{shard:03}.{file_format}", tables)


def _write(path, tables):
    if ".tfrecord" in path.name:
        import tensorflow as tf
        from tfx_bsl.coders.example_coder import RecordBatchToExamples

        with tf.io.TFRecordWriter(str(path), "GZIP" if path.suffix == ".gz" else "") as writer:
            for table in tables:
                columns = [as_lists(column.combine_chunks()) for column in table.columns]
                for record in RecordBatchToExamples(pa.record_batch(columns, table.column_names)):
                    writer.write(record)
        return
    if path.suffix == ".jsonl":
        with path.open("w") as file:
            for table in tables:
                table.to_pandas().to_json(file, orient="records", lines=True)
        return
    first = next(tables)
    kind = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with kind(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def as_lists(column):
    if not pa.types.is_list(column.type):
        offsets = np.r_[0, column.is_valid().to_numpy(zero_copy_only=False).cumsum()].astype(np.int32)
        column = pa.ListArray.from_arrays(offsets, column.drop_null(), mask=column.is_null())
    item = column.type.value_type
    wanted = pa.float32() if pa.types.is_floating(item) else item if pa.types.is_integer(item) else pa.binary()
    return column.cast(pa.list_(wanted))


@made_once
def corpus_taxi_records(path, rows):
    """The records that the corpus's eval graph reads, repeated."""
    import tensorflow as tf

    files = sorted(map(str, (CORPUS / "data" / "taxi" / "csv_example_gen" / "Split-eval").iterdir()))
    with tf.io.TFRecordWriter(str(path / "part-000.tfrecord")) as writer:
        for record in tf.data.TFRecordDataset(files, "GZIP").repeat().take(rows).as_numpy_iterator():
            writer.write(record)
