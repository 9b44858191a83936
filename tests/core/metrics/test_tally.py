"""Areas over every score stay close to scikit-learn's once the tally has to coarsen, at any scale of the scores."""

import numpy as np
import pytest
from measuring import membership, plan, scored, spec, summarize
from sklearn.metrics import average_precision_score, roc_auc_score

from graphgate.core.metrics.keys import MetricKey
from graphgate.core.metrics.statistics import Statistics, tally
from graphgate.core.metrics.statistics.tally import sort_entries

ROWS = 120_000


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


# From a well-calibrated logit, the score and the chance of a positive.
SCALES = {
    "logits": lambda z, rng: (30 * z, sigmoid(z)),
    "crowded": lambda z, rng: (0.5 + 1e-5 * z, sigmoid(z)),
    "saturated": lambda z, rng: (sigmoid(4 * z + 14).astype(np.float32), sigmoid(z)),
    "rare": lambda z, rng: (sigmoid(z - 7), sigmoid(z - 7)),
    "mixed": lambda z, rng: (np.where(rng.random(len(z)) < 0.9, 0.5 + 1e-6 * z, sigmoid(z)), sigmoid(z)),
    "tied": lambda z, rng: (np.where(rng.random(len(z)) < 0.5, z.round(), z), sigmoid(z)),
}


def merged_in_turn(planned, rows, slices, parts):
    total, ids = [], np.arange(slices.max() + 2)
    for part in np.array_split(np.arange(len(rows)), parts):
        statistics = summarize(planned, rows.take(part), membership(slices[part], len(ids)))
        total = [(Statistics.merge([*total, (statistics, ids)], len(ids)), ids)]
    return total[0][0]


@pytest.fixture
def small_budget(monkeypatch):
    """Leaves each slice little more than its floor, as a job with very many slices does."""
    monkeypatch.setattr(tally.ScoreTally.__init__, "__defaults__", (tally.Resolution(4096, tally.FINE.floor),))


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("order", ["shuffled", "sorted"])
def test_areas_match_at_any_scale(scale, order, small_budget):
    rng = np.random.default_rng(0)
    scores, chances = SCALES[scale](rng.normal(0, 1.5, ROWS), rng)
    kept = np.argsort(scores) if order == "sorted" else np.arange(ROWS)
    scores, labels, weights = scores[kept], (rng.random(ROWS) < chances)[kept] * 1, rng.lognormal(0, 1, ROWS)
    slices = rng.choice(2, ROWS, p=[0.75, 0.25])
    rows = scored(labels, scores, weights)
    planned = plan(spec("AUC", "AveragePrecision"), rows)
    statistics = merged_in_turn(planned, rows, slices, 6)
    values = planned.compute(statistics).scalars

    assert statistics.nbytes < 400_000  # the rows take 8 MB
    for position, inside in enumerate([slices >= 0, slices == 0, slices == 1]):
        for name, oracle, tolerance in (
            ("auc", roc_auc_score, 1e-4),
            ("average_precision", average_precision_score, 5e-4),
        ):
            expected = oracle(labels[inside], scores[inside], sample_weight=weights[inside])
            assert values[MetricKey(name, example_weighted=True)].value[position] == pytest.approx(
                expected, abs=tolerance
            )


def test_a_small_slice_stays_exact_beside_one_that_is_coarsened(small_budget):
    rng = np.random.default_rng(1)
    scores, labels, slices = rng.random(40_000), rng.integers(0, 2, 40_000), (rng.random(40_000) < 0.02) * 1
    rows = scored(labels, scores)
    planned = plan(spec("AUC"), rows)
    [auc] = planned.compute(merged_in_turn(planned, rows, slices, 4)).scalars.values()
    assert auc.value[2] == pytest.approx(roc_auc_score(labels[slices == 1], scores[slices == 1]), abs=1e-12)


def test_a_heavy_slice_does_not_drown_a_light_one():
    rng = np.random.default_rng(2)
    scores, labels, slices = rng.random(400), rng.integers(0, 2, 400), np.arange(400) % 2
    rows = scored(labels, scores, np.where(slices, 1e-9, 1e9))
    planned = plan(spec("AUC"), rows)
    [auc] = planned.compute(merged_in_turn(planned, rows, slices, 1)).scalars.values()
    assert auc.value[2] == pytest.approx(roc_auc_score(labels[1::2], scores[1::2]), abs=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_entries_are_sorted_by_group_and_falling_score(dtype):
    random = np.random.default_rng(0)
    odd = [0.0, -0.0, np.inf, -np.inf, 1e-45, -1e-45, 1, 1]
    scores = random.permutation(np.append(random.normal(size=500), odd * 3)).astype(dtype)
    groups = random.integers(0, 3, len(scores))
    order, sorted_groups = sort_entries(scores, None, groups)
    assert sorted(order) == list(range(len(scores)))
    assert list(zip(sorted_groups, -scores[order], strict=True)) == sorted(zip(groups, -scores, strict=True))
