"""The report in headless Chromium. Every test also checks that the page logs no problem and makes no request."""

import html
import shutil
from dataclasses import replace

import numpy as np
import pytest
from reporting import (
    FACTS,
    HOSTILE,
    auc_table,
    class_confusion,
    discovery,
    histogram,
    region_keys,
    report,
    validation,
)

from graphgate.core.results.report import render_report
from graphgate.core.results.report.encoding import number

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
expect = playwright.expect

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
NAMES = "#slice-table td.name button"


@pytest.fixture(scope="module")
def browser():
    executable = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if executable is None:
        pytest.skip("there is no chromium on PATH")
    expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=executable, args=QUIET)


@pytest.fixture
def visit(browser):
    page = browser.new_page(offline=True)
    problems, opened = [], []
    page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", lambda request: request.url in opened or problems.append(request.url))

    def visit(path, width=1280):
        opened.append(path.as_uri())
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        return page

    yield visit
    page.wait_for_timeout(300)  # for the last figures to be drawn
    page.close()
    assert problems == []


def twenty_regions(folder):
    """Region i has an AUC of 0.68 + i / 100, so that the first two fail."""
    values = [0.8, *(np.arange(68, 88) / 100)]
    return report(
        folder, auc_table(values, region_keys([f"r{i:02}" for i in range(20)]), rows=np.arange(1021, 1000, -1))
    )


def expect_charted(page, container, column, values):
    """Waits until the one figure in the container plots these values."""
    page.wait_for_function(
        """([container, column, values]) => {
            const views = Bokeh.index.roots.filter((view) => view.frame && view.el.parentElement?.id === container);
            const data = views.length === 1 && views[0].model.renderers.at(-1).data_source.data[column];
            return data && data.length === values.length && values.every((v, i) => Math.abs(v - data[i]) < 1e-9);
        }""",
        arg=[container, column, values],
    )


def test_the_table_sorts_filters_and_pages_and_the_chart_follows(visit, tmp_path):
    page = visit(twenty_regions(tmp_path))
    expect(page.locator("h1")).to_contain_text("Refused")
    expect(page.locator("#slice-table tbody tr").nth(1).locator("td")).to_have_text(
        ["region=r00failed", "1,020", "0.68000.6600 to 0.7000", "-0.1200-0.1400 to -0.1000"]
    )
    page.click("#next")
    expect(page.locator("#page-status")).to_have_text("16 to 21 of 21")
    expect(page.locator("#next")).to_be_disabled()

    page.select_option("#page-size", "50")
    expect(page.locator(NAMES)).to_have_count(21)

    page.click("#sort-value-0")
    expect(page.locator(NAMES).first).to_have_text("region=r00")
    page.click("#sort-value-0")
    expect(page.locator(NAMES).first).to_have_text("region=r19")

    page.check("#only-failed")
    expect(page.locator(NAMES)).to_have_text(["region=r01", "region=r00"])
    expect_charted(page, "slice-chart", "value", [0.69, 0.68])
    expect_charted(page, "slice-chart", "floor", [0.7, 0.7])
    page.select_option("#quantity", "change")
    expect_charted(page, "slice-chart", "value", [-0.11, -0.12])
    page.uncheck("#only-failed")

    page.fill("#filter", "R07")
    expect(page.locator(NAMES)).to_have_text(["region=r07"])
    page.select_option("#group", label="Overall")
    expect(page.locator("#page-status")).to_have_text("No slice matches")

    page.click("#columns summary")
    page.uncheck("#columns input")
    expect(page.locator("#slice-table th")).to_have_text(["Slice", "Rows"])


def test_the_slider_moves_the_confusion_matrix_of_the_chosen_slice(visit, tmp_path):
    page = visit(twenty_regions(tmp_path))
    cells = page.locator("#confusion td")
    expect(cells).to_have_text(["37575.0%", "12525.0%", "12525.0%", "37575.0%"])
    page.locator("#threshold").press("ArrowRight")
    expect(page.locator("output")).to_have_text("0.6")
    expect(cells).to_have_text(["42084.0%", "8016.0%", "18036.0%", "32064.0%"])
    expect(page.locator(".rates b")).to_have_text(["80.0%", "64.0%", "16.0%", "74.0%"])

    page.locator(NAMES).nth(1).click()
    expect(page.locator("#detail-name")).to_have_text("region=r00")
    expect(page.locator("#detail-failures")).to_contain_text("must be at least 0.7")
    expect(cells).to_have_text(["84084.0%", "16016.0%", "36036.0%", "64064.0%"])
    expect(page.locator("#views .bk-Figure")).to_have_count(4)
    areas = page.evaluate("""() => Bokeh.documents.at(-1).roots()[0].renderers.map(({data_source: {data}}) =>
        sum(data.top.map((top, i) => top * (data.right[i] - data.left[i]))))""")
    assert areas == pytest.approx([1, 1])  # of the two score distributions
    assert page.evaluate("Bokeh.documents.length") == 5  # the earlier figures were let go


def test_multi_class_and_regression_have_their_own_views(visit, tmp_path):
    table = auc_table([0.8] * 3)
    page = visit(report(tmp_path / "a", table, plot=class_confusion([[6, 2], [0, 4]]), class_names=["cat", "<i>dog"]))
    expect(page.locator("#confusion tbody th")).to_have_text(["cat", "<i>dog"])
    expect(page.locator("#confusion td b")).to_have_text(["100.0%", "75.0%", "66.7%", "100.0%"])

    page = visit(report(tmp_path / "b", table, plot=histogram(3)))
    expect(page.locator("#views h3")).to_have_text(["Label against prediction", "Bias", "Predictions"])
    expect(page.locator("#views .bk-Figure")).to_have_count(3)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_undefined_infinite_and_hidden_values_are_told_apart(visit, tmp_path):
    table = auc_table([0.8, np.nan, np.inf, 0.9], region_keys("abc"), hidden=[False, False, False, True])
    page = visit(report(tmp_path, table))
    expect(page.locator("#slice-table tbody tr")).to_contain_text(["0.8000", "undefined", "Infinity", "min_slice_size"])
    page.locator(NAMES).last.click()
    expect(page.locator("#views")).to_be_empty()


def test_the_script_writes_numbers_as_python_does(visit, tmp_path):
    page = visit(twenty_regions(tmp_path))
    cases = [(0.76535, 4, False), (0.03125, 4, False), (-1e-17, 4, True), (0.0, 4, True), (1234567.5, 0, True)]
    assert page.evaluate("(cases) => cases.map((each) => format(...each))", cases) == [number(*each) for each in cases]


def test_users_text_stays_text(visit, tmp_path):
    table = auc_table([0.8, *[0.5] * len(HOSTILE)], region_keys(HOSTILE))
    facts = replace(FACTS, data=HOSTILE[0], notes=tuple(HOSTILE))
    for run in "a", HOSTILE[1]:
        report(tmp_path / run, table, facts=facts, discovered=list(map(discovery, HOSTILE)))
    combined = tmp_path / "all.html"
    combined.write_text(render_report([tmp_path / "a", tmp_path / HOSTILE[1]], validation(tmp_path / "v", HOSTILE[1])))
    page = visit(combined)

    assert set(page.locator(NAMES).all_inner_texts()) == {"Overall", *(f"region={name}" for name in HOSTILE)}
    for name in HOSTILE:
        page.fill("#filter", name)
        page.locator(NAMES).last.click()
        for section in "#verdict", "#detail", "#discovered", "#facts":
            expect(page.locator(section)).to_contain_text(name)

    page.fill("#filter", "onerror")
    expect_charted(page, "slice-chart", "value", [0.5])
    page.locator("#slice-chart").scroll_into_view_if_needed()
    dot = page.evaluate("""() => {
        const view = Bokeh.index.roots.find((view) => view.frame && view.el.parentElement?.id === "slice-chart");
        return {x: view.frame.x_scale.compute(0.5), y: view.frame.bbox.vcenter};
    }""")
    page.locator("#slice-chart").hover(position=dot)
    expect(page.locator(".bk-tooltip-row-value").first).to_have_text(f"region={HOSTILE[1]}")
    assert page.evaluate("window.injected") is None
    assert page.locator("img").count() == 0


def test_runs_are_compared(visit, tmp_path):
    for run, values in {"a": [0.8, 0.75, 0.6], "b": [0.85, 0.77, 0.9]}.items():
        report(tmp_path / run, auc_table(values))
    (tmp_path / "runs.html").write_text(render_report([tmp_path / "a", tmp_path / "b"]))
    page = visit(tmp_path / "runs.html")
    expect_charted(page, "run-chart", "value", [0.8, 0.85])
    page.select_option("#run-slice", label="region=south")
    expect_charted(page, "run-chart", "value", [0.6, 0.9])
    expect(page.locator("#run-table td:last-child")).to_contain_text(["0.6000", "0.9000"])


def test_it_works_in_a_notebooks_sandboxed_frame(visit, tmp_path):
    source = html.escape(twenty_regions(tmp_path / "eval").read_text())
    frame = f'<iframe sandbox="allow-scripts" width="1000" height="800" srcdoc="{source}"></iframe>'
    (tmp_path / "notebook.html").write_text(f'<meta charset="utf-8">{frame}')
    inside = visit(tmp_path / "notebook.html").frame_locator("iframe")
    inside.locator("#filter").fill("r07")
    expect(inside.locator(NAMES)).to_have_text(["region=r07"])
    expect(inside.locator(".bk-Figure")).to_have_count(5)


def test_a_phone_does_not_scroll_sideways(visit, tmp_path):
    page = visit(
        report(tmp_path, auc_table([0.8, 0.5], region_keys(["x" * 400])), discovered=[discovery("y" * 200)]), 360
    )
    expect(page.locator(".bk-Figure")).to_have_count(5)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_large_report_says_what_it_left_out(visit, tmp_path):
    values = np.append(0.8, np.linspace(0.699, 0.99, 100_000))
    page = visit(report(tmp_path, auc_table(values, region_keys(map(str, range(100_000))))))
    expect(page.locator("#left-out")).to_contain_text("of the 100,001 slices")
    page.check("#only-failed")
    expect(page.locator("#page-status")).to_have_text(f"1 to 15 of {(values < 0.7).sum()}")
    page.fill("#filter", "=300")
    page.locator(NAMES).first.click()
    expect(page.locator("#detail-note")).to_contain_text("not for this one")
