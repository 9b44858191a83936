"""Thresholds with a confidence: by hand, and a short run of benchmarks/gate_noise.py."""

import runpy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from gating import AUC, causes, decide, on_auc, table_of
from scipy import stats

from graphgate.core.metrics.jackknife import interval_of
from graphgate.core.metrics.sums import scalar_sum
from graphgate.core.metrics.values import Scalar
from graphgate.core.slicing.keys import OVERALL, encode_key

NAN = np.nan
EVEN = np.resize([1.0, -1.0], 20) / np.sqrt(19)  # deviations of replicates that give a standard error of 1
PROOF = "require_proof: true"


def measured(values, errors, support=1000, deviations=EVEN):
    """An error of NaN stands for a slice that is too small."""
    values, errors = np.broadcast_arrays(np.array(values, float), np.array(errors, float))
    replicates = values[:, None] + errors[:, None] * deviations
    return Scalar(values, np.zeros(len(values), bool), interval_of(values, replicates, np.full(len(values), support)))


def table(own, baseline=None, rows=1000):
    keys = [OVERALL, *(encode_key([("region", i)]) for i in range(len(own.value) - 1))]
    if baseline is None:
        return table_of({AUC: own}, keys, rows=rows)
    key = replace(AUC, model_name="candidate")
    change = scalar_sum([(own, 1), (baseline, -1)])
    scalars = {key: own, replace(key, model_name="baseline"): baseline, replace(key, is_diff=True): change}
    return table_of(scalars, keys, rows=rows)


def at_least(bound, more=""):
    return on_auc(f"threshold {{ value_threshold {{ lower_bound {{ value: {bound} }} confidence: 0.95 {more} }} }}")


def change(kind, bound, more="", direction="HIGHER_IS_BETTER"):
    fields = f"{kind} {{ value: {bound} }} direction: {direction} confidence: 0.95 {more}"
    return on_auc(f"threshold {{ change_threshold {{ {fields} }} }}")


def margin(verdict):
    check = verdict.checks.by_rule[0].check(0)
    return check.value - check.interval_lower, check.interval_upper - check.value


@pytest.mark.parametrize(("more", "risk"), [("", 0.05 / 10), (PROOF, 0.05)])
def test_alarms_share_their_risk_among_the_slices_that_can_tell_and_proofs_do_not(more, risk):
    verdict = decide(at_least(0.7, more), table(measured(0.8, [0.01] * 10 + [NAN] * 5)))
    assert margin(verdict) == pytest.approx([0.01 * stats.t.isf(risk, 19)] * 2)


def test_the_two_modes():
    slices = table(measured([0.8, 0.71, 0.69, 0.6, 0.1, -np.inf], [0.01] * 4 + [NAN] * 2))
    assert causes(decide(at_least(0.7), slices)) == ["HOLDS", "HOLDS", "WITHIN_NOISE", "BROKEN", "TOO_SMALL", "BROKEN"]
    proved = ["HOLDS", "UNPROVEN", "BROKEN", "BROKEN", "TOO_SMALL_TO_PROVE", "BROKEN"]
    assert causes(decide(at_least(0.7, PROOF), slices)) == proved


def test_slices_too_small_to_tell_earn_no_blessing():
    verdict = decide(at_least(0.7), table(measured([0.9, 0.9], NAN)))
    assert (verdict.blessed, verdict.reason) == (False, "No check could be made: 2 checks on slices too small to tell.")


def test_two_errors_in_a_hundred_do_not_prove_95_percent():
    errors = np.r_[1, 1, np.zeros(18)]
    accuracy = measured([0.98], 1, 100, deviations=0.02 - (2 - errors) / 95)
    verdict = decide(at_least(0.95, PROOF), table(accuracy))
    assert 0.98 - stats.t.isf(0.05, 19) * accuracy.interval.standard_error[0] > 0.95
    assert causes(verdict) == ["UNPROVEN"] and margin(verdict)[0] > margin(verdict)[1]


@pytest.mark.parametrize(("support", "none", "every"), [(40, "WITHIN_NOISE", "UNPROVEN"), (1000, "BROKEN", "HOLDS")])
def test_a_value_with_no_spread_is_as_certain_as_its_rows_are_many(support, none, every):
    assert causes(decide(at_least(0.05), table(measured([0], 0, support)))) == [none]
    assert causes(decide(at_least(0.99, PROOF), table(measured([1], 0, support)))) == [every]
    twin = measured([0.8], 0.01, support)
    for kind in ("absolute", "relative"):
        assert causes(decide(change(kind, -0.01, PROOF), table(twin, twin))) == [every]


def test_a_proof_needs_more_rows_than_an_alarm():
    scarce = table(measured([0.9], 0.01, support=20))
    assert causes(decide(at_least(0.95), scarce)) == ["BROKEN"]
    assert causes(decide(at_least(0.5, PROOF), scarce)) == ["TOO_SMALL_TO_PROVE"]


def test_changes_are_paired():
    """The two models rise and fall together, so a change far smaller than either's error shows."""
    slices = table(measured([0.79], 0.101), measured([0.8], 0.1))
    assert causes(decide(change("absolute", 0), slices)) == causes(decide(change("relative", 0), slices)) == ["BROKEN"]
    assert causes(decide(change("relative", -0.02, PROOF), slices)) == ["HOLDS"]


def test_a_nan_is_chance_only_in_a_slice_as_small_as_those_that_cannot_tell():
    own, rows = measured([0.8, 0.5, NAN, NAN], [0.01, NAN, NAN, NAN]), np.array([9000, 400, 300, 5000])
    assert causes(decide(at_least(0.7), table(own, rows=rows))) == ["HOLDS", "TOO_SMALL", "TOO_SMALL", "UNDEFINED"]
    baseline = measured(0.8, [0.01, NAN, 0.01, NAN])  # where it can tell, the candidate has no excuse
    assert causes(decide(change("absolute", 0), table(own, baseline, rows)))[2:] == ["UNDEFINED", "TOO_SMALL"]


def test_from_a_baseline_of_zero_only_a_clear_move_the_wrong_way_fails():
    slices = table(measured([0.1, 0.01, 0.3], 0.01), measured([0.1, 0, 0], [0.011, 0, 0]))
    assert causes(decide(change("relative", 0.1, "", "LOWER_IS_BETTER"), slices)) == [
        "HOLDS",
        "TOO_SMALL",
        "ZERO_BASELINE",
    ]


@pytest.mark.parametrize(
    ("values", "last", "more", "cause"),
    [
        ([0.8, 0.83], (0.1, NAN), "", "WITHIN_NOISE"),
        ([0.8, 0.83], (NAN, NAN), "", "HOLDS"),
        ([0.7, 0.9], (0.1, NAN), "", "BROKEN"),
        ([0.8, 0.81], (0.8, NAN), PROOF, "TOO_SMALL_TO_PROVE"),
        ([0.8, 0.81], (0.8, 0.01), PROOF, "HOLDS"),
        ([0.8, 0.88], (0.8, 0.01), PROOF, "UNPROVEN"),
    ],
)
def test_a_gap_is_bounded_by_all_its_slices_at_once(values, last, more, cause):
    threshold = f"threshold {{ value_threshold {{ upper_bound {{ value: 0.1 }} confidence: 0.95 {more} }} }}"
    gap = f'metric: "auc" measure: GAP slicing_spec {{ feature_keys: "region" }} {threshold}'
    slices = table(measured([0.8, *values, last[0]], [0.01] * 3 + [last[1]]), rows=np.array([999, 500, 490, 9]))
    assert causes(decide(f"metrics_specs {{ disparities {{ {gap} }} }}", slices)) == [cause]


@pytest.fixture(scope="module")
def simulation():
    return SimpleNamespace(**runpy.run_path(Path(__file__).parents[3] / "benchmarks" / "gate_noise.py"))


@pytest.mark.parametrize(("sizes", "mean_log_odds"), [("EQUAL", -1.5), ("COMPANY", -1.5), ("EQUAL", -4.5)])
def test_equal_models_are_seldom_refused(simulation, sizes, mean_log_odds):
    world = simulation.World(getattr(simulation, sizes), mean_log_odds)
    configs = [simulation.no_worse(simulation.PLAIN, ["auc"])]
    configs += [simulation.no_worse(simulation.CONFIDENT, kind=kind) for kind in ("absolute", "relative")]
    plain, *confident = simulation.refusals(world, configs, runs=20)
    assert plain == 1 and max(confident) <= 3 / 20  # a true rate of 5% gives more with a chance of 1.6%


def test_a_real_drop_in_one_slice_is_caught(simulation):
    world = simulation.World(simulation.COMPANY, harmed_slice=3, harm=2)
    assert simulation.refusals(world, [simulation.no_worse(simulation.CONFIDENT)], runs=5) == 1
