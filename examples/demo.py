"""The whole pipeline, twice, on synthetic data: a first model is pushed, and a worse one is refused.

    python examples/demo.py FOLDER

The models predict whether a delivery will be late. The second was trained on data in which one small region's labels
were scrambled, as by a bad join. Its overall AUC hardly moves; the gate refuses it for that region.
"""

import os
import shlex
import shutil
import sys
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from graphgate.core.errors import InputError
from graphgate.pipelines import cli
from graphgate.pipelines.terminal.text import say

REGIONS = {"north": 0.3, "south": 0.3, "east": 0.2, "west": 0.15, "islands": 0.05}
NUMBERS = ["distance_km", "weight_kg", "wind_speed"]

INTRODUCTION = """\
The data is synthetic: 20,000 made-up deliveries to train on and 20,000 to evaluate on, from a fixed seed.
A small Keras model predicts which will be late. To be pushed, it needs an AUC of 0.6 overall and in every region,
and may lose no more than 0.03 in any of them to the model now serving."""

PIPELINE = """\
# Written by graphgate's demo. The data is synthetic.
root: pipeline
steps:
  export:
    source: candidate.keras
    examples: deliveries.csv
    label: late
  validate:
    model: {from: export}
    examples: deliveries.csv
    baseline: {latest_pushed: push}
  evaluate:
    model: {from: export}
    examples: deliveries.csv
    baseline: {latest_pushed: push}
    label: late
    slices: [region]
    config:
      metrics_specs:
        - metrics:
            - class_name: ExampleCount
            - class_name: BinaryAccuracy
            - class_name: AUC
              threshold:  # on every slice
                value_threshold: {lower_bound: 0.6}
                change_threshold: {direction: HIGHER_IS_BETTER, absolute: -0.03}
  push:
    model: {from: export}
    blessings: [{from: validate}, {from: evaluate}]
    destination: serving
"""
OWN_FILES = ["pipeline", "serving", "deliveries.csv", "candidate.keras", "pipeline.yaml"]


def make_deliveries(rows: int, random: np.random.Generator) -> pd.DataFrame:
    region = random.choice(list(REGIONS), rows, p=list(REGIONS.values()))
    distance, weight, wind = random.normal(size=(3, rows))
    # Only deliveries to the islands go by boat, so only they mind the wind.
    risk = 1.6 * distance + 0.8 * weight + 2.5 * wind * (region == "islands") - 0.5
    return pd.DataFrame(
        {
            "region": region,
            "distance_km": np.exp(3 + 0.3 * distance).round(1),
            "weight_kg": np.exp(1 + 0.3 * weight).round(2),
            "wind_speed": np.exp(2 + 0.3 * wind).round(1),
            "late": (random.random(rows) < 1 / (1 + np.exp(-risk))).astype(int),
        }
    )


def train(data: pd.DataFrame) -> keras.Model:
    keras.utils.set_random_seed(0)
    inputs = {name: keras.Input((1,), name=name) for name in NUMBERS}
    inputs["region"] = keras.Input((1,), name="region", dtype="string")
    numbers = keras.layers.Normalization(mean=data[NUMBERS].mean().tolist(), variance=data[NUMBERS].var().tolist())(
        keras.layers.Concatenate()([inputs[name] for name in NUMBERS])
    )
    region = keras.layers.StringLookup(vocabulary=list(REGIONS), output_mode="one_hot")(inputs["region"])
    hidden = keras.layers.Dense(16, activation="relu")(keras.layers.Concatenate()([numbers, region]))
    model = keras.Model(inputs, keras.layers.Dense(1, activation="sigmoid", name="late")(hidden))
    model.compile(keras.optimizers.Adam(0.03), "binary_crossentropy", jit_compile=False)
    features = {name: tf.constant(data[[name]].to_numpy().tolist()) for name in inputs}
    model.fit(features, data["late"].to_numpy(), batch_size=1024, epochs=8, verbose=0)
    return model


def start_afresh(folder: Path) -> None:
    """Removes an earlier demo's files, and no others."""
    pipeline = folder / "pipeline.yaml"
    ours = pipeline.is_file() and pipeline.read_text().startswith(PIPELINE.splitlines()[0])
    for path in (folder / name for name in OWN_FILES):
        if path.exists() and not ours:
            raise InputError(f"{path} is not the demo's; give a new or empty folder")
        if path.is_dir():
            shutil.rmtree(path)
    folder.mkdir(parents=True, exist_ok=True)
    pipeline.write_text(PIPELINE)


def graphgate(title: str, *arguments: str) -> int:
    """Runs a command as you would, and gives its exit status."""
    print()
    say(title, "blue", f"\n$ graphgate {shlex.join(arguments)}\n")
    return cli.main(arguments)


def main(folder: Path) -> int:
    start_afresh(folder)
    pipeline = str(folder / "pipeline.yaml")
    random = np.random.default_rng(0)
    training = make_deliveries(20_000, random)
    make_deliveries(20_000, random).to_csv(folder / "deliveries.csv", index=False)
    print(INTRODUCTION)

    train(training).save(folder / "candidate.keras")
    first = graphgate("Run 1: the first model. Nothing is serving yet, so there is no baseline.", "run", pipeline)

    islands = training["region"] == "islands"
    training.loc[islands, "late"] = random.permutation(training.loc[islands, "late"].to_numpy())
    train(training).save(folder / "candidate.keras")
    second = graphgate("Run 2: retrained after a bad join scrambled the islands' labels.", "run", pipeline)

    if (first, second) != (0, 3):
        print(f"The demo expected exit statuses 0 (pushed) and 3 (refused), not {first} and {second}.", file=sys.stderr)
        return 1
    status = graphgate("The first model is still serving. What blessed it?", "run", pipeline, "--lineage")
    print("\nNext: open either run's report in a browser, or change the thresholds in the pipeline's file and run")
    print(f"  {Path(sys.executable).with_name('graphgate')} run {shlex.quote(pipeline)}")
    return status


if __name__ == "__main__":
    try:
        sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else "demo")))
    except InputError as error:
        sys.exit(f"error: {error}")
