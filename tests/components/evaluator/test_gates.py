"""Thresholds, from a config and rows to the verdict's files."""

import json

import numpy as np
import pandas as pd
import pytest
from known_cases import BINARY, by_slice

from graphgate.components import InputError, evaluate
from graphgate.pipelines.cli import main

REGION = {"feature_keys": "region"}
SOUTH = {"feature_values": {"region": "south"}}
TWO_MODELS = [{"name": "new", "prediction_key": "p"}, {"name": "old", "prediction_key": "old", "is_baseline": True}]
# The east has one class and the west one row; the rest is as in BINARY.
ROWS = pd.DataFrame(
    {
        "p": [*BINARY["p"], 0.9, 0.8, 0.2],
        "label": [*BINARY["label"], 1, 1, 0],
        "region": [*BINARY["region"], "east", "east", "west"],
    }
)


def at_least(bound, **mode):
    return {"value_threshold": {"lower_bound": bound, **mode}}


def at_most(bound, **mode):
    return {"value_threshold": {"upper_bound": bound, **mode}}


def change(direction="HIGHER_IS_BETTER", **fields):
    return {"change_threshold": {"direction": direction, **fields}}


def on(specs, threshold):
    return {"slicing_specs": specs, "threshold": threshold}


@pytest.fixture
def run(out):
    def run(rows, spec, models=({"prediction_key": "p"},), **config):
        config = {"model_specs": list(models), "slicing_specs": [{}, REGION], "metrics_specs": spec, **config}
        result = evaluate(rows, out, config=config, label="label")
        [marker] = out.glob("*BLESSED")
        assert (marker.name == "BLESSED") == result.blessed and marker.read_text() == result.reason + "\n"
        return result

    return run


def causes(result, **columns):
    checks = result.checks
    for name, value in columns.items():
        checks = checks[checks[name] == value]
    assert checks["slice"].is_unique
    return dict(zip(checks["slice"].str.removeprefix("region="), checks["cause"], strict=True))


@pytest.mark.parametrize(("threshold", "status"), [(at_least(0.75), 0), (at_least(0.76), 3), (None, 0), ({}, 2)])
def test_exit_statuses(tmp_path, out, threshold, status):
    metric = {"class_name": "BinaryAccuracy"} | ({} if threshold is None else {"threshold": threshold})
    (tmp_path / "config.json").write_text(json.dumps({"metrics_specs": {"metrics": metric}}))
    pd.DataFrame(BINARY).to_csv(tmp_path / "rows.csv", index=False)
    flags = {"examples": tmp_path / "rows.csv", "config": tmp_path / "config.json", "label": "label", "prediction": "p"}
    assert main(["evaluate", f"--output={out}", *(f"--{name}={value}" for name, value in flags.items())]) == status
    expected = [] if status == 2 else ["BLESSED"] if threshold and not status else ["NOT_BLESSED"]
    assert [marker.name for marker in out.glob("*BLESSED")] == expected


def test_which_undefined_values_are_skipped(run):
    named = [on({"feature_values": {"region": region}}, at_least(0.1)) for region in ("east", "west", "moon")]
    metrics = [
        {"class_name": "AUC", "threshold": at_least(0.5)},
        {"class_name": "Precision", "config": {"thresholds": 0.75}, "threshold": at_least(0.5)},
        {"class_name": "Specificity", "per_slice_thresholds": named},
    ]
    result = run(ROWS, {"metrics": metrics}, options={"min_slice_size": 2})
    common = {"Overall": "holds", "north": "holds", "west": "hidden"}
    assert causes(result, metric="auc") == {**common, "south": "holds", "east": "undefined_by_labels"}
    assert causes(result, metric="precision") == {**common, "south": "undefined", "east": "holds"}
    assert causes(result, metric="specificity") == {
        "east": "undefined",
        "west": "named_but_hidden",
        "moon": "missing_slice",
    }


def test_one_class_overall_is_never_excused(run):
    result = run(ROWS[ROWS["label"] == 1], {"metrics": {"class_name": "AUC", "threshold": at_least(0)}})
    assert not result.blessed and causes(result)["Overall"] == "undefined"


def test_name_keyed_maps_mean_what_inline_thresholds_do(run):
    cross = {"baseline_spec": {}, "slicing_specs": REGION}
    per_slice, across = on(SOUTH, at_least(0.6)), {"cross_slicing_specs": cross, "threshold": at_most(0.3)}
    inline = {"threshold": at_most(0.9), "per_slice_thresholds": per_slice, "cross_slice_thresholds": across}
    keyed = {
        "thresholds": {"auc": at_most(0.9)},
        "per_slice_thresholds": {"auc": {"thresholds": per_slice}},
        "cross_slice_thresholds": {"auc": {"thresholds": across}},
    }
    first, second = (
        run(pd.DataFrame(BINARY), spec, cross_slicing_specs=cross)
        for spec in ({"metrics": {"class_name": "AUC", **inline}}, [{"metrics": {"class_name": "AUC"}}, keyed])
    )
    pd.testing.assert_frame_equal(first.checks.drop(columns="place"), second.checks.drop(columns="place"))
    assert sorted(first.checks.query("outcome == 'failed'")["reason"]) == [
        "auc is 0.3125 for Overall minus region=south, but must be at most 0.3.",
        "auc is 0.5 for region=south, but must be at least 0.6.",
        "auc is 1 for region=north, but must be at most 0.9.",
    ]
    assert sorted(first.metrics.query("baseline_slice == 'Overall'")["value"]) == [-0.1875, 0.3125]
    with pytest.raises(InputError, match='did you mean "auc"'):
        run(ROWS, {"metrics": {"class_name": "AUC"}, "thresholds": {"AUC": at_most(0.9)}})


def test_thresholds_on_classes_top_k_and_averages(run):
    rows = pd.DataFrame(
        {"p": [[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.2, 0.2, 0.6], [0.6, 0.3, 0.1]], "label": [0, 1, 2, 1]}
    )
    recall = {"class_name": "Recall", "threshold": at_least(0.8)}
    specs = [
        {"metrics": recall, "binarize": {"class_ids": {"values": [0, 1]}}},
        {"metrics": {**recall, "config": {"top_k": 2}}},
        {"metrics": recall, "aggregate": {"macro_average": True}},
        {"metrics": recall, "aggregate": {"weighted_macro_average": True}},
    ]
    checks = run(rows, specs, slicing_specs=[]).checks
    assert list(checks["value"]) == pytest.approx([1, 0.5, 1, 2.5 / 3, 0.75])
    assert list(checks["outcome"]) == ["passed", "failed", "passed", "passed", "failed"]


def test_a_threshold_on_a_range_of_a_feature(run):
    ranges = {"feature_ranges": {"p": [0.5]}}
    metric = {
        "class_name": "MeanLabel",
        "per_slice_thresholds": on({"feature_values": {"p": "[0.5, inf)"}}, at_most(0.7)),
    }
    result = run(pd.DataFrame(BINARY), {"metrics": metric}, slicing_specs=ranges)
    assert result.reason == "1 of 1 check failed. mean_label is 0.75 for p=[0.5, inf), but must be at most 0.7."


def test_a_relative_change_is_against_the_baselines_magnitude(run):
    rows = pd.DataFrame({"label": [1.0, 2, 3, 4], "p": [4.0, 2, 3, 1], "old": [4.0, 3, 2, 1]})  # R² of -2.6 and -3
    metric = {"class_name": "R2Score", "threshold": change(relative=0.1)}
    result = run(rows, {"metrics": metric}, TWO_MODELS, slicing_specs=[])
    assert result.blessed and result.checks["value"].item() == pytest.approx(0.4 / 3)


@pytest.mark.parametrize("keyed", [False, True])
def test_a_flip_rate_is_bounded_and_skipped_on_a_first_run(run, keyed):
    metric, bound = {"class_name": "SymmetricFlipRate"}, at_most(0.2)
    spec = (
        {"metrics": metric, "thresholds": {"symmetric_flip_rate": bound}}
        if keyed
        else {"metrics": metric | {"threshold": bound}}
    )
    specs = [spec, {"metrics": {"class_name": "AUC"}}]
    rows = pd.DataFrame({**BINARY, "old": [0.1, *BINARY["p"][1:]]})
    assert causes(run(rows, specs, TWO_MODELS)) == {"Overall": "holds", "north": "broken", "south": "holds"}
    first = run(rows, specs)
    assert first.blessed and list(first.checks["cause"]) == ["no_baseline"]


def test_disabled_outputs_leave_the_verdict_and_the_table(run, out):
    options = {"disabled_outputs": {"values": ["metrics", "plots", "validations", "eval_config.json"]}}
    result = run(ROWS, {"metrics": {"class_name": "ExampleCount", "threshold": at_least(1)}}, options=options)
    assert result.blessed and by_slice(result, "example_count")["Overall"] == 11
    assert not [*out.glob("*.tfrecord"), *out.glob("eval_config.json")]


@pytest.fixture(scope="module")
def equal_models():
    """Twenty large regions, and one of five rows where the candidate is as bad as can be."""
    rng = np.random.default_rng(1)
    odds = rng.normal(0, 2, 20_000)
    rows = pd.DataFrame({"label": (rng.logistic(size=len(odds)) < odds) * 1, "region": np.arange(len(odds)) % 20})
    for model in ("p", "old"):
        rows[model] = 1 / (1 + np.exp(-rng.normal(odds, 0.5)))
    labels = np.array([0, 1, 0, 1, 0])
    return pd.concat([rows, pd.DataFrame({"label": labels, "region": 99, "p": 1.0 - labels, "old": 1.0 * labels})])


def test_confidence_forgives_noise_and_catches_harm(run, equal_models):
    spec = {"metrics": {"class_name": "AUC", "threshold": change(absolute=0, relative=0, confidence=0.95)}}
    result = run(equal_models, spec, TWO_MODELS)
    assert result.blessed and set(result.checks["cause"]) == {"holds", "within_noise", "too_small"}
    assert set(result.checks.query("outcome == 'too_small'")["slice"]) == {"region=99"}

    harmed = equal_models.assign(p=equal_models["p"].mask(equal_models["region"] == 3, 0.5))
    failed = run(harmed, spec, TWO_MODELS).checks.query("outcome == 'failed'")
    assert set(failed["slice"]) - {"Overall"} == {"region=3"} and (failed["interval_upper"] < 0).all()


@pytest.mark.parametrize(("tolerance", "cause"), [(-0.01, "holds"), (-0.0001, "unproven")])
def test_proof_needs_enough_data(run, equal_models, tolerance, cause):
    rows = equal_models.rename(columns={"p": "old", "old": "p"})
    threshold = change(absolute=tolerance, confidence=0.95, require_proof=True)
    found = causes(run(rows, {"metrics": {"class_name": "AUC", "threshold": threshold}}, TWO_MODELS))
    assert (found["Overall"], found["99"]) == (cause, "too_small_to_prove")


def test_a_constant_model_is_convicted_although_it_has_no_spread(run, equal_models):
    metrics = [{"class_name": name, "threshold": at_least(0.6, confidence=0.95)} for name in ("AUC", "Recall")]
    result = run(equal_models.assign(p=0.25), {"metrics": metrics}, slicing_specs=[])
    assert list(result.checks["cause"]) == ["broken", "broken"]


def test_confidence_on_cross_slices_and_disparities(run, equal_models):
    cross = {"baseline_spec": {}, "slicing_specs": REGION}
    threshold = at_most(0, confidence=0.95)
    spec = {
        "metrics": {
            "class_name": "BinaryAccuracy",
            "cross_slice_thresholds": {"cross_slicing_specs": cross, "threshold": threshold},
        },
        "disparities": {"metric": "equalized_odds", "slicing_spec": REGION, "threshold": threshold},
    }
    assert run(equal_models, spec, cross_slicing_specs=cross).blessed
    harmed = equal_models.assign(p=equal_models["p"].mask(equal_models["region"] == 3, 1 - equal_models["p"]))
    failed = run(harmed, spec, cross_slicing_specs=cross).checks.query("outcome == 'failed'")
    assert list(failed["metric"]) == ["binary_accuracy", "equalized_odds"] and failed["slice"].iloc[0] == "region=3"


def test_disparities_by_hand(run):
    """At 0.65, selection rates are 1/2 and 1/4, true positive rates 1 and 0, and false positive rates 0 and 1/2."""
    fair = {"slicing_spec": REGION, "decision_threshold": 0.65}
    disparities = [
        *({"metric": "auc", "measure": each, "slicing_spec": REGION} for each in ("LOWEST", "HIGHEST", "GAP", "RATIO")),
        {"metric": "demographic_parity", **fair},
        {"metric": "demographic_parity", "measure": "RATIO", "threshold": at_least(0.8), **fair},
        {"metric": "equalized_odds", **fair},
    ]
    result = run(pd.DataFrame(BINARY), {"disparities": disparities}, slicing_specs=[])
    assert list(result.disparities["value"]) == [0.5, 1, 0.5, 0.5, 0.25, 0.5, 1]
    assert result.reason == (
        "1 of 1 check failed. ratio of demographic_parity@0.65 is 0.5 for the slices of region "
        "(lowest for region=south, highest for region=north), but must be at least 0.8."
    )


def test_a_disparity_may_not_grow_from_the_baselines(run):
    rows = pd.DataFrame({**BINARY, "old": BINARY["label"]}).astype({"old": float})
    threshold = change("LOWER_IS_BETTER", absolute=0.1)
    gap = {"metric": "binary_accuracy", "measure": "GAP", "slicing_spec": REGION, "threshold": threshold}
    result = run(rows, {"metrics": {"class_name": "BinaryAccuracy"}, "disparities": gap}, TWO_MODELS)
    assert not result.blessed and result.checks["value"].item() == 0.5


def test_fairness_indicators_take_thresholds_and_disparities(run):
    name = "fairness_indicators_metrics/false_positive_rate@0.50"
    spec = {
        "metrics": {"class_name": "FairnessIndicators", "config": {"thresholds": [0.25, 0.5, 0.75]}},
        "thresholds": {name: at_most(0.25)},
        "disparities": {"metric": name, "measure": "GAP", "slicing_spec": REGION},
    }
    result = run(pd.DataFrame(BINARY), spec)
    assert causes(result) == {"Overall": "holds", "north": "holds", "south": "broken"}
    assert result.disparities["value"].item() == 0.5
