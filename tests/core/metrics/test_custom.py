import pickle

import numpy as np
import pytest
from measuring import measure, membership, metric, one, overall, plan, scored, spec, summarize

from graphgate.core.errors import InputError

AMOUNTS = scored([1.0, 2.0, 3.0, 4.0], [1.0, 2.0, 3.0, 6.0])
CLASSES = scored([0, 1, 1], np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.6, 0.3, 0.1]]))


def own(name, /, **arguments):
    return metric(name, "custom_metrics", **arguments)


def of_keras(name, **arguments):
    return metric(name, "custom_keras_metrics", **arguments)


def row_by_row(text, rows):
    planned = plan(text, rows)
    parts = [summarize(planned, rows.take(np.array([row])), membership(np.array([0]))) for row in range(len(rows))]
    merged = parts[0].merge([(pickle.loads(pickle.dumps(part)), np.arange(2)) for part in parts], 2)
    return {key.name: scalar.value[0] for key, scalar in planned.compute(merged).scalars.items()}


def test_a_function_gives_a_weighted_mean_and_takes_arguments():
    text = spec(own("is_close"), own("is_close"), own("is_close", name="roughly", tolerance=2))
    assert overall(text, AMOUNTS) == {"is_close": 0.75, "roughly": 1}
    assert one(spec(own("is_close")), scored([1.0, 2.0], [1.0, 9.0], [1, 3])) == 0.25


def test_a_function_sees_class_ids_or_text():
    assert one(spec(own("true_class_score")), CLASSES) == pytest.approx(0.6)
    assert one(spec(own("same_length")), scored(["ab", "c"], ["xy", "zz"])) == 0.5


def test_custom_metrics_are_computed_for_each_class():
    found = overall(spec(own("is_close"), own("LargestError"), "binarize { class_ids { values: [0, 2] } }"), CLASSES)
    assert list(found.values()) == pytest.approx([2 / 3, 1, 0.6, 0.1])


def test_a_function_cannot_change_what_other_metrics_see():
    assert overall(spec(own("spoils_its_input"), "MeanPrediction"), AMOUNTS)["mean_prediction"] == 3


def test_a_class_merges_across_parts_and_is_computed_for_each_slice():
    assert row_by_row(spec(own("LargestError")), AMOUNTS) == {"largest_error": 2}
    [scalar] = measure(spec(own("LargestError")), AMOUNTS, [0, 0, 0, 2]).scalars.values()
    np.testing.assert_array_equal(scalar.value, [2, 0, np.nan, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (metric("f", "no_such_module"), 'module "no_such_module" .* does not import.*PYTHONPATH'),
        (own("is_clos"), r'did you mean "is_close".*metrics_specs\[0\]'),
        (own("NoMetric"), "is no metric; it must be a function"),
        (own("gives_one_number"), r"gave shape \[\] for predictions of shape \[4\]"),
        (own("divides_by_zero"), "divides_by_zero failed: ZeroDivisionError"),
        (own("is_close", tolerence=1), "unexpected keyword argument 'tolerence'"),
    ],
)
def test_faults_show_at_planning(text, message):
    with pytest.raises(InputError, match=message):
        plan(spec(text), AMOUNTS)


def test_keras_variables_merge_as_sums_maxima_minima_or_by_the_metrics_own_rule():
    metrics = [of_keras(name) for name in ("LargestError", "MergingProduct", "OwnError", "Cubic")]
    rows = scored([0.0, 2.0, 3.0, 4.0], [1.0, 2.0, 3.0, 6.0])
    assert row_by_row(spec(*metrics, of_keras("Extent", scale=2)), rows) == {
        "largest_error": 2,
        "merging_product": 36,
        "own_error": 1.25,
        "cubic": 2.25,
        "extent/lowest": 2,
        "extent/total": 24,
    }


def test_a_keras_metric_that_cannot_be_merged_is_refused():
    with pytest.raises(InputError, match=r'"product" .* define merge_state'):
        plan(spec(of_keras("Product")), AMOUNTS)
