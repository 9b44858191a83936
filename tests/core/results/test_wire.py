"""The array encoders, against protobuf's own parser."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from graphgate.core.metrics.keys import MetricKey
from graphgate.core.metrics.slice_table import SliceTable
from graphgate.core.metrics.values import (
    CalibrationHistogram,
    ClassConfusion,
    ConfusionMatrices,
    Interval,
    LabelConfusion,
    Scalar,
    Vector,
)
from graphgate.core.results.results_pb2 import MetricsForSlice, PlotsForSlice
from graphgate.core.results.tfma_keys import key_of
from graphgate.core.results.tfma_values import metric_records, plot_records
from graphgate.core.slicing.keys import encode_key

same = np.testing.assert_array_equal
class_ids = st.none() | st.integers(0, 2**31 - 1)
metric_keys = st.builds(
    MetricKey,
    st.text(min_size=1, max_size=200),
    st.text(max_size=3),
    st.text(max_size=3),
    class_ids,
    class_ids,
    class_ids,
    st.sampled_from(["", "micro_average", "macro_average", "weighted_macro_average"]),
    st.none() | st.booleans(),
    st.booleans(),
)
slice_values = st.binary(max_size=150) | st.integers(-(2**63), 2**63 - 1) | st.floats()
slice_keys = st.dictionaries(st.text(min_size=1, max_size=4), slice_values, max_size=2).map(
    lambda d: encode_key(d.items())
)


def numbered(count):
    return SliceTable([encode_key([("i", i)]) for i in range(count)], np.ones(count), np.zeros(count, bool), {})


def parsed(kind, batches, keys):
    """The records in the order of the keys, which the encoder need not keep."""
    records = [kind.FromString(record) for batch in batches for record in batch]
    assert len(records) == len(keys) and all(record.HasField("slice_key") for record in records)
    by_key = {record.slice_key.SerializeToString(): record for record in records}
    return [by_key[key] for key in keys]


@given(st.data(), st.lists(slice_keys, unique=True, max_size=5), st.lists(metric_keys, unique=True, max_size=4))
def test_scalars_intervals_and_hidden_slices(data, keys, names):
    def draw(dtype):
        return data.draw(arrays(dtype, len(keys)))

    def interval():
        lower = np.where(draw(bool), np.nan, draw(float))
        return Interval(lower, draw(float), draw(float), 19) if data.draw(st.booleans()) else None

    table = SliceTable(
        keys, draw(int), draw(bool), {name: Scalar(draw(float), draw(bool), interval()) for name in names}
    )
    for i, record in enumerate(parsed(MetricsForSlice, metric_records(table, {}), keys)):
        assert list(record.metrics) == (["__ERROR__"] if table.hidden[i] else [])
        assert [key_of(entry.key) for entry in record.metric_keys_and_values] == ([] if table.hidden[i] else names)
        for entry in record.metric_keys_and_values:
            scalar, read = table.scalars[key_of(entry.key)], entry.confidence_interval
            assert entry.value.HasField("double_value")
            same(entry.value.double_value.value, scalar.value[i])
            assert entry.HasField("confidence_interval") == bool(
                scalar.interval and not np.isnan(scalar.interval.lower[i])
            )
            if entry.HasField("confidence_interval"):
                same(
                    [each.double_value.value for each in (read.lower_bound, read.upper_bound, read.standard_error)],
                    [scalar.interval.lower[i], scalar.interval.upper[i], scalar.interval.standard_error[i]],
                )
                assert read.degrees_of_freedom.value == 19


# Sizes on both sides of where a length's varint grows, and of where slices are cut into chunks.
@given(st.integers(1, 4), st.sampled_from([0, 1, 2, 15, 16, 160, 9000]), st.integers(0, 99))
def test_vectors_matrices_and_histograms(count, size, seed):
    random, table = np.random.default_rng(seed), numbered(count)
    counts = random.integers(0, 3, (4, count, size))
    matrices = ConfusionMatrices(np.arange(size) / 4, *counts.astype(np.float32))
    histogram = CalibrationHistogram(np.r_[-np.inf, np.arange(size)], *random.normal(size=(3, count, size)))
    vector = Vector(random.normal(size=(size, 2, count)).T)  # not contiguous
    plots = {MetricKey("calibration_plot"): histogram, MetricKey("confusion_matrix_plot"): matrices}

    for i, record in enumerate(parsed(MetricsForSlice, metric_records(table, {MetricKey("v"): vector}), table.keys)):
        array = record.metric_keys_and_values[0].value.array_value
        same(np.reshape(array.float64_values, array.shape), vector.values[i])
    for i, record in enumerate(parsed(PlotsForSlice, plot_records(table, plots), table.keys)):
        [entry] = record.plot_keys_and_values
        assert entry.key.name == ""
        read = entry.value.confusion_matrix_at_thresholds.matrices
        same([each.threshold for each in read], matrices.thresholds)
        for field, expected in zip(
            ("true_positives", "false_positives", "true_negatives", "false_negatives"), counts, strict=True
        ):
            same([getattr(each, field) for each in read], expected[i])
        buckets = entry.value.calibration_histogram_buckets.buckets
        same([each.lower_threshold_inclusive for each in buckets], histogram.edges[:-1])
        same([each.upper_threshold_exclusive for each in buckets], histogram.edges[1:])
        same([each.num_weighted_examples.value for each in buckets], histogram.weights[i])
        same([each.total_weighted_label.value for each in buckets], histogram.label_sums[i])
        same([each.total_weighted_refined_prediction.value for each in buckets], histogram.prediction_sums[i])


def test_the_rates_inside_a_matrix():
    matrices = ConfusionMatrices(np.array([1 / 3, 1]), *np.array([[[3.0, 0]], [[1, 0]], [[4, 0]], [[2, 0]]]))
    table = numbered(1)
    [record] = parsed(MetricsForSlice, metric_records(table, {MetricKey("m"): matrices}), table.keys)
    fields = ("threshold", "precision", "recall", "false_positive_rate", "f1", "accuracy", "false_omission_rate")
    read = record.metric_keys_and_values[0].value.confusion_matrix_at_thresholds.matrices
    np.testing.assert_allclose(
        [[getattr(matrix, field) for field in fields] for matrix in read],
        [[0.333333, 0.75, 0.6, 0.2, 2 / 3, 0.7, 1 / 3], [1, 1, 0, 0, 0, 0, np.nan]],
    )


@given(st.sets(st.tuples(st.integers(0, 3), st.integers(0, 2), st.integers(0, 20000), st.integers(-1, 2**31 - 1))))
def test_sparse_matrices(cells):
    cells, table, thresholds = sorted(cells), numbered(4), np.array([0, 0.3, 0.5])
    places, weights = np.array(cells, int).reshape(-1, 4).T, np.arange(len(cells), dtype=float)
    plots = {
        MetricKey("classes"): ClassConfusion(thresholds, *places, weights),
        MetricKey("labels"): LabelConfusion(thresholds, *places, weights, weights + 1, weights + 2, weights + 3),
    }
    classes, labels = [], []
    for i, record in enumerate(parsed(PlotsForSlice, plot_records(table, plots), table.keys)):
        first, second = (entry.value for entry in record.plot_keys_and_values)
        for matrix in first.multi_class_confusion_matrix_at_thresholds.matrices:
            classes += [
                (i, matrix.threshold, each.actual_class_id, each.predicted_class_id, each.num_weighted_examples)
                for each in matrix.entries
            ]
        for matrix in second.multi_label_confusion_matrix_at_thresholds.matrices:
            labels += [
                (each.true_positives, each.false_positives, each.true_negatives, each.false_negatives)
                for each in matrix.entries
            ]
    assert classes == [(i, thresholds[t], a, p, w) for (i, t, a, p), w in zip(cells, weights, strict=True)]
    assert labels == [(w, w + 1, w + 2, w + 3) for w in weights]
