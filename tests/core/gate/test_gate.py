import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from gating import AUC, BY_REGION, REGIONS, causes, decide, on_auc, parse, planned, scalar, table_of, two_models

from graphgate.core.gate.planning import plan_gate
from graphgate.core.metrics.keys import MetricKey
from graphgate.core.slicing.keys import encode_key

NAN = math.nan
AT_LEAST = "threshold { value_threshold { lower_bound { value: 0.7 } } }"
SOUTH = 'slicing_specs { feature_values { key: "region" value: "south" } }'
EACH_REGION = 'slicing_specs { feature_keys: "region" }'


def change(direction="HIGHER_IS_BETTER", **bounds):
    listed = " ".join(f"{name} {{ value: {value} }}" for name, value in bounds.items())
    return f"threshold {{ change_threshold {{ {listed} direction: {direction} }} }}"


def test_an_inline_threshold_reaches_every_slice_and_its_bounds_are_inclusive():
    both = "threshold { value_threshold { lower_bound { value: 0.7 } upper_bound { value: 0.9 } } }"
    assert decide(on_auc(both), table_of({AUC: [0.8, 0.7, 0.9]})).reason == "3 checks passed."
    verdict = decide(on_auc(both), table_of({AUC: [0.8, 0.69999999, 0.95]}))
    assert not verdict.blessed
    assert verdict.failures() == [
        "auc is 0.95 for region=south, but must be from 0.7 to 0.9.",
        "auc is 0.69999999 for region=north, but must be from 0.7 to 0.9.",
    ]
    assert verdict.reason == f"2 of 3 checks failed. {verdict.failures(1)[0]}"
    assert verdict.checks.slices("failed") == set(REGIONS[1:])


def test_no_thresholds_is_no_blessing():
    verdict = decide(on_auc(""), table_of({AUC: [1, 1, 1]}))
    assert (verdict.blessed, verdict.reason, verdict.has_thresholds) == (False, "no thresholds", False)


@pytest.mark.parametrize(
    ("threshold", "expected"),
    [
        (AT_LEAST, ["HOLDS", "HOLDS", "UNDEFINED_BY_LABELS"]),
        (f"per_slice_thresholds {{ {EACH_REGION} {AT_LEAST} }}", ["HOLDS", "UNDEFINED_BY_LABELS"]),
        (f"per_slice_thresholds {{ {SOUTH} {AT_LEAST} }}", ["UNDEFINED"]),
    ],
)
def test_a_value_that_the_labels_leave_undefined_is_skipped_unless_the_slice_is_named(threshold, expected):
    verdict = decide(on_auc(threshold), table_of({AUC: scalar([0.8, 0.8, NAN], undefined=[0, 0, 1])}))
    assert causes(verdict) == expected
    assert verdict.blessed == ("UNDEFINED" not in expected)


def test_any_other_nan_fails_as_does_any_on_the_overall_slice():
    verdict = decide(on_auc(AT_LEAST), table_of({AUC: scalar([NAN, NAN, 0.8], undefined=[1, 0, 0])}, rows=5))
    assert causes(verdict) == ["UNDEFINED", "UNDEFINED", "HOLDS"]
    assert verdict.failures(1) == ["auc is undefined overall, but must be at least 0.7."]


def test_a_hidden_slice_is_skipped_unless_named_and_never_shows_its_value():
    table = table_of({AUC: [0.8, 0.8, 0.123]}, hidden=[0, 0, 1])
    blanket = decide(on_auc(AT_LEAST), table)
    named = decide(on_auc(f"per_slice_thresholds {{ {SOUTH} {AT_LEAST} }}"), table)
    assert blanket.blessed and blanket.reason == "2 checks passed; 1 check skipped on slices under min_slice_size."
    assert not named.blessed and causes(named) == ["NAMED_BUT_HIDDEN"]
    assert math.isnan(blanket.checks.listed(1, "skipped")[0].value) and math.isnan(named.checks.listed()[0].value)


def test_skipping_every_check_earns_no_blessing():
    table = table_of({AUC: [0.1, 0.1, 0.1]}, hidden=[0, 1, 1])
    verdict = decide(on_auc(f"per_slice_thresholds {{ {EACH_REGION} {AT_LEAST} }}"), table)
    assert not verdict.blessed and verdict.reason.startswith("No check could be made")


def test_a_slice_that_the_data_lacks_fails():
    verdict = decide(on_auc(f"per_slice_thresholds {{ {SOUTH} {AT_LEAST} }}"), table_of({AUC: [1, 1]}, REGIONS[:2]))
    assert verdict.failures() == ["auc must be at least 0.7 for region=south, but the data has no such slice."]
    assert causes(decide(on_auc(AT_LEAST, EACH_REGION), table_of({}, []), [planned(AUC)])) == ["MISSING_SLICE"]


@pytest.mark.parametrize(
    ("threshold", "candidate", "baseline", "expected"),
    [
        (change(absolute=-0.01), 0.75, 0.76, ["HOLDS"]),  # the subtraction gives -0.010000000000000009
        (change(absolute=-0.01), 0.749999999, 0.76, ["BROKEN"]),
        (change(absolute=0), 0.5, 0.5, ["HOLDS"]),
        (change("LOWER_IS_BETTER", absolute=0.01), 0.52, 0.5, ["BROKEN"]),
        (change("LOWER_IS_BETTER", relative=0.1), 0.55, 0.5, ["HOLDS"]),
        (change(relative=0), -1.0, -2.0, ["HOLDS"]),  # better, although the baseline is negative
        (change(relative=-0.1), -2.3, -2.0, ["BROKEN"]),
        (change(relative=-0.1), 0.5, 0.0, ["ZERO_BASELINE"]),
        (change(absolute=-0.1, relative=-0.1), 0.15, 0.2, ["HOLDS", "BROKEN"]),
        (change(absolute=-0.1), 0.5, NAN, ["UNDEFINED"]),
        (change("LOWER_IS_BETTER", absolute=0.1), math.inf, 0.5, ["BROKEN"]),
    ],
)
def test_change_thresholds(threshold, candidate, baseline, expected):
    assert causes(decide(on_auc(threshold, ""), table_of(two_models([candidate], [baseline]), REGIONS[:1]))) == expected


@pytest.mark.parametrize(
    ("threshold", "candidate", "state", "demand"),
    [
        (change(relative=-0.02), 0.6, "fell by 25% from the baseline", "may fall by at most 2%"),
        (change(absolute=0), 0.6, "fell by 0.2 from the baseline", "may not fall"),
        (change(absolute=0.01), 0.8, "equals the baseline's", "must rise by at least 0.01"),
        (change("LOWER_IS_BETTER", absolute=0.05), 0.9, "rose by 0.1 from the baseline", "may rise by at most 0.05"),
        (
            change("LOWER_IS_BETTER", relative=-0.1),
            NAN,
            "has no defined change from the baseline",
            "must fall by at least 10%",
        ),
    ],
)
def test_a_change_is_told_in_plain_words(threshold, candidate, state, demand):
    verdict = decide(on_auc(threshold, ""), table_of(two_models([candidate], [0.8]), REGIONS[:1]))
    assert verdict.failures() == [f"auc {state} overall, but {demand}."]


def test_the_baseline_is_never_checked_and_every_candidate_is():
    scalars = two_models([0.8] * 3, [0.1] * 3)
    assert decide(on_auc(AT_LEAST), table_of(scalars)).blessed
    verdict = decide(on_auc(AT_LEAST), table_of({**scalars, replace(AUC, model_name="third"): [0.8, 0.8, 0.2]}))
    assert verdict.failures() == ["auc of third is 0.2 for region=south, but must be at least 0.7."]


@pytest.mark.parametrize(("bound", "blessed"), [(0.7, True), (0.8, False)])
def test_with_no_baseline_change_thresholds_are_skipped_and_value_thresholds_remain(bound, blessed):
    threshold = f"""threshold {{ value_threshold {{ lower_bound {{ value: {bound} }} }}
                                 change_threshold {{ absolute {{ value: 0.5 }} direction: HIGHER_IS_BETTER }} }}"""
    verdict = decide(on_auc(threshold, ""), table_of({AUC: [0.75]}, REGIONS[:1]))
    assert verdict.blessed == blessed
    assert [check.cause.name for check in verdict.checks.listed(outcome="skipped")] == ["NO_BASELINE"]


def test_a_first_model_with_only_change_thresholds_is_blessed():
    verdict = decide(on_auc(change(absolute=0)), table_of({AUC: [0.5] * 3}))
    assert verdict.blessed and verdict.reason == "Nothing to compare with yet: 1 check skipped for want of a baseline."


@pytest.mark.parametrize(
    "threshold",
    ["threshold { value_threshold { upper_bound { value: 0.1 } } }", change("LOWER_IS_BETTER", absolute=0.1)],
)
def test_a_metric_that_is_only_a_diff_takes_either_kind_of_threshold(threshold):
    flips = MetricKey("flip_rate", "candidate", is_diff=True)
    counts = two_models([9, 9, 9], [9, 9, 9], MetricKey("example_count"))
    metrics = [planned(flips), *(planned(key, metric_index=1) for key in counts)]
    verdict = decide(on_auc(threshold), table_of({flips: [0.05, 0.0, 0.2], **counts}), metrics)
    assert causes(verdict) == ["HOLDS", "HOLDS", "BROKEN"]


def test_name_keyed_maps_reach_a_graphs_own_metrics():
    own = MetricKey("average_loss", example_weighted=None)
    config = f"""{BY_REGION} metrics_specs {{
        thresholds {{ key: "average_loss" value {{ value_threshold {{ upper_bound {{ value: 2 }} }} }} }}
        per_slice_thresholds {{ key: "average_loss" value {{ thresholds {{ {SOUTH} {AT_LEAST} }} }} }} }}"""
    verdict = decide(config, table_of({own: [1, 3, 0.5]}), [planned(own, spec_index=None, metric_index=None)])
    assert causes(verdict) == ["HOLDS", "BROKEN", "HOLDS", "BROKEN"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", ["auc"]),
        ("binarize { class_ids { values: 0 } }", ["auc[class_id=0]"]),
        ("aggregate { macro_average: true }", ["auc[macro_average]"]),
        ('output_names: "price"', ["auc[price]"]),
    ],
)
def test_a_name_means_the_metric_with_its_specs_classes_and_outputs(options, expected):
    keys = [
        AUC,
        *(replace(AUC, class_id=class_id) for class_id in (0, 1)),
        replace(AUC, aggregation="macro_average"),
        replace(AUC, output_name="price"),
    ]
    threshold = 'thresholds { key: "auc" value { value_threshold { lower_bound { value: 0.7 } } } }'
    gate = plan_gate(
        parse(f"metrics_specs {{}} metrics_specs {{ {options} {threshold} }}"), list(map(planned, keys)), None
    )
    assert [scoped.rule.metric for scoped in gate.rules] == expected
    assert pickle.loads(pickle.dumps(gate)) == gate


def test_a_metric_or_a_threshold_listed_twice_is_checked_once():
    metric = 'metrics {{ class_name: "AUC" {} }}'.format
    config = f"metrics_specs {{ {metric('')} {metric(AT_LEAST)} {metric(AT_LEAST)} }}"
    verdict = decide(config, table_of({AUC: [0.5]}, REGIONS[:1]), [planned(AUC, metric_index=i) for i in range(3)])
    assert causes(verdict) == ["BROKEN"]


def test_a_short_list_of_failures_shows_every_rule_with_the_overall_slice_first():
    keys = [*(encode_key([("region", i)]) for i in range(50)), REGIONS[0]]
    table = table_of({AUC: np.linspace(0.1, 0.6, 51), replace(AUC, class_id=1): np.linspace(0.6, 0.9, 51)}, keys)
    listed = decide(on_auc(AT_LEAST), table).checks.listed(3)
    assert [(check.rule.metric, check.slice) for check in listed] == [
        ("auc", "Overall"),
        ("auc[class_id=1]", "region=0"),
        ("auc", "region=0"),
    ]
