"""Run by TFMA 0.46's interpreter: trains and exports Estimators, and writes what TFMA computes for them.

The one argument is a folder that holds data.tfrecord. Each model gets a folder in it, with `answers.json`.
"""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow_model_analysis.eval_saved_model import export, load

ROOT = Path(sys.argv[1])
DATA = str(ROOT / "data.tfrecord")
estimator, columns, v1 = tf.estimator, tf.feature_column, tf.compat.v1

SPEC = {
    "x": tf.io.FixedLenFeature([2], tf.float32),
    "weight": tf.io.FixedLenFeature([1], tf.float32),
    "region": tf.io.FixedLenFeature([1], tf.string),
    "tags": tf.io.VarLenFeature(tf.string),
    "kind": tf.io.FixedLenFeature([1], tf.string),
    "flag": tf.io.FixedLenFeature([1], tf.int64),
    "count": tf.io.FixedLenFeature([1], tf.float32),
    "pair": tf.io.FixedLenFeature([2], tf.float32),
    "topics": tf.io.VarLenFeature(tf.int64),
}
TAGS = columns.categorical_column_with_hash_bucket("tags", 10)
DENSE = [columns.numeric_column("x", 2), columns.embedding_column(TAGS, 2)]


def with_head(head, folder):
    return estimator.DNNEstimator(head, [4], DENSE, folder)


def with_added_metrics(folder):
    def metrics(labels, predictions, features):
        keras_auc = tf.keras.metrics.AUC(curve="PR")
        keras_auc.update_state(labels, predictions["logistic"], features["weight"])
        keras_error = tf.keras.metrics.RootMeanSquaredError()
        keras_error.update_state(labels, predictions["logistic"])
        return {
            "keras_auc": keras_auc,
            "keras_error": keras_error,
            "iou": v1.metrics.mean_iou(labels, predictions["class_ids"], 2),
            "top_1": v1.metrics.precision_at_k(labels, predictions["probabilities"], 1),
            "recalls": v1.metrics.recall_at_thresholds(labels, predictions["logistic"], [0.3, 0.5, 0.7]),
            "mean_tag_length": v1.metrics.mean(tf.strings.length(features["tags"].values)),
        }

    wide = [columns.crossed_column(["region", "tags"], 20)]
    model = estimator.DNNLinearCombinedClassifier(folder, wide, dnn_feature_columns=DENSE, dnn_hidden_units=[4])
    return estimator.add_metrics(model, metrics)


def from_keras(folder):
    x = tf.keras.Input([2], name="x")
    model = tf.keras.Model(x, tf.keras.layers.Dense(1, "sigmoid")(tf.keras.layers.BatchNormalization()(x)))
    model.compile(tf.keras.optimizers.legacy.SGD(), "binary_crossentropy", ["accuracy", tf.keras.metrics.AUC()])
    return tf.keras.estimator.model_to_estimator(model, model_dir=folder)


def three_heads(folder):
    heads = [
        estimator.BinaryClassHead("weight", thresholds=[0.4], name="flag"),
        estimator.MultiClassHead(3, label_vocabulary=["a", "b", "c"], name="kind"),
        estimator.RegressionHead(2, name="pair"),
    ]
    return with_head(estimator.MultiHead(heads), folder)


# By name: what makes the model, and its label or labels.
MODELS = {
    "classes": (lambda f: with_head(estimator.MultiClassHead(3, "weight", ["a", "b", "c"]), f), "kind"),
    "topics": (
        lambda f: with_head(estimator.MultiLabelHead(4, None, [0.5], classes_for_class_based_metrics=[1]), f),
        "topics",
    ),
    "poisson": (lambda f: with_head(estimator.PoissonRegressionHead(weight_column="weight"), f), "count"),
    "three_heads": (three_heads, ["flag", "kind", "pair"]),
    "added_metrics": (with_added_metrics, "flag"),
    "from_keras": (from_keras, "flag"),
}


def write(name, make, label):
    def split(records):
        features = tf.io.parse_example(records, SPEC)
        labels = features[label] if isinstance(label, str) else {key: features[key] for key in label}
        return features, labels

    def receiver():
        records = v1.placeholder(tf.string, [None])
        features, labels = split(records)
        return export.EvalInputReceiver(features=features, labels=labels, receiver_tensors={"examples": records})

    model = make(str(ROOT / "training" / name))
    model.train(lambda: tf.data.TFRecordDataset(DATA).batch(20).map(split))
    path = export.export_eval_savedmodel(
        estimator=model, export_dir_base=str(ROOT / name), eval_input_receiver_fn=receiver
    )
    loaded = load.EvalSavedModel(path.decode())
    answers = {}
    for slice_name, records in SLICES.items():
        state = loaded.metrics_reset_update_get_list(records)
        values = loaded.metrics_set_variables_and_get_values(state)
        answers[slice_name] = {key: np.ravel(value).tolist() for key, value in values.items()}
    (ROOT / name / "answers.json").write_text(json.dumps(answers))


SLICES = {}
for record in tf.data.TFRecordDataset(DATA).as_numpy_iterator():
    parsed = tf.train.Example.FromString(record).features.feature
    names = [f"{key}={value.decode()}" for key in ("region", "tags") for value in parsed[key].bytes_list.value]
    for slice_name in ["Overall", *names]:
        SLICES.setdefault(slice_name, []).append(record)

for model_name, (maker, labels) in MODELS.items():
    write(model_name, maker, labels)
