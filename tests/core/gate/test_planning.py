from dataclasses import replace

import pytest
from gating import AUC, BY_REGION, on_auc, parse, planned

from graphgate.core.errors import InputError
from graphgate.core.gate.checking import check_thresholds
from graphgate.core.gate.planning import complete_config, plan_gate

BOUND = "value_threshold { lower_bound { value: 0.7 } }"
CHANGE = "threshold { change_threshold { absolute { value: 0 } direction: HIGHER_IS_BETTER } }"
REGION = 'slicing_spec { feature_keys: "region" }'


def per_slice(spec):
    return f"per_slice_thresholds {{ slicing_specs {{ {spec} }} threshold {{ {BOUND} }} }}"


def value(feature, text):
    return f'feature_values {{ key: "{feature}" value: "{text}" }}'


def disparity(fields):
    return f"metrics_specs {{ disparities {{ {fields} }} }}"


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (on_auc("threshold {}"), r"no bound.*\(metrics_specs\[0\].metrics\[0\].threshold\)"),
        (on_auc("threshold { value_threshold {} }"), "no bound; set lower_bound"),
        (on_auc("threshold { value_threshold { lower_bound { value: nan } } }"), "no value is at least"),
        (on_auc("threshold { value_threshold { lower_bound { value: 2 } upper_bound { value: 1 } } }"), "no value"),
        (on_auc("threshold { change_threshold { direction: HIGHER_IS_BETTER } }"), "no bound; set absolute"),
        (on_auc("threshold { change_threshold { absolute {} } }"), "no direction"),
        (on_auc("threshold { value_threshold { lower_bound {} confidence: 95 } }"), "such as 0.95, not 95"),
        (on_auc("threshold { value_threshold { lower_bound {} require_proof: true } }"), "needs a confidence"),
        (on_auc(f"per_slice_thresholds {{ threshold {{ {BOUND} }} }}"), "applies to no slice"),
        (on_auc("per_slice_thresholds { slicing_specs {} }"), "no bound"),
        (on_auc(per_slice('feature_keys: "regoin"')), '"regoin", which are never computed.*Overall; region'),
        (on_auc(per_slice(""), 'slicing_specs { feature_keys: "region" }'), '"Overall", which are never computed'),
        (on_auc(per_slice(value("a", "x")), f"slicing_specs {{ {value('a', 'y')} }}"), "never computed"),
        (
            on_auc(f"cross_slice_thresholds {{ cross_slicing_specs {{}} threshold {{ {BOUND} }} }}"),
            "add its spec to the config's cross_slicing_specs",
        ),
        ('metrics_specs { per_slice_thresholds { key: "auc" value {} } }', "no threshold is listed"),
        (disparity(f'metric: "auc" {REGION}'), "set measure"),
        (disparity('metric: "auc" measure: GAP'), "needs several slices"),
        (disparity(f'metric: "equalized_odds" measure: LOWEST {REGION}'), "GAP or RATIO"),
        (disparity(f'metric: "auc" measure: GAP decision_threshold {{}} {REGION}'), "decision_threshold is for"),
    ],
)
def test_mistakes_that_show_in_the_config_alone(config, message):
    with pytest.raises(InputError, match=message):
        check_thresholds(parse(config))


@pytest.mark.parametrize(
    ("wanted", "computed"),
    [
        ("", None),
        (value("a", "x"), 'feature_keys: "a"'),
        ('feature_keys: "a"', value("a", "x")),
        (value("a", "1"), value("a", "1.0")),
        (value("a", "[1, 2)"), 'feature_ranges { key: "a" value { boundaries: [1, 2] } }'),
        (f'feature_keys: "b" {value("a", "x")}', 'feature_keys: ["b", "a"]'),
    ],
)
def test_a_per_slice_threshold_may_be_narrower_or_wider_than_what_is_computed(wanted, computed):
    config = parse(on_auc(per_slice(wanted), "" if computed is None else f"slicing_specs {{ {computed} }}"))
    assert len(plan_gate(config, [planned(AUC)], None).rules) == 1


CANDIDATE, BASELINE = (replace(AUC, model_name=name) for name in ("candidate", "baseline"))


@pytest.mark.parametrize(
    ("config", "metrics", "baseline", "message"),
    [
        (f'metrics_specs {{ thresholds {{ key: "AUC" value {{ {BOUND} }} }} }}', [planned(AUC)], None, 'mean "auc"'),
        (disparity(f'metric: "acu" measure: GAP {REGION}'), [planned(AUC)], None, 'did you mean "auc"'),
        (disparity(f'metric: "equalised_odds" {REGION} measure: GAP'), [planned(AUC)], None, 'mean "equalized_odds"'),
        (on_auc(f"threshold {{ {BOUND} }}"), [planned(AUC, "structured")], None, "not a single number"),
        (on_auc(f"threshold {{ {BOUND} }}"), [planned(BASELINE)], "baseline", "the baseline is never checked"),
        (on_auc(CHANGE), [planned(CANDIDATE)], "baseline", "not computed alike for the baseline"),
        (
            on_auc(CHANGE.replace("absolute", "relative")),
            [planned(replace(CANDIDATE, is_diff=True))],
            "baseline",
            "no relative change",
        ),
        (
            on_auc("threshold { value_threshold { lower_bound {} confidence: 0.9 } }"),
            [planned(replace(AUC, example_weighted=None))],
            None,
            "has no interval",
        ),
    ],
)
def test_mistakes_that_show_against_the_metrics(config, metrics, baseline, message):
    with pytest.raises(InputError, match=message):
        plan_gate(parse(config), metrics, baseline)


def test_completing_adds_what_the_gate_needs_once():
    config = parse(
        """cross_slicing_specs { baseline_spec {} slicing_specs { feature_keys: "hour" } }
        metrics_specs { disparities { metric: "equalized_odds" slicing_spec { feature_keys: "region" }
            threshold { value_threshold { upper_bound { value: 0.1 } confidence: 0.9 } } } }"""
    )
    complete_config(config)
    complete_config(config)
    assert [list(spec.feature_keys) for spec in config.slicing_specs] == [[], ["hour"], ["region"]]
    assert len(config.metrics_specs[0].metrics) == 2
    assert config.options.compute_confidence_intervals.value


def test_completing_leaves_a_plain_config_alone():
    text = on_auc(f"threshold {{ {BOUND} }}", BY_REGION)
    complete_config(config := parse(text))
    assert config == parse(text)
    assert not plan_gate(config, [planned(AUC)], None).needs_replicates
