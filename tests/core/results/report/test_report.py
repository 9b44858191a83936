import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from gating import AUC, table_of
from markdown_it import MarkdownIt
from reporting import (
    FACTS,
    HOSTILE,
    at_least,
    auc_table,
    class_confusion,
    data_of,
    discovery,
    region_keys,
    report,
    validation,
    words_of,
)

from graphgate.core.gate.comparisons import Comparisons
from graphgate.core.gate.verdict import Verdict
from graphgate.core.metrics.keys import MetricKey
from graphgate.core.metrics.slice_table import SliceTable
from graphgate.core.metrics.values import CalibrationHistogram
from graphgate.core.results.report import render_report
from graphgate.core.results.report.encoding import decimals_for, number, unpack
from graphgate.core.results.report.writing import write_report
from graphgate.core.slicing.keys import OVERALL, encode_key
from graphgate.pipelines.cli import main


def test_the_verdict_and_its_reasons_need_no_script(tmp_path):
    words = words_of(report(tmp_path, auc_table([0.81, 0.9, 0.65])).read_text())
    assert "Refused 1 of 3 checks failed. auc is 0.65 for region=south, but must be at least 0.7." in words
    assert "auc 0.8100 0.7900 to 0.8300 +0.0100 vs baseline" in words
    assert "models/2 abc Baseline models/1 def" in words


@pytest.mark.parametrize(("bound", "title"), [(0.5, "Blessed 3 checks passed"), (None, "Not gated")])
def test_other_verdicts(tmp_path, bound, title):
    assert title in words_of(report(tmp_path, auc_table([0.8, 0.9, 0.6]), at_least(bound)).read_text())


def test_a_model_refused_before_any_metric_has_a_report(tmp_path):
    names = write_report(str(tmp_path), SliceTable.concatenate([]), [], Verdict.refusal("NaN."), Comparisons(), FACTS)
    assert sorted(names) == sorted(path.name for path in tmp_path.iterdir())
    assert "Refused NaN." in words_of((tmp_path / "report.html").read_text())


@pytest.mark.parametrize(
    ("discovered", "said"), [(None, []), ([], ["found no slice"]), ([discovery("west")], ["a weak spot: region=west"])]
)
def test_no_search_is_not_taken_for_a_search_that_found_nothing(tmp_path, discovered, said):
    words = words_of(report(tmp_path, auc_table([0.8] * 3), discovered=discovered).read_text())
    assert re.findall("found no slice|a weak spot: region=west", words) == said


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([0.68, 0.09, 1, 0, 3e-7, np.nan], ["0.6800", "0.0900", "1.0000", "0.0000", "3e-07", "undefined"]),
        ([12345, 0, 7], ["12,345", "0", "7"]),
        ([123.456, 0.5, 2000], ["123.5", "0.5", "2,000.0"]),
        ([1.5e-9, 2e-9], ["1.500e-09", "2.000e-09"]),
    ],
)
def test_a_metrics_values_line_up_and_none_is_rounded_to_nothing(values, texts):
    assert [number(value, decimals_for(np.array(values))) for value in values] == texts


def test_a_hidden_slice_gives_nothing_away(tmp_path):
    table = auc_table([0.8, 0.9, 0.123], hidden=[False, False, True], rows=[1000, 993, 7])
    slices = data_of(report(tmp_path, table).read_text())["slices"]
    hidden = slices["names"].index("region=south")
    assert slices["rows"][hidden] == -1
    assert sorted(slices["curves"]) == [str(i) for i in range(3) if i != hidden]
    for series in slices["metrics"][0]["series"]:
        for name in "value", "lower", "upper":
            assert np.flatnonzero(np.isnan(unpack(series[name]))).tolist() == [hidden]


@pytest.mark.parametrize("failing", [500, 90_000])
def test_100_000_slices_stay_under_10_mb_and_failures_are_kept_first(tmp_path, failing):
    names = [f"<{i}>{'é' * 20}" for i in range(100_000)]
    values, rows = np.full(100_001, 0.9), np.full(100_001, 1000)
    values[-failing:], rows[-failing:] = np.linspace(0.69, 0.1, failing), 5  # last, and too small to be notable
    page = report(tmp_path, auc_table(values, region_keys(names), rows=rows))
    assert page.stat().st_size < 10_000_000
    slices, words = data_of(page.read_text())["slices"], words_of(page.read_text())
    kept = min(failing, len(slices["names"]) - 1)
    assert slices["names"][: kept + 1] == ["Overall", *(f"region={name}" for name in names[: -kept - 1 : -1])]
    assert f"has {len(slices['names']):,} of the 100,001 slices" in words
    assert ("every one that failed" if kept == failing else f"worst {kept:,} of the 90,000 that failed") in words


def test_many_metrics_and_long_names_are_bounded_too(tmp_path):
    keys = region_keys(["<" * 5000 + str(i) for i in range(600)])
    scalars = {replace(AUC, class_id=i): np.full(601, 0.6 if i == 299 else 0.9) for i in range(300)}
    page = report(tmp_path, table_of(scalars, keys), facts=replace(FACTS, models={"": FACTS.models["candidate"]}))
    assert page.stat().st_size < 10_000_000
    assert data_of(page.read_text())["slices"]["metrics"][0]["name"] == "auc[class_id=299]"
    assert "200 of the 300 metrics" in words_of(page.read_text())


def test_numbers_and_buckets_are_listed_in_their_own_order(tmp_path):
    values = [("a", 10), ("a", -2), ("a", 9), ("b", b"[10, inf)"), ("b", b"[-inf, 2.5)"), ("b", b"[2.5, 10)")]
    table = auc_table([0.8] * 7, [OVERALL, *(encode_key([value]) for value in values)])
    slices = data_of(report(tmp_path, table, at_least(None)).read_text())["slices"]
    listed = [slices["names"][i] for i in slices["natural"]]
    assert listed == ["Overall", "a=-2", "a=9", "a=10", "b=[-inf, 2.5)", "b=[2.5, 10)", "b=[10, inf)"]


def test_large_plots_are_reduced_without_losing_weight(tmp_path):
    rng = np.random.default_rng(0)
    matrix = rng.integers(1, 9, (50, 50))
    (view,) = data_of(report(tmp_path, auc_table([0.8] * 3), plot=class_confusion(matrix)).read_text())["slices"][
        "curves"
    ]["0"]
    kept, reduced = view["classes"][:-1], unpack(view["weights"]).reshape(21, 21)
    assert np.array_equal(reduced[:20, :20], matrix[np.ix_(kept, kept)])
    assert reduced.sum() == matrix.sum()

    edges, weights = np.array([-np.inf, *range(1001), np.inf]), np.zeros((3, 1002))
    weights[:, 300:700], weights[:, -1] = 1, 5
    page = report(tmp_path, auc_table([0.8] * 3), plot=CalibrationHistogram(edges, weights, weights, weights))
    (view,) = data_of(page.read_text())["slices"]["curves"]["0"]
    assert unpack(view["weights"]).tolist() == [0, *[8] * 50, 5]
    assert unpack(view["edges"]).tolist() == [-np.inf, *range(299, 700, 8), np.inf]


def test_the_summary_suits_a_pull_request(tmp_path):
    report(tmp_path, auc_table([0.81, *[0.5] * 12], region_keys("abcdefghijkl")), discovered=[discovery("west")])
    lines = (tmp_path / "summary.md").read_text().splitlines()
    assert lines[:3] == ["## ❌ Model refused", "", "12 of 13 checks failed."]
    assert "- and 2 more" in lines
    assert "| auc | 0.8100 (0.7900 to 0.8300) | 0.8000 (0.7800 to 0.8200) | +0.0100 (-0.0100 to +0.0300) |" in lines
    assert "- region=west (1,200 rows): loss 0.9000, against 0.4000 elsewhere" in lines


@pytest.mark.parametrize("name", [*HOSTILE, "_a_ ~~b~~ &amp; \\* ![c](d)", "@team #12 https://a.example www.a.example"])
def test_users_text_stays_text_in_markdown(tmp_path, name):
    table = table_of({MetricKey(name): [0.8, 0.1]}, region_keys([name]))
    report(tmp_path, table, facts=replace(FACTS, data=name + "\n# b", models={}), discovered=[discovery(name)])
    summary = (tmp_path / "summary.md").read_text()
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(summary)
    inline = [token for block in blocks for token in block.children or ()]
    texts = [token.content.replace("\N{WORD JOINER}", "") for token in inline if token.type == "text"]
    assert sum(name in text for text in texts) == 4  # the failure, the metric, the discovery and the data
    assert not re.search(r"@\w|#\d|://|www\.", summary)


def test_runs_are_matched_by_slice_and_metric(tmp_path):
    report(tmp_path / "a" / "eval", auc_table([0.7, 0.71, 0.72], region_keys(["north", "gone"])))
    report(tmp_path / "b" / "eval", auc_table([0.8, 0.6, 0.82], region_keys(["new", "north"])))
    assert main(["report", tmp_path / "a" / "eval", tmp_path / "b" / "eval", "--output", tmp_path / "runs.html"]) == 0
    runs = data_of((tmp_path / "runs.html").read_text())["runs"]
    assert [(run["name"], run["status"]) for run in runs["runs"]] == [("a", "blessed"), ("b", "refused")]
    values = dict(zip(runs["names"], unpack(runs["metrics"][0]["value"]).reshape(2, -1).T, strict=True))
    expected = {"Overall": [0.7, 0.8], "region=north": [0.71, 0.82], "region=new": [np.nan, 0.6]}
    np.testing.assert_equal(values, {**expected, "region=gone": [0.72, np.nan]})


def test_one_evaluation_renders_as_it_was_written(tmp_path):
    page = report(tmp_path, auc_table([0.8, 0.9, 0.6]), discovered=[discovery("west")])
    assert render_report([tmp_path]) == page.read_text()


def test_a_failed_validation_outranks_a_blessed_evaluation(tmp_path):
    report(tmp_path / "eval", auc_table([0.8] * 3))
    failed = validation(tmp_path / "failed", "It keeps state.")
    for evaluations in [tmp_path / "eval"], []:
        words = words_of(render_report(evaluations, failed))
        assert "Refused Validation failed. One error." in words
        assert "error stateful node/a It keeps state. Freeze it. Size 1.00 MiB Load time 0.25 s Latency" in words
    other = validation(tmp_path / "other", "", blessed=True, model="xyz")
    assert "of another model" in words_of(render_report([tmp_path / "eval"], other))


@pytest.mark.parametrize(
    ("source", "output", "message"),
    [
        ("absent", "out.html", "absent does not exist"),
        ("checked", "out.html", "give an Evaluation"),
        ("damaged", "out.html", "report_data.json is missing or damaged"),
        ("eval", "data.csv", "not the name of an HTML file"),
        ("eval", "eval/report.html", "would change the finished artifact"),
    ],
)
def test_the_command_names_mistakes(tmp_path, capsys, source, output, message):
    for name in "eval", "damaged":
        report(tmp_path / name, auc_table([0.8] * 3))
    (tmp_path / "damaged" / "report_data.json").write_text('{"format"')
    validation(tmp_path / "checked", "")
    assert main(["report", tmp_path / source, "--output", tmp_path / output]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out.html").exists()


def test_rendering_imports_nothing_heavy(tmp_path):
    report(tmp_path, auc_table([0.8] * 3))
    script = (
        "import sys; from graphgate.core.results.report import render_report; render_report(sys.argv[1:]);"
        "print({'bokeh', 'pandas', 'scipy', 'tensorflow', 'apache_beam'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "set()\n"
