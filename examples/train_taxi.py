"""Trains a small model for configs/taxi_pipeline.yaml, which says where the data comes from.

    python examples/train_taxi.py data.csv FOLDER

It writes FOLDER/model.keras, and the third of the trips that it did not train on as FOLDER/eval.csv.
"""

import sys
from pathlib import Path

import keras
import pandas as pd
import tensorflow as tf

NUMBERS = ["fare", "trip_miles", "trip_start_hour"]


def main(data: Path, folder: Path) -> None:
    trips = pd.read_csv(data).dropna(subset=[*NUMBERS, "payment_type", "tips"])
    trips["big_tipper"] = (trips["tips"] > 0.2 * trips["fare"]).astype(int)
    held_out = trips.sample(frac=1 / 3, random_state=0)
    training = trips.drop(held_out.index)

    keras.utils.set_random_seed(0)
    inputs = {name: keras.Input((1,), name=name) for name in NUMBERS}
    numbers = keras.layers.Normalization(
        mean=training[NUMBERS].mean().tolist(), variance=training[NUMBERS].var().tolist()
    )(keras.layers.Concatenate()(list(inputs.values())))
    inputs["payment_type"] = keras.Input((1,), name="payment_type", dtype="string")
    payment_types = sorted(training["payment_type"].unique())
    payment = keras.layers.StringLookup(vocabulary=payment_types, output_mode="one_hot")(inputs["payment_type"])
    hidden = keras.layers.Dense(16, activation="relu")(keras.layers.Concatenate()([numbers, payment]))
    model = keras.Model(inputs, keras.layers.Dense(1, activation="sigmoid", name="big_tipper")(hidden))
    model.compile(keras.optimizers.Adam(0.02), "binary_crossentropy", jit_compile=False)
    features = {name: tf.constant(training[[name]].to_numpy().tolist(), inputs[name].dtype) for name in inputs}
    model.fit(features, training["big_tipper"].to_numpy(), batch_size=512, epochs=10, verbose=0)

    folder.mkdir(parents=True, exist_ok=True)
    model.save(folder / "model.keras")
    held_out.to_csv(folder / "eval.csv", index=False)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
