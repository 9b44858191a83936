import pytest
import tensorflow as tf
from eval_graphs import running_max, running_sum, state, v1

from graphgate.core.graph.eval_layout import EvalLayout, MetricOps
from graphgate.core.graph.metric_state import find_metric_state


def updated(update, resource=True, initial=0.0):
    def metric(x):
        variable = state(initial, resource)
        with tf.control_dependencies([update(variable, tf.reduce_sum(x))]):
            done = tf.constant([])
        return tf.identity(variable), done

    return metric


def in_function(update):
    return lambda variable, amount: tf.function(lambda a: tf.identity(update(variable, a)), autograph=False)(amount)


def branch(condition):
    return lambda v, a: tf.cond(condition(v, a), lambda: tf.identity(v.assign_add(a)), lambda: a)


def deviations(x):
    """Welford's update: what it adds depends on the mean so far."""
    mean, _ = v1.metrics.mean(x)
    total, count = v1.local_variables()
    value, update = running_sum(tf.reduce_sum(tf.square(x - mean)))
    return value, tf.identity(update + total.assign_add(tf.reduce_sum(x)) + count.assign_add(1.0))


def distinct(x):
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, 0)
    with tf.control_dependencies([table.insert(tf.cast(x, tf.int64), tf.cast(x, tf.int64))]):
        done = tf.constant([])
    return table.size(), done


SUMS = {
    "mean": v1.metrics.mean,
    "auc": lambda x: v1.metrics.auc(x > 0, x),
    "mean_tensor": lambda x: v1.metrics.mean_tensor(tf.reshape(x, [2])),
    "mean_iou": lambda x: v1.metrics.mean_iou(tf.cast(x, tf.int32), tf.cast(x, tf.int32), 3),
    "reference": updated(lambda v, a: v1.assign_add(v, a), resource=False),
    "subtracted": updated(lambda v, a: v.assign_sub(a)),
    "assigned sum": updated(lambda v, a: v.assign(a + v)),
    "scattered": updated(lambda v, a: v.scatter_nd_add([[0]], [a]), initial=[0.0]),
    "in a function": updated(in_function(lambda v, a: v.assign_add(a))),
    "if the batch says so": updated(branch(lambda v, a: a > 0)),
}
OTHERS = {
    "maximum": (running_max, "not a running sum"),
    "last batch": (updated(lambda v, a: v.assign(a)), "not a running sum"),
    "moving average": (updated(lambda v, a: v.assign_sub(0.1 * (v - a))), "not a running sum"),
    "maximum by adding": (updated(lambda v, a: v1.assign_add(v, tf.nn.relu(a - v)), False), "not a running sum"),
    "alternating": (updated(lambda v, a: v.assign(a - v)), "not a running sum"),
    "scattered maximum": (updated(lambda v, a: v.scatter_max(tf.IndexedSlices([a], [0])), True, [0.0]), "running sum"),
    "maximum in a function": (updated(in_function(lambda v, a: v.assign(tf.maximum(v, a)))), "not a running sum"),
    "until it is full": (updated(branch(lambda v, a: v < 10)), "not a running sum"),
    "deviations": (deviations, "not a running sum"),
    "distinct": (distinct, "in a table"),
    "stateless": (lambda x: (tf.reduce_mean(x), tf.constant([])), "computed from one batch"),
    "python": (lambda x: running_sum(tf.numpy_function(sum, [x], tf.float32)), "calls Python code"),
}


def analyse(metric, predict=lambda x, update: x):
    with tf.Graph().as_default() as graph:
        records = v1.placeholder(tf.string, [None])
        x = tf.strings.to_number(records)
        pairs = {"tried": metric(x), "plain": running_sum(tf.reduce_sum(x))}
        predictions = {"predictions": v1.TensorInfo(name=predict(x, pairs["tried"][1]).name)}
    metrics = {name: MetricOps(value.name, update.name) for name, (value, update) in pairs.items()}
    return find_metric_state(graph.as_graph_def(), EvalLayout(3, records.name, {}, {}, predictions, metrics))


@pytest.mark.parametrize("metric", SUMS.values(), ids=SUMS)
def test_sums_are_accepted(metric):
    found = analyse(metric)
    assert (found.accepted, found.refused, len(found.updates)) == (("plain", "tried"), {}, 2)


@pytest.mark.parametrize(("metric", "reason"), OTHERS.values(), ids=OTHERS)
def test_anything_else_is_refused_alone(metric, reason):
    found = analyse(metric)
    assert (found.accepted, len(found.variables), len(found.updates)) == (("plain",), 1, 1)
    assert reason in found.refused["tried"]


def test_state_that_predicting_changes_is_refused():
    found = analyse(v1.metrics.mean, predict=lambda x, update: x + 0 * update)
    assert "whenever the model predicts" in found.refused["tried"]
