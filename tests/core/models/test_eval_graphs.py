from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from eval_graphs import (
    ROWS,
    SCORES,
    EvalGraph,
    classifier,
    classifier_metrics,
    logits_of,
    parse,
    running_max,
    running_sum,
    v1,
    write_eval_graph,
)
from serving_models import batch_of, editing, opened

from graphgate.core.errors import BadRowsError, InputError, ModelError
from graphgate.core.models import load_model
from graphgate.core.slicing.membership import Membership

BATCH = batch_of(ROWS)
NORTH = ROWS["region"] == "north"
BASKETS = batch_of({"price": [[1.0, 2.0], None, [3.0], [4.0, 5.0, 6.0]]})


def in_slices(*masks):
    slices, rows = np.nonzero(masks)
    return Membership(rows, slices, len(masks))


def own_metrics(model, batch, *masks):
    return model.graph_metrics.finish(model.graph_metrics.accumulate([model.run(batch)], in_slices(*masks)))


def assert_classifier_metrics(values, *masks):
    for index, mask in enumerate(masks):
        for name, want in classifier_metrics(mask).items():
            np.testing.assert_allclose(values[name][index], want, rtol=1e-5, err_msg=name)


def baskets(records, amount=lambda parsed, rows: rows):
    """A row for each price."""
    parsed = tf.io.parse_example(records, {"price": tf.io.VarLenFeature(tf.float32)})["price"]
    prices = tf.identity(parsed.values)
    metrics = {"total": running_sum(tf.reduce_sum(amount(parsed, prices)))}
    return EvalGraph({"price": prices}, None, logits_of(prices), metrics, input_refs=parsed.indices[:, 0])


@pytest.mark.parametrize("generation", [1, 2, 3])
def test_every_generation_gives_rows_and_metrics_that_merge(tmp_path, generation):
    model = opened(write_eval_graph(tmp_path, generation=generation))
    assert (model.output_names, model.label_names) == (("predictions",), ("",))
    assert model.needs.record_kinds == {"x": "float", "label": "int", "region": "bytes", "tags": "bytes"}
    output = model.run(BATCH, ["region", "tags"])
    np.testing.assert_allclose(output.outputs["predictions"], SCORES, rtol=1e-5)
    assert output.labels[""].values.tolist() == ROWS["label"].tolist()
    assert output.features["region"].decoded().astype(str).tolist() == ROWS["region"].tolist()
    assert output.features["tags"].lengths.tolist() == [row % 4 for row in range(60)]

    masks, metrics = np.array([np.ones(60, bool), NORTH, ~NORTH]), model.graph_metrics
    parts = np.split(np.arange(60), [1, 25])
    merged = sum(metrics.accumulate([model.run(BATCH.take(rows))], in_slices(*masks[:, rows])) for rows in parts)
    assert_classifier_metrics(metrics.finish(merged), *masks)
    assert (metrics.vector_names, metrics.refused, metrics.batch_dependent(output)) == (("by_label",), {}, ())

    called = load_model(tmp_path).signatures["eval"](examples=BATCH.records.numpy()[:2])
    assert called["labels"].tolist() == ROWS["label"][:2].tolist()
    assert called["features/tags"].values.tolist() == [b"a"]


@pytest.mark.parametrize("generation", [1, 2, 3])
def test_heads_have_tuple_keys(tmp_path, generation):
    def two_heads(records):
        features = parse(records)
        x = features["x"]
        predictions = {("buy", "logistic"): tf.sigmoid(x), ("buy", "logits"): x, ("spend", "predictions"): -x}
        labels = {"buy": features["label"], "spend": x + 1}
        return EvalGraph(features, labels, predictions | {"scalar": tf.constant(1.0)}, {"m/spend": v1.metrics.mean(-x)})

    model = opened(write_eval_graph(tmp_path, two_heads, generation))
    assert [model.head_output(head) for head in ("buy", "spend", "")] == ["buy/logistic", "spend/predictions", None]
    output = model.run(BATCH)
    assert sorted(output.outputs) == ["buy/logistic", "buy/logits", "spend/predictions"]
    np.testing.assert_allclose(output.labels["spend"].values, ROWS["x"] + 1)
    assert own_metrics(model, BATCH, NORTH)["m/spend"] == pytest.approx(-ROWS["x"][NORTH].mean(), rel=1e-5)
    with pytest.raises(InputError, match='prediction "scalar" is a scalar'):
        model.run(BATCH, outputs=["scalar"])


def counting(build):
    """The graph, with a count of the records that are parsed."""

    def counted(records):
        seen = v1.get_variable("seen", initializer=0)
        tf.identity(seen, "parsed")
        with tf.control_dependencies([seen.assign_add(tf.size(records))]):
            records = tf.identity(records)
        return build(records)

    return counted


@pytest.mark.parametrize(("hidden", "parsed"), [(False, 60), (True, 180)])
def test_the_model_runs_again_only_for_metrics_that_need_its_insides(tmp_path, hidden, parsed):
    def build(records):
        lengths = {"bytes": running_sum(tf.reduce_sum(tf.strings.length(records)), 0)}
        return classifier(records, lambda features, scores: lengths if hidden else {})

    model = opened(write_eval_graph(tmp_path, counting(build)))
    masks = np.ones(60, bool), NORTH, ~NORTH
    values = own_metrics(model, BATCH, *masks)
    assert_classifier_metrics(values, *masks)
    assert model._function.session.run(["parsed:0"], {})["parsed:0"] == parsed
    if hidden:
        assert values["bytes"][1] == sum(map(len, BATCH.records.numpy()[NORTH]))


@pytest.mark.parametrize("hidden", [False, True])
def test_several_runs_feed_the_metrics_at_once(tmp_path, hidden):
    def build(records):
        def more(features, _):
            tags = features["tags"]
            per_row = tf.math.bincount(tf.cast(tags.indices[:, 0], tf.int32), minlength=tf.size(features["label"]))
            positive = {
                "tags": running_sum(tf.reduce_sum(per_row * tf.cast(tf.reshape(features["label"], [-1]), tf.int32)), 0)
            }
            return positive | ({"bytes": running_sum(tf.reduce_sum(tf.strings.length(records)), 0)} if hidden else {})

        return classifier(records, more)

    model = opened(write_eval_graph(tmp_path, build))
    # The rows of the first runs have fewer tags, so their sparse tensors are narrower.
    runs = [model.run(BATCH.take(rows)) for rows in np.split(np.arange(60), [1, 3, 25, 40])]
    masks = np.ones(60, bool), NORTH, ~NORTH
    values = model.graph_metrics.finish(model.graph_metrics.accumulate(runs, in_slices(*masks)))
    assert_classifier_metrics(values, *masks)
    assert values["tags"].tolist() == [(np.arange(60) % 4 * ROWS["label"])[mask].sum() for mask in masks]


@pytest.mark.parametrize("generation", [2, 3])
def test_a_record_may_give_several_rows_or_none(tmp_path, generation):
    model = opened(write_eval_graph(tmp_path, baskets, generation))
    output = model.run(BASKETS)
    assert (output.record_of_row.tolist(), output.labels) == ([0, 0, 2, 3, 3, 3], {})
    assert output.outputs["predictions"].tolist() == [2, 4, 6, 8, 10, 12]
    odd = np.arange(1, 7) % 2 == 1
    assert own_metrics(model, BASKETS, odd | ~odd, odd)["total"].tolist() == [21, 9]
    assert len(model.run(BASKETS.take(np.array([1]))).outputs["predictions"]) == 0


def test_metrics_of_whole_records_are_not_split_among_slices(tmp_path):
    def whole_baskets(records):
        return baskets(records, lambda parsed, _: tf.sparse.reduce_sum(parsed, axis=1))

    model = opened(write_eval_graph(tmp_path, whole_baskets))
    first = np.arange(6) < 2
    assert own_metrics(model, BASKETS, first, ~first)["total"].tolist() == [3, 18]
    with pytest.raises(InputError, match="rows of one record fall in different slices"):
        own_metrics(model, BASKETS, np.arange(6) < 1)


def test_records_may_be_lines_of_csv(tmp_path):
    def build(records):
        x, label = tf.io.decode_csv(records, [[7.0], [0]])
        return EvalGraph({"x": x}, label, logits_of(x))

    model = opened(write_eval_graph(tmp_path, build))
    assert model.needs.lines and model.graph_metrics is None
    assert model.run(batch_of({}, [b"1.5,1", b",0"])).outputs["predictions"].tolist() == [3, 14]
    with pytest.raises(BadRowsError, match="cannot parse this row") as raised:
        model.run(batch_of({}, [b"1,1", b"one,1", b"2,0"]))
    assert raised.value.rows.tolist() == [1]


def test_an_iterator_may_deal_out_the_rows(tmp_path):
    def build(records):
        iterator = v1.data.make_initializable_iterator(tf.data.Dataset.from_tensor_slices(records).enumerate().batch(7))
        positions, some = iterator.get_next()
        return replace(classifier(some), input_refs=positions, iterator_initializer=iterator.initializer)

    model = opened(write_eval_graph(tmp_path, build))
    np.testing.assert_allclose(model.run(BATCH).outputs["predictions"], SCORES, rtol=1e-5)
    assert_classifier_metrics(own_metrics(model, BATCH, NORTH, ~NORTH), NORTH, ~NORTH)
    assert load_model(tmp_path).signatures["eval"](BATCH.records)["input_refs"].tolist() == list(range(60))


@pytest.mark.parametrize("limit", [1, 5])
def test_a_limit_on_the_batch_is_learnt(tmp_path, limit):
    def build(records):
        with tf.control_dependencies([tf.debugging.assert_less_equal(tf.size(records), limit)]):
            records = tf.identity(records)
        return classifier(records)

    assert_classifier_metrics(own_metrics(opened(write_eval_graph(tmp_path, build)), BATCH, NORTH), NORTH)


def test_unusual_state_is_right_or_refused_by_name(tmp_path):
    def more(features, scores):
        return {
            "from_ten": running_sum(tf.reduce_sum(scores), initial=10.0),
            "largest": running_max(scores),
            "batch_maximum": v1.metrics.mean(tf.reduce_max(scores)),
            "text": (tf.constant("note"), tf.constant([])),
        }

    model = opened(write_eval_graph(tmp_path, lambda records: classifier(records, more)))
    metrics, output = model.graph_metrics, model.run(BATCH)
    assert sorted(metrics.refused) == ["largest", "text"]
    assert metrics.batch_dependent(output) == ("batch_maximum",)
    values = metrics.finish(metrics.accumulate([output], in_slices(NORTH, ~NORTH)).sum(axis=0, keepdims=True))
    assert "largest" not in values
    assert values["from_ten"] == pytest.approx(10 + SCORES.sum(), rel=1e-5)


def test_an_integer_state_does_not_wrap_around(tmp_path):
    def more(features, scores):
        return {"large": running_sum(tf.size(scores) * 30_000_000, 0)}

    model = opened(write_eval_graph(tmp_path, lambda records: classifier(records, more)))
    state = model.graph_metrics.accumulate([model.run(BATCH)], in_slices(np.ones(60, bool)))
    with pytest.raises(ModelError, match="is int32, too small for this data"):
        model.graph_metrics.finish(state * 2)


@pytest.mark.parametrize(
    ("generation", "damage", "problem"),
    [
        (1, lambda m: m.collection_def["evaluation_only/metrics/value_op"].any_list.value.pop(), "metrics/value_op"),
        (2, lambda m: m.signature_def["eval"].outputs.pop("metrics/accuracy/value"), 'metric "accuracy" needs'),
        (3, lambda m: setattr(m.signature_def["eval"].inputs["features/x"], "name", "gone:0"), 'the feature "x"'),
        (3, lambda m: m.signature_def["eval"].outputs.pop("predictions"), "names no predictions"),
    ],
)
def test_a_damaged_eval_graph_is_explained(tmp_path, generation, damage, problem):
    with editing(write_eval_graph(tmp_path, generation=generation)) as meta_graph:
        damage(meta_graph)
    with pytest.raises(ModelError, match=problem):
        opened(tmp_path)


def test_row_positions_must_be_among_the_records(tmp_path):
    path = write_eval_graph(tmp_path, lambda r: replace(classifier(r), input_refs=tf.range(tf.size(r)) + 1))
    with pytest.raises(ModelError, match='"input_refs" is not a vector of positions'):
        opened(path).run(BATCH)
