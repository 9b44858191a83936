import json
import pickle

import numpy as np
import pytest
from google.protobuf import text_format

from graphgate.core.config.config_pb2 import DiscoveryOptions, EvalConfig
from graphgate.core.data.column import Column
from graphgate.core.discovery.planning import MAX_FEATURES, plan_discovery
from graphgate.core.discovery.state import DiscoveryState
from graphgate.core.errors import InputError
from graphgate.core.slicing.keys import decode_key, value_text
from graphgate.core.slicing.slicer import slice_rows
from graphgate.core.slicing.specs import SliceSpec

ROWS = 40_000


def text(codes, words=None):
    words = words or [b"v%d" % i for i in range(codes.max() + 1)]
    return Column(codes, None, np.array(words, object))


def take(features, rows):
    return {name: column.take(rows) for name, column in features.items()}


def summarize(features, loss, baseline=None, weights=None, chunks=3):
    plan = plan_discovery(DiscoveryOptions(), take(features, np.arange(min(len(loss), 1000))), ())
    plan = pickle.loads(pickle.dumps(plan))
    return plan, [
        plan.summarize(take(features, rows), *(None if x is None else x[rows] for x in (loss, baseline, weights)))
        for rows in np.array_split(np.arange(len(loss)), chunks)
    ]


def discover(*arguments, **options):
    plan, states = summarize(*arguments, **options)
    found = plan.find(DiscoveryState.merge(pickle.loads(pickle.dumps(state)) for state in states))
    return json.loads(json.dumps(found, allow_nan=False))


def rows_selected(found, features):
    """The rows that an evaluation with the finding's config would put in the slice that the finding names."""
    (spec,) = text_format.Parse(found["config"], EvalConfig()).slicing_specs
    keys, membership = slice_rows([SliceSpec.of(spec)], features, len(next(iter(features.values()))))
    named = [{name: value_text(value) for name, value in decode_key(key)} for key in keys.to_pylist()]
    index = named.index({name: str(value) for name, value in found["slice"].items()})
    return membership.rows[membership.slices == index]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def features(rng):
    return {
        "region": text(rng.integers(0, 10, ROWS)),
        "channel": Column(rng.integers(0, 10, ROWS)),
        "payment": text(rng.integers(0, 3, ROWS)),
        "fare": Column(rng.random(ROWS).astype(np.float32)),
    }


def planted(features):
    return (features["region"].values == 3) & (features["channel"].values == 7)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_planted_pair_is_the_only_finding_and_its_figures_are_right(rng, features, weighted):
    inside = planted(features)
    loss = rng.exponential(size=ROWS) * np.where(inside, 4, 1)
    weights = rng.random(ROWS) * 3 if weighted else np.ones(ROWS)
    (found,) = discover(features, loss, None, weights if weighted else None)
    own, rest = (np.average(loss[rows], weights=weights[rows]) for rows in (inside, ~inside))
    assert found["slice"] == {"channel": 7, "region": "v3"}
    assert (found["kind"], found["size"], found["size_is_exact"]) == ("loss", inside.sum(), True)
    assert (found["loss"], found["effect"]) == pytest.approx((own, own - rest))
    assert found["adjusted_p_value"] < 1e-10
    assert np.array_equal(rows_selected(found, features), np.flatnonzero(inside))


def test_a_bad_value_is_reported_without_its_parts_or_its_correlates(rng, features):
    region = features["region"].values
    features["copy"] = Column(region + 100)
    features["nearby"] = text(np.where(rng.random(ROWS) < 0.7, region, rng.integers(0, 10, ROWS)))
    found = discover(features, rng.exponential(size=ROWS) + (region == 3))
    assert [each["slice"] for each in found] == [{"copy": 103}]


def test_a_hot_spot_inside_a_bad_slice_and_an_unrelated_slice_are_all_reported_worst_first(rng, features):
    loss = rng.normal(5, 1, ROWS) + (features["region"].values == 3) + planted(features)
    loss += 0.2 * (features["payment"].values == 1)
    assert [each["slice"] for each in discover(features, loss)] == [
        {"channel": 7, "region": "v3"},
        {"region": "v3"},
        {"payment": "v1"},
    ]


def test_the_towns_of_a_bad_region_are_not_reported_beside_it(rng, features):
    features["town"] = text(3 * features["region"].values + rng.integers(0, 3, ROWS))
    found = discover(features, rng.exponential(size=ROWS) + 3 * planted(features))
    assert [each["slice"] for each in found] == [{"channel": 7, "region": "v3"}]


def test_a_small_bad_slice_is_not_crowded_out_by_many_large_mild_ones(rng, features):
    mild = {f"flag{i}": rng.integers(0, 2, ROWS) for i in range(30)}
    loss = rng.normal(5, 0.1, ROWS) + 0.4 * sum(mild.values()) + 1.8 * planted(features)
    found = discover(features | {name: Column(flags) for name, flags in mild.items()}, loss, chunks=1)
    assert (len(found), found[0]["slice"]) == (25, {"channel": 7, "region": "v3"})
    bounds = [each["effect_lower_bound"] for each in found]
    assert bounds == sorted(bounds, reverse=True)
    assert all(0 < each["effect_lower_bound"] < each["effect"] for each in found)


def test_a_regression_is_found_where_the_loss_is_ordinary(rng, features):
    loss = rng.exponential(size=ROWS)
    baseline = loss * np.where(planted(features), 0.5, 1) + rng.normal(0, 0.1, ROWS)
    (found,) = discover(features, loss, baseline)
    assert (found["kind"], found["slice"]) == ("regression", {"channel": 7, "region": "v3"})
    assert found["effect"] == pytest.approx((loss - baseline)[planted(features)].mean())


def test_neither_a_smaller_gain_nor_a_loss_everywhere_is_a_regression_of_a_slice(rng, features):
    loss = rng.exponential(size=ROWS)
    noise = rng.normal(0, 0.1, ROWS)
    assert discover(features, loss, loss + np.where(planted(features), 0.1, 1) + noise) == []
    assert discover(features, loss, loss - 0.5 + noise) == []


@pytest.mark.parametrize(
    ("low", "high", "name"), [(0.7, 2, "[0.7, inf)"), (-1, 0.2, "[-inf, 0.2)"), (0.3, 0.6, "[0.3, 0.6)")]
)
def test_neighbouring_buckets_are_joined_into_one_range(rng, features, low, high, name):
    fare = features["fare"].values
    fare[:] = np.tile(np.arange(200) / 200, ROWS // 200)  # many lie on a boundary, as float32 spells it
    inside = (fare >= np.float32(low)) & (fare < np.float32(high)) & (features["payment"].values == 2)
    everything = discover(features, rng.exponential(size=ROWS) + 2 * inside)
    (found,) = (each for each in everything if each["slice"].keys() <= {"fare", "payment"})
    assert found["slice"] == {"fare": name, "payment": "v2"}
    assert np.array_equal(rows_selected(found, features), np.flatnonzero(inside))


def test_neighbouring_integers_are_joined_too(rng, features):
    (found,) = discover(features, rng.exponential(size=ROWS) + np.isin(features["channel"].values, [4, 5, 6]))
    assert found["slice"] == {"channel": "[4, 7)"}


def test_whole_numbers_stored_as_floats_keep_their_values(rng, features):
    area = np.where(rng.random(ROWS) < 0.1, np.nan, rng.integers(0, 77, ROWS))
    (found,) = discover(features | {"area": Column(area)}, rng.exponential(size=ROWS) + (area == 32))
    assert found["slice"] == {"area": 32}


def test_sorted_data_shows_values_and_ranges_that_the_sample_lacks(rng, features):
    features["region"] = text(np.sort(rng.integers(0, 40, ROWS)))
    (found,) = discover(features, rng.exponential(size=ROWS) + (features["region"].values == 37))
    assert found["slice"] == {"region": "v37"}

    del features["region"]
    features["fare"] = Column(np.sort(rng.random(ROWS)))
    found = discover(features, rng.exponential(size=ROWS) + (features["fare"].values > 0.6))[0]
    assert 0.45 < features["fare"].values[rows_selected(found, features)].min() < 0.75


def test_endless_new_values_take_bounded_memory_and_hide_no_common_one(rng):
    rows = 120_000
    codes = np.where(rng.random(rows) < 0.05, 1, np.arange(rows))
    codes[:1000] = 0
    features = {"user": Column(codes), "other": Column(rng.permutation(codes) * (np.arange(rows) >= 1000))}
    plan, states = summarize(features, rng.exponential(size=rows) + (codes == 1), chunks=12)
    merged = DiscoveryState.merge(states)
    assert merged.nbytes < 1.1 * max(state.nbytes for state in states) < 400_000
    (found,) = plan.find(merged)
    assert (found["slice"], found["size"], found["size_is_exact"]) == ({"user": 1}, (codes == 1).sum(), True)


def test_a_size_that_missed_rows_says_so(rng):
    codes = np.concatenate([np.zeros(9000, int), np.ones(1000, int), 2 + np.arange(9999) // 2, [1]])
    (found,) = discover({"user": Column(codes)}, rng.exponential(size=len(codes)) + (codes == 1), chunks=2)
    assert (found["size"], found["size_is_exact"]) == (1000, False)


def test_chunks_and_their_order_do_not_matter(rng, features):
    loss = rng.exponential(size=ROWS) + 2 * planted(features)
    plan, states = summarize(features, loss, chunks=7)
    nested = [DiscoveryState.merge(states[:3:-1]), DiscoveryState.merge([]), DiscoveryState.merge(states[:4])]
    (found,), (whole,) = plan.find(DiscoveryState.merge(nested)), discover(features, loss, chunks=1)
    for name in "loss", "effect", "effect_lower_bound", "adjusted_p_value":
        assert found.pop(name) == pytest.approx(whole.pop(name), rel=1e-6, abs=0)
    assert found == whole


@pytest.mark.parametrize("partner", ["payment", "labels"])
def test_lists_count_a_row_once_and_missing_values_not_at_all(rng, features, partner):
    for name in "tags", "labels":
        lengths = rng.integers(0, 4, ROWS)
        features[name] = Column.from_lengths(rng.integers(0, 6, lengths.sum()), lengths)
    features["fare"].values[::3] = np.nan
    present = rng.random(ROWS) < 0.5
    features["channel"] = Column.from_lengths(features["channel"].values[present], present.astype(int))
    inside = np.ones(ROWS, bool)
    for column in features["tags"], features[partner]:
        inside &= np.isin(np.arange(ROWS), np.repeat(np.arange(ROWS), column.lengths)[column.values == 2])
    found = discover(features, rng.exponential(size=ROWS) + inside)[0]
    assert found["size"] == inside.sum()
    assert np.array_equal(rows_selected(found, features), np.flatnonzero(inside))


@pytest.mark.parametrize("bad", [b'"}\n# <b>', "é雪".encode(), b"\xff\x00", b"", True, np.float32(0.1), np.inf])
def test_the_config_selects_any_value(rng, bad):
    codes = rng.integers(0, 2, 4000)
    column = text(codes, [b"fine", bad]) if isinstance(bad, bytes) else Column(np.array([bad, bad])[codes])
    if not isinstance(bad, bytes):
        column.values[codes == 0] = 0
    features = {'a "b"': column, "c": Column(rng.integers(0, 2, 4000))}
    (found,) = discover(features, rng.exponential(size=4000) + codes)
    assert np.array_equal(rows_selected(found, features), np.flatnonzero(codes))


NOISE = {
    "heavy tails": lambda rng, n: (rng.lognormal(0, 2.5, n), None, None),
    "nearly always wrong": lambda rng, n: (1.0 * (rng.random(n) < 0.98), None, None),
    "rare large gains": lambda rng, n: (np.ones(n), 0.9 + 10 * (rng.random(n) < 0.01), None),
    "class weights": lambda rng, n: (1 - 0.9 * (rare := rng.random(n) < 0.01), None, 1 + 98.0 * rare),
}


@pytest.mark.parametrize("name", NOISE)
def test_skewed_noise_gives_nothing(name):
    false_alarms = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        features = {"a": text(rng.integers(0, 20, 10_000)), "b": text(rng.integers(0, 10, 10_000))}
        false_alarms += bool(discover(features, *NOISE[name](rng, 10_000), chunks=1))
    assert false_alarms <= 1


def test_degenerate_losses_give_nothing(features):
    same = np.full(ROWS, 0.1)
    assert discover(features, same, same) == []
    assert discover(features, same * 0) == []
    assert discover(features, same * np.nan) == []
    assert discover(features, same, None, same * 0) == []
    assert discover(take(features, np.arange(2)), same[:2]) == []


def test_rows_without_a_finite_loss_are_left_out(rng, features):
    loss = rng.exponential(size=ROWS) + 3 * planted(features)
    loss[::10], loss[1] = np.nan, np.inf
    assert discover(features, loss)[0]["size"] == (planted(features) & np.isfinite(loss)).sum()


def test_labels_ids_and_tensors_are_searched_only_by_name(rng):
    sample = {
        "label": Column(rng.integers(0, 2, 1000)),
        "row": Column(rng.permutation(1000)),
        "uuid": text(np.arange(1000)),
        "user_id": Column(rng.integers(0, 5000, 1000)),
        "embedding": Column.from_dense(rng.random((1000, 4))),
        "store_id": Column(rng.integers(0, 200, 1000)),
        "paid": Column(rng.integers(0, 5000, 1000)),
        "price": Column(rng.random(1000)),
    }
    assert plan_discovery(DiscoveryOptions(), sample, ["label"]).features == ("paid", "price", "store_id")
    assert plan_discovery(DiscoveryOptions(features=["uuid", "label"]), sample, ["label"]).features == ("label", "uuid")


@pytest.mark.parametrize(
    ("options", "count", "message"),
    [
        ({"features": ["f_0"]}, 1, r'"f_0" is not in the data; did you mean "f0"\? \(discovery.features\[0\]\)'),
        ({"false_discovery_rate": 5}, 1, "5 is not between 0 and 1"),
        ({}, 0, "no feature to search"),
        ({}, MAX_FEATURES + 1, "at most 60 features, and there are 61"),
    ],
)
def test_mistakes_are_named(options, count, message):
    with pytest.raises(InputError, match=message):
        plan_discovery(DiscoveryOptions(**options), {f"f{i}": Column(np.arange(3)) for i in range(count)}, ())
