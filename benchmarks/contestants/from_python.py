"""graphgate through its Python interfaces. Usage: from_python.py INTERFACE FOLDER CONFIG OUTPUT MODEL"""

import sys
from pathlib import Path

interface, folder, config, output, model = sys.argv[1:]
if interface == "call":
    from graphgate.components import evaluate

    print(len(evaluate(folder, output, config=config, model=model).metrics), "values")
else:
    import apache_beam as beam
    import pyarrow.parquet

    from graphgate.components import Evaluate

    with beam.Pipeline("FnApiRunner") as pipeline:
        if interface.startswith("records"):
            examples = pipeline | beam.io.ReadFromTFRecord(f"{folder}/*")
        else:
            files = pipeline | beam.Create(sorted(map(str, Path(folder).iterdir())))
            examples = files | beam.FlatMap(lambda path: pyarrow.parquet.ParquetFile(path).iter_batches(8192))
        examples | Evaluate(
            output, config=config, model=model, workers=1, sample=None if "alone" in interface else folder
        )
