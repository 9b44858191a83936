// One slice's curves and confusion matrix. Each view function returns its nodes and the figures to draw in them.
"use strict";

const MOST_BARS = 25;

function readHistogram(view) {
  const [edges, weights, labels, predictions] = ["edges", "weights", "labels", "predictions"].map((name) =>
    unpack(view[name]),
  );
  return { edges, weights, labels, predictions };
}

// The confusion matrix at each edge, where the buckets above the edge are the positive decisions.
function confusionAtEdges({ weights, labels }) {
  const tailSums = (values) => {
    const sums = Array(values.length + 1).fill(0);
    for (let i = values.length - 1; i >= 0; i--) sums[i] = sums[i + 1] + values[i];
    return sums;
  };
  const positives = tailSums(labels);
  const negatives = tailSums(weights.map((weight, i) => Math.max(weight - labels[i], 0)));
  return positives.map((tp, i) => {
    const [fp, fn, tn] = [negatives[i], positives[0] - tp, negatives[0] - negatives[i]];
    const [precision, recall, fpr] = [tp / (tp + fp), tp / positives[0], fp / negatives[0]];
    return { tp, fp, fn, tn, precision, recall, fpr, accuracy: (tp + tn) / (positives[0] + negatives[0]) };
  });
}

// Mean prediction and mean label, in about `count` groups of equal weight.
function calibrationPoints({ weights, labels, predictions }, count) {
  const points = { x: [], y: [] };
  const total = sum(weights);
  let [weight, label, prediction, seen] = [0, 0, 0, 0];
  weights.forEach((own, i) => {
    [weight, label, prediction, seen] = [weight + own, label + labels[i], prediction + predictions[i], seen + own];
    // A small remainder joins the last group, as it would be mostly noise on its own.
    if (weight > 0 && ((weight >= total / count && total - seen >= total / count / 10) || seen >= total)) {
      points.x.push(prediction / weight);
      points.y.push(label / weight);
      [weight, label, prediction] = [0, 0, 0];
    }
  });
  return points;
}

function panels(titledPlots) {
  const figures = titledPlots.map(([, , plot]) => [plot, element("div", { className: "chart" })]);
  const nodes = titledPlots.map(([title, key], i) =>
    element("div", { className: "panel" }, element("h3", {}, title), element("div", { className: "legend" }, legend(key)), figures[i][1]),
  );
  return [element("div", { className: "panels" }, nodes), figures];
}

// The baseline comes first, so that it is drawn underneath.
function withColours(own, baseline) {
  const models = [[readHistogram(own), COLOURS.candidate]];
  if (!baseline) return [models, [["This model", COLOURS.candidate]]];
  const key = [["Candidate", COLOURS.candidate], ["Baseline", COLOURS.baseline]];
  return [[[readHistogram(baseline), COLOURS.baseline], ...models], key];
}

function guide(plot, gradient) {
  plot.add_layout(new Bokeh.Slope({ gradient, y_intercept: 0, line_color: COLOURS.baseline, line_dash: [3, 4] }));
}

function pointsPlot(models, labels, gradient, transform = (points) => points) {
  const plot = figure(labels);
  if (gradient !== null) guide(plot, gradient);
  for (const [histogram, color] of models) {
    const source = dataSource(transform(calibrationPoints(histogram, 12)));
    plot.line(field("x"), field("y"), { source, color, line_width: 2 });
    const dots = plot.scatter(field("x"), field("y"), { source, color, size: 6 });
    addTooltips(plot, [dots], [[labels.xLabel, "@x"], [labels.yLabel, "@y"]]);
  }
  return plot;
}

// Heights are densities, as buckets differ in width. An unbounded bucket is added to its neighbour if `fold`.
function addBars(plot, { edges, weights }, heights, color, fold) {
  const inner = (values) => values.slice(1, -1).map((own, i, all) => own + fold * ((i ? 0 : values[0]) + (i < all.length - 1 ? 0 : values.at(-1))));
  const [own, used, ends, total] = [inner(heights), inner(weights), edges.slice(1, -1), sum(heights)];
  const [first, last] = [used.findIndex((weight) => weight > 0), used.findLastIndex((weight) => weight > 0)];
  const narrowest = (0.999 * (ends[last + 1] - ends[first])) / MOST_BARS;
  const bars = { left: [], right: [], top: [] };
  for (let start = first, stop = first + 1; first >= 0 && start <= last; stop++) {
    if (stop > last || Math.min(ends[stop] - ends[start], ends[last + 1] - ends[stop]) >= narrowest) {
      bars.left.push(ends[start]);
      bars.right.push(ends[stop]);
      bars.top.push(sum(own.slice(start, stop)) / total / (ends[stop] - ends[start]));
      start = stop;
    }
  }
  const source = dataSource(bars);
  plot.quad({ left: field("left"), right: field("right"), top: field("top"), bottom: 0, source, fill_color: color, fill_alpha: 0.55, line_color: null });
}

function matrixTable(columnNames, rowNames, matrix, extraCells = () => []) {
  const total = sum(matrix.flat());
  const decimals = matrix.flat().every(Number.isInteger) ? 0 : Math.max(3 - Math.floor(Math.log10(total)), 0);
  const rows = matrix.map((row, i) => {
    const cells = row.map((weight) => {
      const share = weight / sum(row);
      const style = `background: rgb(37 99 201 / ${0.04 + 0.9 * (share || 0)}); color: ${share > 0.6 ? "#fff" : "inherit"}`;
      return element("td", { style }, format(weight, decimals), weight > 0 && element("small", {}, percent(share)));
    });
    return element("tr", {}, element("th", { scope: "row" }, rowNames[i]), cells, extraCells(i));
  });
  const head = element("tr", {}, element("th"), columnNames.map((name) => element("th", { scope: "col" }, name)));
  return element("table", { className: "matrix" }, element("thead", {}, head), element("tbody", {}, rows));
}

let chosenThreshold = 0.5; // kept from slice to slice

function binaryView(own, baseline) {
  const [models, key] = withColours(own, baseline);
  const [histogram] = models.at(-1);
  const unit = () => new Bokeh.Range1d({ start: -0.02, end: 1.02 });
  const roc = figure({ xLabel: "False positive rate", yLabel: "True positive rate", x_range: unit(), y_range: unit() });
  const pr = figure({ xLabel: "Recall", yLabel: "Precision", x_range: unit(), y_range: unit() });
  guide(roc, 1);
  const operating = []; // figures cannot share a source
  for (const [plot, x, y] of [[roc, "fpr", "recall"], [pr, "recall", "precision"]]) {
    for (const [each, color] of models) {
      const points = confusionAtEdges(each);
      plot.line(points.map((point) => point[x]), points.map((point) => point[y]), { color, line_width: 2 });
    }
    operating.push(dataSource({ [x]: [], [y]: [] }));
    plot.scatter(field(x), field(y), { source: operating.at(-1), size: 10, fill_color: COLOURS.ink, line_color: "white" });
  }

  const scores = figure({ xLabel: "Score", yLabel: "Density" });
  addBars(scores, histogram, histogram.weights.map((weight, i) => weight - histogram.labels[i]), COLOURS.bound, true);
  addBars(scores, histogram, histogram.labels, COLOURS.good, true);
  const cut = new Bokeh.Span({ dimension: "height", line_color: COLOURS.ink, line_width: 1.5 });
  scores.add_layout(cut);

  const { edges } = histogram;
  const areChances = edges[1] >= -1e-6 && edges.at(-2) <= 1 + 1e-6;
  const confusion = confusionAtEdges(histogram);
  const distances = edges.map((edge) => Math.abs(edge - chosenThreshold));
  const slider = element("input", { id: "threshold", type: "range", min: 1, max: edges.length - 2, step: 1 });
  slider.value = distances.indexOf(Math.min(...distances));
  const [shown, rates, matrix] = [element("output"), element("div", { className: "rates" }), element("div", { id: "confusion" })];
  const update = () => {
    const at = confusion[slider.value];
    cut.location = chosenThreshold = edges[slider.value];
    shown.textContent = slider.ariaValueText = String(Number(chosenThreshold.toPrecision(6)));
    for (const source of operating) source.data = { fpr: [at.fpr], recall: [at.recall], precision: [at.precision] };
    const named = { Precision: at.precision, Recall: at.recall, "False positive rate": at.fpr, Accuracy: at.accuracy };
    rates.replaceChildren(
      ...Object.entries(named).map(([name, rate]) => element("div", {}, element("small", {}, name), element("b", {}, percent(rate)))),
    );
    matrix.replaceChildren(
      matrixTable(["Predicted negative", "Predicted positive"], ["Actually negative", "Actually positive"], [[at.tn, at.fp], [at.fn, at.tp]]),
    );
  };
  slider.addEventListener("input", update);
  update();

  const control = element("div", {}, element("label", { htmlFor: "threshold" }, "Positive when the score is above ", shown), slider, rates);
  const [grid, figures] = panels([
    ["ROC", key, roc],
    ["Precision and recall", key, pr],
    ["Calibration", key, pointsPlot(models, { xLabel: "Mean score", yLabel: "Share positive" }, areChances ? 1 : null)],
    ["Scores", [["Negatives", COLOURS.bound], ["Positives", COLOURS.good]], scores],
  ]);
  return [[element("div", { className: "decision" }, control, matrix), grid], figures];
}

function regressionView(own, baseline) {
  const [models, key] = withColours(own, baseline);
  const spread = figure({ xLabel: "Prediction", yLabel: "Density" });
  for (const [histogram, color] of models) addBars(spread, histogram, histogram.weights, color, false);
  const errors = ({ x, y }) => ({ x, y: x.map((prediction, i) => prediction - y[i]) });
  const [grid, figures] = panels([
    ["Label against prediction", key, pointsPlot(models, { xLabel: "Mean prediction", yLabel: "Mean label" }, 1)],
    ["Bias", key, pointsPlot(models, { xLabel: "Mean prediction", yLabel: "Prediction minus label" }, 0, errors)],
    ["Predictions", key, spread],
  ]);
  const [{ weights }] = models.at(-1);
  const outside = (weights[0] + weights.at(-1)) / sum(weights);
  const note = `${percent(outside)} of the predictions are outside this range, and have no bar.`;
  return [outside >= 0.0005 ? [grid, element("p", { className: "note" }, note)] : [grid], figures];
}

function classesView(own) {
  const special = { "-1": "No class", "-2": "Other classes" };
  const names = own.classes.map((id) => special[id] ?? REPORT.slices.classNames[id] ?? `Class ${id}`);
  const flat = unpack(own.weights);
  const matrix = names.map((_, i) => flat.slice(i * names.length, (i + 1) * names.length));
  const rates = (i) =>
    [sum(matrix.map((row) => row[i])), sum(matrix[i])].map((total) =>
      element("td", {}, own.classes[i] < 0 ? "" : element("b", {}, percent(matrix[i][i] / total))),
    );
  const table = matrixTable([...names, "Precision", "Recall"], names, matrix, rates);
  const key = element("div", { className: "legend" }, "A row for each actual class, and a column for each predicted one.");
  return [[element("h3", {}, "Confusion matrix"), key, element("div", { className: "scroll", id: "confusion" }, table)], []];
}

const VIEWS = { binary: binaryView, regression: regressionView, classes: classesView };
