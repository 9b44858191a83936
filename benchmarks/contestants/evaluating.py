"""The Evaluator from Python. Usage: evaluating.py INTERFACE FOLDER CONFIG OUTPUT [MODEL [BASELINE]]"""

import sys

from graphgate import components

interface, folder, config, output, *models = sys.argv[1:]
settings = dict(zip(["model", "baseline"], models, strict=False), config=config)
if interface.startswith("transform"):
    import apache_beam as beam
    from sources import read

    sample = None if "alone" in interface else folder
    with beam.Pipeline("FnApiRunner") as pipeline:
        read(pipeline, folder) | components.Evaluate(output, workers=1, sample=sample, **settings)
elif interface == "frame":
    import pandas as pd

    components.evaluate(pd.read_parquet(folder), output, **settings)
else:
    components.evaluate(folder, output, **settings)
