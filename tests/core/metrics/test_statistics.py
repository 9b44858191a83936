"""The one property that every statistic has: how the rows were split, shipped and merged does not show."""

import pickle
from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from measuring import INTERVALS, TWO_MODELS, column, head, membership, metric, plan, spec, summarize

from graphgate.core.metrics import plan as plan_module
from graphgate.core.metrics.scored import Scored
from graphgate.core.metrics.statistics.base import FOLDS, Statistic, Statistics
from graphgate.core.metrics.statistics.totals import Sum

ROWS, SLICES = 420, 4
CONFIG = (
    TWO_MODELS
    + INTERVALS
    + spec(
        'output_names: "flag"',
        *("ExampleCount", "AUC", "Precision", "BinaryCrossentropy", "R2Score", "SymmetricFlipRate"),
        metric("AUC", name="grid", num_thresholds=50),
        metric("CalibrationPlot", num_buckets=5),
        metric("ScoreDistributionPlot", num_thresholds=5),
        metric("Mean", feature_key_path=["features", "gain"]),
        metric("LargestError", "custom_metrics"),
    )
    + spec('output_names: "kind"', "MultiClassConfusionMatrixAtThresholds", "MultiLabelConfusionMatrixPlot", "Recall")
    + spec(
        'output_names: "kind"',
        "AUC",
        "F1Score",
        "binarize { class_ids { values: [0, 2] } } aggregate { macro_average: true }",
    )
    + spec(
        'output_names: "flag" query_key: "query" example_weights { unweighted: true }',
        *("ExampleCount", "MinLabelPosition", "QueryStatistics", metric("Precision", top_k=1)),
        metric("NDCG", gain_key="gain", top_k_list=[2]),
    )
)


def make_rows(rng):
    query, weights = rng.integers(0, 150, ROWS), rng.choice([0, 1, 1.5, 2], ROWS)
    flag, kind = rng.integers(0, 2, ROWS), rng.integers(0, 3, ROWS)
    heads = {}
    for model in ("new", "old"):
        heads[model, "flag"] = head(flag, rng.random(ROWS).round(2), weights)
        heads[model, "kind"] = head(kind, rng.dirichlet(np.ones(3), ROWS), weights)
    return Scored(heads, {"query": column(query), "gain": column(rng.integers(0, 3, ROWS))}, query % FOLDS)


@pytest.fixture(scope="module")
def whole():
    rng = np.random.default_rng(0)
    rows, slices = make_rows(rng), rng.choice(SLICES - 1, ROWS, p=[0.9, 0.09, 0.01])
    planned = plan(CONFIG, rows, report_plots=True)
    return planned, rows, slices, numbers(planned, summarize(planned, rows, membership(slices)))


def numbers(planned, statistics):
    values = planned.compute(statistics)
    results = {**values.scalars, **values.structured, **values.plots, **planned.report_curves(statistics)}
    results |= {(key, "interval"): scalar.interval for key, scalar in values.scalars.items() if scalar.interval}
    return {
        (key, field.name): getattr(result, field.name)
        for key, result in results.items()
        for field in fields(result)
        if isinstance(getattr(result, field.name), np.ndarray)
    }


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for key in expected:
        np.testing.assert_allclose(found[key], expected[key], rtol=1e-7, atol=1e-9, err_msg=str(key))


def subclasses(kind):
    return {each for child in kind.__subclasses__() for each in (child, *subclasses(child))}


def test_the_config_has_every_kind_of_statistic(whole):
    assert {type(statistic) for statistic in whole[0]._slots} == subclasses(Statistic) - {Sum}


@settings(max_examples=8)
@given(seed=st.integers(0, 2**32), count=st.integers(2, 7))
def test_any_split_merged_in_any_order_gives_the_same(whole, seed, count):
    (planned, rows, slices, expected), rng = whole, np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(count, 0.5))
    part_of = {
        None: rng.choice(count, ROWS, p=shares),
        "query": rng.choice(count, 150, p=shares)[rows.features["query"].values],
    }
    parts = []
    for query_key, owners in part_of.items():
        for owner in np.unique(owners):
            inside = rng.permutation(np.flatnonzero(owners == owner))
            statistics = planned.summarize(rows.take(inside), membership(slices[inside], SLICES), query_key)
            parts += [
                (statistics.take(ids), ids) for ids in np.split(rng.permutation(SLICES), [rng.integers(1, SLICES)])
            ]
    while len(parts) > 1:
        chosen = [parts.pop(rng.integers(len(parts))) for _ in range(min(rng.integers(2, 6), len(parts)))]
        parts.append((Statistics.merge(iter(pickle.loads(pickle.dumps(chosen))), SLICES), np.arange(SLICES)))
    assert_same(numbers(planned, parts[0][0]), expected)


def test_a_chunk_too_large_for_one_pass_gives_the_same(whole, monkeypatch):
    planned, rows, slices, expected = whole
    monkeypatch.setattr(plan_module, "_NUMBERS_PER_PASS", 5000)
    assert_same(numbers(planned, summarize(planned, rows, membership(slices))), expected)


def test_slices_that_lack_some_statistics_still_finish(whole):
    planned, rows, slices, _ = whole
    scalars = planned.compute(planned.summarize(rows, membership(slices))).scalars
    by_name = {key.name: scalar for key, scalar in scalars.items() if not key.is_diff}
    assert np.isnan(by_name["ndcg"].value).all() and not by_name["total_queries"].value.any()
    scalars = planned.compute(planned.summarize(rows, membership(slices), "query")).scalars
    assert all(np.isnan(scalar.value).all() for key, scalar in scalars.items() if key.name == "auc")
