"""TFMA's own loaders open our files. Set GRAPHGATE_TFMA_PYTHON to an interpreter that has TFMA 0.52."""

import json
import os
import subprocess

import numpy as np
import pytest
from gating import AUC, BY_REGION, table_of, two_models, write_evaluation
from google.protobuf.descriptor import Descriptor

from graphgate.core.metrics.keys import MetricKey
from graphgate.core.metrics.values import CalibrationHistogram, ClassConfusion, Interval, Scalar, Vector
from graphgate.core.results import results_pb2, validation_result_pb2

PYTHON = os.environ.get("GRAPHGATE_TFMA_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="GRAPHGATE_TFMA_PYTHON names no interpreter with TFMA")

CONFIG = f"""model_specs {{ label_key: "y" from_logits: true }} {BY_REGION} options {{ max_bad_rows: 1 }}
cross_slicing_specs {{ slicing_specs {{ feature_keys: "region" }} }}
metrics_specs {{ metrics {{ class_name: "AUC" threshold {{ value_threshold {{ lower_bound {{ value: 0.85 }} }} }} }}
                disparities {{ metric: "auc" measure: LOWEST slicing_spec {{ feature_keys: "region" }} }} }}"""

SCRIPT = """
import json, sys
import tensorflow_model_analysis as tfma
from google.protobuf.json_format import MessageToDict
from tensorflow_model_analysis.proto import metrics_for_slice_pb2, validation_result_pb2

def fields(message):
    yield from (
        [message.name, f.name, f.number, f.type, f.is_repeated, f.message_type and f.message_type.name]
        for f in message.fields
    )
    for nested in message.nested_types:
        yield from fields(nested)

lone, pair = sys.argv[1:]
result = tfma.load_eval_result(lone)
files = metrics_for_slice_pb2.DESCRIPTOR, validation_result_pb2.DESCRIPTOR
print(json.dumps({
    "metrics": {str(key): value for key, value in result.slicing_metrics},
    "plots": {str(key): value for key, value in result.plots},
    "facts": [result.config.model_specs[0].label_key, result.data_location, result.model_location],
    "validation": MessageToDict(tfma.load_validation_result(lone)),
    "records": [len(list(load(lone))) for load in (tfma.load_metrics, tfma.load_plots, tfma.load_attributions)],
    "pair": tfma.load_eval_result(pair).get_metrics_for_slice(),
    "frame": tfma.experimental.dataframe.metrics_as_dataframes(tfma.load_metrics(pair)).double_value.shape[0],
    "fields": [field for file in files for message in file.message_types_by_name.values() for field in fields(message)],
}))
"""


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    lone, pair = tmp_path_factory.mktemp("lone"), tmp_path_factory.mktemp("pair")
    values = np.array([0.75, 0.875, 0.5])
    auc = Scalar(values, np.zeros(3, bool), Interval(values - 0.25, values + 0.125, values / 8, 19))
    structured = {
        MetricKey("precision", class_id=0): Vector(np.arange(6.0).reshape(3, 2)),
        MetricKey("classes"): ClassConfusion(np.array([0.5]), *np.array([[0], [0], [2], [-1]]), np.array([7.0])),
    }
    histogram = CalibrationHistogram(np.array([-np.inf, np.inf]), *np.ones((3, 3, 1)))
    table = table_of({AUC: auc}, hidden=[0, 0, 1])
    write_evaluation(lone, CONFIG, table, structured, {MetricKey("calibration_plot"): histogram}, report="<p>")
    write_evaluation(pair, BY_REGION, table_of(two_models(values, values / 2)))
    return json.loads(subprocess.check_output([PYTHON, "-c", SCRIPT, lone, pair], text=True).splitlines()[-1])


def test_metrics(loaded):
    overall = loaded["metrics"]["()"][""]
    auc = overall[""]["auc"]["boundedValue"]
    assert (auc["lowerBound"], auc["value"], auc["upperBound"]) == (0.5, 0.75, 0.875)
    assert overall["classId:0"]["precision"]["arrayValue"]["float64Values"] == [0, 1]
    assert overall[""]["classes"]["multiClassConfusionMatrixAtThresholds"]["matrices"] == [
        {"threshold": 0.5, "entries": [{"actualClassId": 2, "predictedClassId": -1, "numWeightedExamples": 7}]}
    ]
    assert list(loaded["metrics"]["(('region', 'south'),)"][""][""]) == ["__ERROR__"]
    assert loaded["metrics"]["((), (('region', 'north'),))"][""][""]["auc"] == {"doubleValue": -0.125}
    assert loaded["pair"] == {"auc": {"doubleValue": 0.75}, "auc_diff": {"doubleValue": 0.375}}
    assert loaded["records"] == [5, 3, 0] and loaded["frame"] == 9


def test_plots_config_and_verdict(loaded):
    [bucket] = loaded["plots"]["()"][""][""]["calibrationHistogramBuckets"]["buckets"]
    assert (bucket["lowerThresholdInclusive"], bucket["numWeightedExamples"]) == ("-Infinity", 1)
    assert loaded["facts"] == ["y", "data.csv", "models/1"]
    [failed] = loaded["validation"]["metricValidationsPerSlice"]
    assert failed["sliceKey"] == {} and failed["failures"][0]["metricValue"] == {"doubleValue": 0.75}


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
