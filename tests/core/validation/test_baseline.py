import pytest
import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef

from graphgate.core.validation.baseline import compare_with_baseline

v1 = tf.compat.v1
Spec, Fixed = tf.TensorSpec, tf.io.FixedLenFeature
ROWS = Spec([None, 2])


def meta_graph(inputs=None, outputs=None, name="predict", method="predict", tags=("serve",), features=None):
    with tf.Graph().as_default() as graph:
        fed, fetched = (
            {key: v1.placeholder(spec.dtype, spec.shape) for key, spec in specs.items()}
            for specs in (inputs or {"x": ROWS}, outputs or {"y": ROWS})
        )
        if features:
            fed = {"examples": v1.placeholder(tf.string, [None])}
            with tf.control_dependencies(tf.nest.flatten(tf.io.parse_example(fed["examples"], features), True)):
                fetched = {"y": tf.constant(1.0)}
        infos = ({key: v1.saved_model.build_tensor_info(t) for key, t in each.items()} for each in (fed, fetched))
        signatures = {name: v1.saved_model.build_signature_def(*infos, method)}
    return MetaGraphDef(meta_info_def={"tags": tags}, graph_def=graph.as_graph_def(), signature_def=signatures)


def places(candidate, baseline):
    findings = list(compare_with_baseline(meta_graph(**candidate), meta_graph(**baseline)))
    assert all((finding.code, finding.severity) == ("breaks-clients", "error") for finding in findings)
    return [finding.place.removeprefix('signature "predict", ') for finding in findings]


@pytest.mark.parametrize(
    ("change", "broken"),
    [
        ({}, []),
        ({"inputs": {"x": Spec([None, None])}}, []),
        ({"outputs": {"y": ROWS, "more": ROWS}}, []),
        ({"name": "score"}, ['signature "predict"']),
        ({"tags": ["serve", "gpu"]}, ["tags"]),
        ({"method": "regress"}, ["method"]),
        ({"inputs": {"x": ROWS, "more": ROWS}}, ['input "more"']),
        ({"inputs": {"z": ROWS}}, ['input "z"', 'input "x"']),
        ({"inputs": {"x": Spec([1, 2])}}, ['input "x"']),
        ({"inputs": {"x": Spec([None, 2], tf.float64)}}, ['input "x"']),
        ({"outputs": {"z": ROWS}}, ['output "y"']),
        ({"outputs": {"y": Spec([None, 3])}}, ['output "y"']),
        ({"outputs": {"y": Spec([None, None])}}, ['output "y"']),
        ({"outputs": {"y": Spec([None, 2], tf.int64)}}, ['output "y"']),
    ],
)
def test_changes_of_a_signature(change, broken):
    assert places(change, {}) == broken


AGE = {"age": Fixed([], tf.int64)}


@pytest.mark.parametrize(
    ("features", "broken"),
    [
        (AGE, []),
        (AGE | {"city": Fixed([], tf.string, "")}, []),
        ({"age": tf.io.VarLenFeature(tf.int64)}, []),
        ({"age": Fixed([1], tf.int64)}, []),
        (AGE | {"city": Fixed([], tf.string)}, ['feature "city"']),
        ({"age": Fixed([], tf.float32)}, ['feature "age"']),
        ({"age": Fixed([2], tf.int64)}, ['feature "age"']),
    ],
)
def test_changes_of_the_features_that_a_signature_parses(features, broken):
    assert places({"features": features}, {"features": AGE}) == broken
