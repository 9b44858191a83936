// One metric of one slice, across runs.
"use strict";

function showRuns({ runs, names, metrics }, stage) {
  const [metric, slice] = [metrics[byId("run-metric").value], Number(byId("run-slice").value)];
  const [value, lower, upper] = ["value", "lower", "upper"].map((name) =>
    unpack(metric[name]).filter((_, position) => position % names.length === slice),
  );
  byId("run-heading").textContent = metric.name;
  [...byId("run-table").tBodies[0].rows].forEach((row, run) => {
    const text = Number.isNaN(value[run]) ? "no value" : format(value[run], metric.decimals);
    row.lastElementChild.replaceChildren(text, element("small", {}, intervalText(lower[run], upper[run], metric.decimals)));
  });

  const tones = { blessed: COLOURS.good, refused: COLOURS.bad, ungated: COLOURS.candidate };
  const source = dataSource({
    run: runs.map((_, run) => run + 1),
    name: runs.map((run) => run.name),
    colour: runs.map((run) => tones[run.status]),
    text: value.map((own) => format(own, metric.decimals)),
    value: value.map(finite),
    lower: lower.map(finite),
    upper: upper.map(finite),
  });
  const [x, color] = [field("run"), field("colour")];
  const plot = figure({ xLabel: "Run", x_range: new Bokeh.Range1d({ start: 0.6, end: runs.length + 0.4 }) });
  plot.xaxis.ticker = new Bokeh.BasicTicker({ min_interval: 1 });
  plot.xgrid.visible = false;
  plot.line(x, field("value"), { source, color: COLOURS.baseline, line_width: 1.5 });
  plot.segment(x, field("lower"), x, field("upper"), { source, color, line_width: 3, line_alpha: 0.4 });
  addTooltips(plot, [plot.scatter(x, field("value"), { source, color, size: 10 })], [["Run", "@name"], ["Value", "@text"]]);
  stage.show([[plot, byId("run-chart")]]);
}

if (REPORT.runs?.metrics.length && REPORT.runs.names.length) {
  const stage = new Stage();
  fillSelect(byId("run-metric"), REPORT.runs.metrics.map((metric) => metric.name));
  fillSelect(byId("run-slice"), REPORT.runs.names);
  for (const id of ["run-metric", "run-slice"]) byId(id).addEventListener("input", () => showRuns(REPORT.runs, stage));
  showRuns(REPORT.runs, stage);
}
