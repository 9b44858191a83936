"""An evaluation's files, written and loaded again."""

import cProfile
import json
import math
import os
import pstats
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from gating import AUC, BY_REGION, FACTS, on_auc, parse, table_of, two_models, write_evaluation

from graphgate.core.artifacts import Draft
from graphgate.core.config.config_pb2 import EvalConfig
from graphgate.core.errors import InputError
from graphgate.core.gate.comparisons import Comparisons
from graphgate.core.gate.verdict import Verdict
from graphgate.core.metrics.keys import MetricKey
from graphgate.core.metrics.values import CalibrationHistogram, ConfusionMatrices, Interval, Scalar, Vector
from graphgate.core.results.layout import check_disabled_outputs
from graphgate.core.results.loading import load_evaluation
from graphgate.core.results.records import frame_records, read_records
from graphgate.core.results.results_pb2 import MetricsForSlice
from graphgate.core.results.validation_result_pb2 import ValidationResult
from graphgate.core.results.verdict_file import summary_of
from graphgate.core.results.writing import write_summary
from graphgate.core.slicing.keys import encode_key

AT_LEAST = on_auc("threshold { value_threshold { lower_bound { value: 0.7 } } }")
TABLE = table_of({AUC: [0.8, 0.9, 0.6]})
HISTOGRAM = CalibrationHistogram(np.array([-np.inf, 0.5, np.inf]), *np.arange(18.0).reshape(3, 3, 2))


def strict_json(path):
    return json.loads(path.read_text(), parse_constant=pytest.fail)


def validations(folder):
    [record] = read_records(str(folder / "validations.tfrecord"))
    return ValidationResult.FromString(record)


def keep_only_tfma_files(folder):
    for name in os.listdir(folder):
        if not name.endswith(".tfrecord"):
            os.rename(folder / name, folder / f"was-{name}")


def test_the_files_and_the_verdict(tmp_path):
    artifact = write_evaluation(tmp_path, AT_LEAST, TABLE)
    assert set(artifact.files) == {
        "NOT_BLESSED",
        "eval_config.json",
        "metrics-00000-00000.tfrecord",
        "plots-00000-00000.tfrecord",
        "results.parquet/part-00000-00000.parquet",
        "validations.tfrecord",
        "verdict.json",
    }
    verdict = strict_json(tmp_path / "verdict.json")
    assert (tmp_path / "NOT_BLESSED").read_text() == verdict["reason"] + "\n"
    assert (verdict["blessed"], verdict["rows"], verdict["rows_set_aside"]) == (False, 3000, 2)
    assert (verdict["rows_without_feature"], verdict["models"][""]["hash"]) == ({"region": 5}, "abc")
    assert [check["outcome"] for check in verdict["checks"]] == ["passed", "passed", "failed"]
    assert verdict["checks"][2] == {
        "outcome": "failed",
        "cause": "broken",
        "slice": "region=south",
        "slice_values": {"region": "south"},
        "value": 0.6,
        "metric": "auc",
        "example_weighted": False,
        "is_diff": False,
        "quantity": "value",
        "lower_bound": 0.7,
        "upper_bound": None,
        "place": "metrics_specs[0].metrics[0].threshold",
        "reason": "auc is 0.6 for region=south, but must be at least 0.7.",
    }
    [threshold] = verdict["thresholds"]
    north, overall, south = (
        {"slice": s, "value": v} for s, v in [("region=north", 0.9), ("Overall", 0.8), ("region=south", 0.6)]
    )
    assert threshold["outcomes"] == {
        "failed": {"count": 1, "lowest": 0.6, "highest": 0.6, "worst": [south]},
        "passed": {"count": 2, "lowest": 0.8, "highest": 0.9, "worst": [overall, north]},
    }
    del verdict["checks"]
    assert summary_of((tmp_path / "verdict.json").read_bytes()) == verdict
    assert list(pd.read_parquet(tmp_path / "results.parquet").value) == [0.8, 0.9, 0.6]


def test_both_formats_load_to_the_same_frames(tmp_path):
    lower = np.array([0.7, np.nan, 0.5])
    auc = Scalar(
        np.array([0.8, np.nan, 0.6]), np.zeros(3, bool), Interval(lower, lower + 0.2, lower / 10, 19, np.eye(3))
    )
    structured = {
        MetricKey("precision", class_id=0): Vector(np.arange(6.0).reshape(3, 2)),
        MetricKey("matrix"): ConfusionMatrices(np.array([0.5]), *np.arange(12.0).reshape(4, 3, 1)),
    }
    config = AT_LEAST + 'cross_slicing_specs { slicing_specs { feature_keys: "region" } }'
    write_evaluation(tmp_path, config, table_of({AUC: auc}), structured, {MetricKey("calibration_plot"): HISTOGRAM})
    ours = load_evaluation(tmp_path)
    south = ours.metrics.query("slice == 'region=south'")
    assert list(south.metric) == ["auc", "precision", "precision", "auc"]
    assert list(south.value) == pytest.approx([0.6, 4, 5, 0.2])
    assert (south.lower.iloc[0], south.class_id.iloc[1], south.element.iloc[2]) == (0.5, 0, 1)
    assert south.baseline_slice.iloc[3] == "Overall"
    points = ours.plots.query("slice == 'region=south'")
    assert list(points["plot"]) == ["calibration_plot", "calibration_plot", "matrix"]
    assert list(points.weight[:2]) == [4, 5] and list(points.iloc[2][["tp", "fp", "tn", "fn"]]) == [2, 5, 8, 11]

    keep_only_tfma_files(tmp_path)
    theirs = load_evaluation(tmp_path)
    pd.testing.assert_frame_equal(theirs.metrics.drop(columns="rows"), ours.metrics.drop(columns="rows"))
    columns = ["slice", "slice_values", "metric", "value", "lower_bound", "cause"]
    failed = ours.checks.query("outcome == 'failed'").reset_index()
    pd.testing.assert_frame_equal(theirs.checks[columns], failed[columns])


def test_slices_that_read_alike_are_told_apart(tmp_path):
    values = [b"1", 1, 1.0, b"1.0", float(np.float32(0.1)), b"\xff", b"\\xff", 'é"\n'.encode(), math.inf, math.nan]
    write_evaluation(tmp_path, AT_LEAST, table_of({AUC: range(10)}, [encode_key([("a", value)]) for value in values]))
    expected = ["1", 1, 1.0, "1.0", 0.1, "\udcff", "\\xff", 'é"\n', math.inf, None]
    evaluation = load_evaluation(tmp_path)
    metrics = evaluation.metrics.sort_values("value")
    assert [repr(json.loads(text)["a"]) for text in metrics.slice_values] == list(map(repr, expected))
    assert list(metrics.slice[:5]) == ["a=1", "a=1", "a=1.0", "a=1.0", "a=0.1"]
    assert [check["slice_values"]["a"] for check in strict_json(tmp_path / "verdict.json")["checks"]] == expected
    assert list(evaluation.checks.slice_values) == list(metrics.slice_values)


def test_no_file_holds_a_hidden_slices_values(tmp_path):
    secret = 0.123456789
    table = table_of(two_models([0.8, 0.9, secret], [0.5, 0.5, 0.5]), hidden=[0, 0, 1], rows=np.array([103, 100, 3]))
    config = f"""{BY_REGION} cross_slicing_specs {{}} metrics_specs {{
        metrics {{ per_slice_thresholds {{
            slicing_specs {{ feature_values {{ key: "region" value: "south" }} }}
            threshold {{ change_threshold {{ relative {{}} direction: HIGHER_IS_BETTER }} }} }} }}
        disparities {{ metric: "auc" measure: LOWEST slicing_spec {{ feature_keys: "region" }} }} }}"""
    write_evaluation(tmp_path, config, table, plots={MetricKey("calibration_plot"): HISTOGRAM})
    evaluation = load_evaluation(tmp_path)
    south = evaluation.metrics.query("slice == 'region=south'")
    assert len(south) == 6 and south.hidden.all() and south.value.isna().all() and south.rows.isna().all()
    assert set(evaluation.plots.slice) == {"Overall", "region=north"}
    assert evaluation.checks.value.isna().all() and list(evaluation.disparities.value) == [0.9, 0.5]
    assert not validations(tmp_path).metric_validations_per_slice[0].failures[0].HasField("metric_value")
    keep_only_tfma_files(tmp_path)
    assert load_evaluation(tmp_path).metrics.query("slice == 'region=south'").value.isna().all()


def test_the_validation_result(tmp_path):
    threshold = """threshold { change_threshold { absolute {} relative {} direction: HIGHER_IS_BETTER } }
        per_slice_thresholds { slicing_specs { feature_values { key: "region" value: "west" } }
                               threshold { value_threshold { lower_bound {} } } }"""
    write_evaluation(tmp_path, on_auc(threshold), table_of(two_models([0.25, 1, 1], [0.5, 1, 1])))
    result = validations(tmp_path)
    [entry] = result.metric_validations_per_slice
    [failure] = entry.failures
    assert entry.HasField("slice_key") and not result.validation_ok and not result.rubber_stamp
    assert failure.metric_key.is_diff and failure.metric_value.double_value.value == -0.25
    assert [dict(spec.feature_values) for spec in result.missing_slices] == [{"region": "west"}]

    write_evaluation(tmp_path, on_auc(threshold), TABLE)
    assert validations(tmp_path).rubber_stamp
    write_evaluation(tmp_path, on_auc(""), TABLE)
    assert validations(tmp_path) == ValidationResult(missing_thresholds=True)


def test_our_own_fields_are_left_out_of_the_config_for_tfma(tmp_path):
    config = """model_specs { label_key: "y" from_logits: true input_features { key: "a" value: "b" } } input {}
        slicing_specs { feature_ranges { key: "age" value { boundaries: 30 } } } options { max_bad_rows: 3 }
        metrics_specs { thresholds { key: "auc" value { value_threshold { lower_bound {} confidence: 0.9 } } } }"""
    write_summary(str(tmp_path), parse(config), Verdict.refusal("no"), Comparisons(), FACTS)
    assert strict_json(tmp_path / "eval_config.json")["evalConfig"] == {
        "modelSpecs": [{"labelKey": "y"}],
        "slicingSpecs": [{"featureKeys": ["age"]}],
        "metricsSpecs": [{"thresholds": {"auc": {"valueThreshold": {"lowerBound": 0.0}}}}],
        "options": {},
    }


def test_disabled_outputs(tmp_path):
    names = ["metrics", "plots", "validations", "eval_config.json", "attributions", "analysis"]
    check_disabled_outputs(names)
    artifact = write_evaluation(tmp_path, f"{AT_LEAST} options {{ disabled_outputs {{ values: {names} }} }}", TABLE)
    assert set(artifact.files) == {"NOT_BLESSED", "verdict.json", "results.parquet/part-00000-00000.parquet"}
    evaluation = load_evaluation(artifact)
    assert len(evaluation.metrics) == 3 and evaluation.plots.empty
    with pytest.raises(InputError, match='did you mean "plots"'):
        check_disabled_outputs(["plot"])


def test_a_refusal_with_no_results_loads(tmp_path):
    draft = Draft.begin(tmp_path, "Evaluation")
    draft.commit(write_summary(draft.folder, EvalConfig(), Verdict.refusal("3 NaN"), Comparisons(), FACTS), {}, {})
    evaluation = load_evaluation(tmp_path)
    assert (evaluation.blessed, evaluation.reason) == (False, "3 NaN")
    assert evaluation.metrics.empty and evaluation.checks.empty and "value" in evaluation.metrics
    assert validations(tmp_path).metric_validations_per_slice[0].failures[0].message == "3 NaN"


def test_folders_that_are_not_whole_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        load_evaluation(tmp_path / "nothing")
    write_evaluation(tmp_path, AT_LEAST, TABLE)
    (tmp_path / "results.parquet/part-00000-00000.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match="was changed"):
        load_evaluation(tmp_path)
    (tmp_path / "artifact.json").unlink()
    with pytest.raises(InputError, match="not an artifact"):
        load_evaluation(tmp_path)


def test_a_loaded_evaluation_never_shows_a_later_runs_plots(tmp_path):
    first = load_evaluation(write_evaluation(tmp_path, AT_LEAST, TABLE))
    write_evaluation(tmp_path, AT_LEAST, TABLE, plots={MetricKey("calibration_plot"): HISTOGRAM}, report="later")
    assert len(first.metrics) == 3 and "later" not in first._repr_html_()
    with pytest.raises(InputError, match="another run"):
        _ = first.plots


def test_a_notebook_shows_the_report_in_a_frame(tmp_path):
    page, tags = "<p title=\"a\">é &amp; </iframe><script>'b'</script>", []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)["srcdoc"]))
    parser.feed(load_evaluation(write_evaluation(tmp_path, AT_LEAST, TABLE, report=page))._repr_html_())
    assert tags == [("iframe", page)]


def test_early_tfma_folders_load(tmp_path):
    bounded = {"value": {"value": 0.5}, "lower_bound": {"value": 0.4}, "upper_bound": {"value": 0.6}}
    record = MetricsForSlice(metrics={"auc": {"bounded_value": bounded}, "loss": {"double_value": {"value": 2}}})
    (tmp_path / "metrics").write_bytes(frame_records([record.SerializeToString()]))
    metrics = load_evaluation(tmp_path).metrics
    assert list(metrics.metric) == ["auc", "loss"] and list(metrics.value) == [0.5, 2] and metrics.upper[0] == 0.6


@pytest.mark.parametrize("name", ["metrics.parquet", "metrics.tfrecord"])
def test_a_file_that_only_has_tfmas_name_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(frame_records([b"slice,auc"]))
    with pytest.raises(InputError, match="does not hold TFMA's MetricsForSlice"):
        load_evaluation(tmp_path)


def test_tfmas_own_folders_load(parity):
    for case in sorted(parity.glob("*/tfma_output")):
        evaluation = load_evaluation(case)
        expected = json.loads((case.parent / "expected.json").read_text())
        scalars = [float(entry["value"]) for entry in expected if entry["value_type"] == "double_value"]
        np.testing.assert_array_equal(np.sort(evaluation.metrics.query("element.isna()").value), np.sort(scalars))
        assert evaluation.blessed == (case.parent.name == "baseline_blessed")
        assert evaluation.plots.empty != (case.parent / "expected_plots.json").exists()


def test_records_cut_or_changed_at_any_byte_are_refused(tmp_path):
    path, content = tmp_path / "metrics.tfrecord", frame_records([b"abc\0"])
    path.write_bytes(content + frame_records([b""]))
    assert list(read_records(str(path))) == [b"abc\0", b""]
    for position in range(1, len(content)):
        for damaged in (
            content[:position],
            content[:position] + bytes([content[position] ^ 1]) + content[position + 1 :],
        ):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match="cut short or damaged"):
                list(read_records(str(path)))


def test_many_slices_are_all_listed_with_no_python_for_each(tmp_path):
    threshold = "threshold { value_threshold { lower_bound { value: 0.7 } } }"
    each_region = f'per_slice_thresholds {{ slicing_specs {{ feature_keys: "region" }} {threshold} }}'
    config = on_auc(threshold + each_region) + 'cross_slicing_specs { slicing_specs { feature_keys: "region" } }'
    calls = []
    for count in (5000, 25_000):
        keys = [b"", *(encode_key([("region", i if i % 2 else b"r%d" % i)]) for i in range(count - 1))]
        table = table_of({AUC: np.resize([0.9, 0.1, np.nan, 0.2], count)}, keys)
        profile = cProfile.Profile()
        profile.runcall(write_evaluation, tmp_path, config, table, {MetricKey("v"): Vector(np.ones((count, 2)))})
        calls.append(pstats.Stats(profile).total_calls)
    assert calls[1] - calls[0] < 10_000

    checks = load_evaluation(tmp_path).checks
    assert len(checks) == 2 * count - 1 and checks.reason.count() == 2000
    assert list(checks.slice[count - 2 : count + 1]) == ["region=24997", "region=r24998", "region=r0"]
    failed = validations(tmp_path).metric_validations_per_slice
    assert [entry.slice_key.SerializeToString() for entry in failed] == [key for i, key in enumerate(keys) if i % 4]
    assert {len(entry.failures) for entry in failed} == {1}
    assert failed[1].failures[0].message == "auc is undefined for region=1, but must be at least 0.7."
    assert failed[-2].failures[0].message == "undefined"


def test_writing_imports_nothing_heavy(tmp_path):
    script = f"""
import sys
from gating import AUC, table_of, write_evaluation
write_evaluation(sys.argv[1], {AT_LEAST!r}, table_of({{AUC: [1, 1, 0]}}))
print(sorted({{"pandas", "tensorflow", "scipy", "apache_beam"}} & set(sys.modules)))"""
    environment = {**os.environ, "PYTHONPATH": os.path.dirname(sys.modules["gating"].__file__)}
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], env=environment, text=True) == "[]\n"
