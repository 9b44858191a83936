import numpy as np
import pytest
from measuring import INTERVALS, TWO_MODELS, head, measure, metric, overall, scored, spec
from scipy.stats import t

from graphgate.core.metrics.scored import Scored

RNG = np.random.default_rng(0)
SCORES = RNG.random(2000)
LABELS, FOLDS = (RNG.random(2000) < SCORES) * 1, RNG.integers(0, 20, 2000)


def intervals(text, rows, slices=None):
    scalars = measure(INTERVALS + text, rows, slices).scalars
    return {f"{key.model_name} {key}".strip(): scalar.interval for key, scalar in scalars.items()}


def test_replicates_are_the_values_without_each_fold():
    text = spec("AUC", "Precision", "R2Score", "Calibration", metric("PrecisionAtRecall", recall=0.5))
    rows = scored(LABELS, SCORES, folds=FOLDS)
    values, found = overall(text, rows), intervals(text, rows)
    without = [overall(text, rows.take(np.flatnonzero(fold != FOLDS))) for fold in range(20)]
    for name, interval in found.items():
        replicates = np.array([each[name] for each in without])
        error = (20 * values[name] - 19 * replicates).std(ddof=1) / np.sqrt(20)
        np.testing.assert_allclose(interval.replicates[0], replicates)
        assert (interval.lower[0], interval.upper[0]) == pytest.approx(t.interval(0.95, 19, values[name], error))
    assert overall(INTERVALS + text, rows) == pytest.approx(values, rel=1e-12)


def test_the_coarse_tally_of_the_replicates_keeps_the_standard_error():
    rng = np.random.default_rng(1)
    scores, folds = rng.random(60_000), rng.integers(0, 20, 60_000)
    rows = scored((rng.random(60_000) < scores) * 1, scores, folds=folds)
    exact = [overall(spec("AUC"), rows.take(np.flatnonzero(folds != fold)))["auc"] for fold in range(20)]
    assert intervals(spec("AUC"), rows)["auc"].standard_error[0] == pytest.approx(np.sqrt(19 * np.var(exact)), rel=0.01)


def test_a_count_of_outcomes_has_the_error_of_a_total_and_a_count_of_rows_has_none():
    found = intervals(spec("TP", "ExampleCount"), scored(LABELS, SCORES, folds=FOLDS))
    by_fold = np.bincount(FOLDS, LABELS * (SCORES > 0.5))
    assert found["tp"].standard_error[0] == pytest.approx(by_fold.std(ddof=1) * np.sqrt(20))
    assert found["example_count"] is None


def test_differences_are_paired():
    rows = Scored({("new", ""): head(LABELS, SCORES), ("old", ""): head(LABELS, SCORES**1.01)}, folds=FOLDS)
    found = intervals(TWO_MODELS + spec("MeanSquaredError"), rows)
    assert (
        0 < found["new mean_squared_error[diff]"].standard_error < found["new mean_squared_error"].standard_error / 20
    )


def test_they_are_withheld_from_few_rows_few_effective_rows_and_few_positives():
    slices = np.repeat([0, 1, 2, 3], [99, 600, 600, 701])
    weights, labels = np.ones(2000), np.where(slices == 2, 0, LABELS)
    weights[100], labels[700:709] = 1000, 1
    found = intervals(
        spec("AUC", "BinaryCrossentropy", "Recall", "FallOut"), scored(labels, SCORES, weights, FOLDS), slices
    )
    for name, interval in found.items():
        expected = [False, False, name.startswith("fall_out"), True]  # which needs no positives
        assert np.isfinite(interval.lower[1:]).tolist() == expected
        assert np.isfinite(interval.replicates[1:]).all(axis=1).tolist() == expected


def test_precision_needs_enough_predicted_positives():
    [interval] = intervals(
        spec(metric("Precision", thresholds=np.sort(SCORES)[-9].item())), scored(LABELS, SCORES, folds=FOLDS)
    ).values()
    assert np.isnan(interval.replicates).all()


def test_a_value_that_never_varies_has_replicates_but_no_interval():
    [interval] = intervals(spec("MaxRecall"), scored(LABELS, SCORES, folds=FOLDS)).values()
    assert np.isnan(interval.standard_error[0]) and (interval.replicates == 1).all()
    assert interval.support[0] == pytest.approx(LABELS.sum())
