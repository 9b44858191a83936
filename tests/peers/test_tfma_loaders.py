"""TFMA's own loaders open our files. Set GRAPHGATE_TFMA_PYTHON to an interpreter that has TFMA 0.52."""

import json
import os
import subprocess

import numpy as np
import pandas as pd
import pytest
from gating import BY_REGION, parse
from google.protobuf.descriptor import Descriptor
from known_cases import BINARY, repeated

from graphgate.components import evaluate, load_evaluation
from graphgate.core.results import results_pb2, validation_result_pb2

PYTHON = os.environ.get("GRAPHGATE_TFMA_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="GRAPHGATE_TFMA_PYTHON names no interpreter with TFMA")

CONFIG = f"""{BY_REGION} cross_slicing_specs {{ slicing_specs {{ feature_keys: "region" }} }}
options {{ max_bad_rows: 1 min_slice_size {{ value: 2 }} compute_confidence_intervals {{ value: true }} }}
metrics_specs {{
    metrics {{ class_name: "AUC" threshold {{ value_threshold {{ lower_bound {{ value: 0.7 }} confidence: 0.9 }} }} }}
    metrics {{ class_name: "TruePositives" config: '"thresholds": [0.5, 0.85]' }}
    metrics {{ class_name: "CalibrationPlot" config: '"num_buckets": 2' }}
    metrics {{ class_name: "ConfusionMatrixPlot" }}
    disparities {{ metric: "auc" measure: LOWEST slicing_spec {{ feature_keys: "region" }} }}
}}"""
PAIR = """model_specs { name: "new" prediction_key: "p" }
model_specs { name: "old" prediction_key: "q" is_baseline: true }
metrics_specs { metrics { class_name: "Recall" } binarize { class_ids { values: 1 } } }
metrics_specs { metrics { class_name: "MultiClassConfusionMatrixAtThresholds" config: '"thresholds": [0.65]' } }"""

SCRIPT = """
import json, sys
import apache_beam as beam
import tensorflow_model_analysis as tfma
from google.protobuf.json_format import MessageToDict
from tensorflow_model_analysis.api import dataframe
from tensorflow_model_analysis.proto import config_pb2, metrics_for_slice_pb2, validation_result_pb2

def fields(message):
    yield from (
        [message.name, f.name, f.number, f.type, f.is_repeated, f.message_type and f.message_type.name]
        for f in message.fields
    )
    for nested in message.nested_types:
        yield from fields(nested)

lone, pair, parquet = sys.argv[1:]
config = config_pb2.EvalConfig(model_specs=[{"label_key": "label"}])
paths = {"metrics": parquet + "/metrics"}
writer = tfma.writers.MetricsPlotsAndValidationsWriter(paths, config, output_file_format="parquet")
with beam.Pipeline("FnApiRunner") as pipeline:
    computed = pipeline | beam.Create([((("hour", 3),), {tfma.metrics.MetricKey("mean_label"): 0.5})])
    {"metrics": computed} | writer.ptransform

result = tfma.load_eval_result(lone)
files = metrics_for_slice_pb2.DESCRIPTOR, validation_result_pb2.DESCRIPTOR
print(json.dumps({
    "metrics": {str(key): value for key, value in result.slicing_metrics},
    "plots": {str(key): value for key, value in result.plots},
    "facts": [result.config.model_specs[0].label_key, result.data_location, result.model_location],
    "validation": MessageToDict(tfma.load_validation_result(lone)),
    "records": [len(list(load(lone))) for load in (tfma.load_metrics, tfma.load_plots, tfma.load_attributions)],
    "pair": tfma.load_eval_result(pair).slicing_metrics[0][1][""],
    "frame": dataframe.metrics_as_dataframes(tfma.load_metrics(pair)).double_value.shape[0],
    "fields": [field for file in files for message in file.message_types_by_name.values() for field in fields(message)],
}))
"""


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    lone, pair, parquet = (tmp_path_factory.mktemp(name) for name in ("lone", "pair", "parquet"))
    rows = pd.DataFrame(repeated(BINARY, 100))
    rows.loc[len(rows)] = 0.5, 1, "west"
    # Two workers write several shards of each file.
    evaluate(rows, lone, config=parse(CONFIG), label="label", prediction="p", beam_args=["--direct_num_workers=2"])
    scores = np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.2, 0.2, 0.6], [0.6, 0.3, 0.1]])
    rows = pd.DataFrame({"p": list(scores), "q": list(np.roll(scores, 1, axis=1)), "label": [0, 1, 2, 1]})
    evaluate(rows, pair, config=parse(PAIR), label="label")
    return lone, pair, parquet


@pytest.fixture(scope="module")
def loaded(folders):
    return json.loads(subprocess.check_output([PYTHON, "-c", SCRIPT, *folders], text=True).splitlines()[-1])


def test_metrics(loaded, folders):
    ours = load_evaluation(folders[0]).metrics.query("metric == 'auc'")
    overall = loaded["metrics"]["()"][""][""]
    auc = overall["auc"]["boundedValue"]
    assert [auc["lowerBound"], auc["value"], auc["upperBound"]] == list(ours.iloc[0][["lower", "value", "upper"]])
    assert auc["lowerBound"] < auc["value"] < auc["upperBound"]
    assert overall["true_positives"]["arrayValue"]["float64Values"] == [300, 100]
    assert list(loaded["metrics"]["(('region', 'west'),)"][""][""]) == ["__ERROR__"]
    assert (
        loaded["metrics"]["((), (('region', 'south'),))"][""][""]["auc"]["boundedValue"]["value"] == auc["value"] - 0.5
    )
    assert loaded["records"] == [7, 4, 0]


def test_two_models_and_classes(loaded):
    assert loaded["pair"]["classId:1"] == {"recall": {"doubleValue": 0.5}, "recall_diff": {"doubleValue": 0}}
    matrices = loaded["pair"][""]["multi_class_confusion_matrix_at_thresholds"]["multiClassConfusionMatrixAtThresholds"]
    assert {"actualClassId": 2, "predictedClassId": -1, "numWeightedExamples": 1} in matrices["matrices"][0]["entries"]
    assert loaded["frame"] == 3


def test_plots_config_and_verdict(loaded):
    plots = loaded["plots"]["()"][""][""]
    assert [bucket["numWeightedExamples"] for bucket in plots["calibrationHistogramBuckets"]["buckets"]] == [
        0,
        400,
        401,
        0,
    ]
    assert plots["confusionMatrixAtThresholds"]["matrices"][0]["truePositives"] == 401
    assert (loaded["facts"][0], loaded["facts"][2]) == ("label", "<unknown>")
    [failed] = loaded["validation"]["metricValidationsPerSlice"]
    assert failed["sliceKey"] == {"singleSliceKeys": [{"column": "region", "bytesValue": "c291dGg="}]}
    assert failed["failures"][0]["metricValue"] == {"doubleValue": 0.5}


def test_we_open_tfmas_parquet_output(loaded, folders):
    [row] = load_evaluation(folders[2]).metrics.itertuples()
    assert (row.slice, row.metric, row.value) == ("hour=3", "mean_label", 0.5)


def fields(message: Descriptor):
    for field in message.fields:
        kind = field.message_type and field.message_type.name
        yield [message.name, field.name, field.number, field.type, field.is_repeated, kind]
    for nested in message.nested_types:
        yield from fields(nested)


def test_every_field_of_ours_is_one_of_tfmas(loaded):
    files = results_pb2.DESCRIPTOR, validation_result_pb2.DESCRIPTOR
    ours = [field for file in files for message in file.message_types_by_name.values() for field in fields(message)]
    assert len(ours) > 100 and [field for field in ours if field not in loaded["fields"]] == []
