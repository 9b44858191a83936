// The table of slices, the chart of the rows that it shows, and the choice of a slice to look at closely.
"use strict";

const MOST_FIRST_COLUMNS = 8; // metrics

// One metric of one model, or its change from the baseline, on every slice.
class Series {
  #packed;
  #arrays = {};

  constructor(packed, decimals) {
    this.#packed = packed;
    this.decimals = decimals;
    this.isDiff = packed.isDiff;
  }

  get(name, slice) {
    return name in this.#packed ? (this.#arrays[name] ??= unpack(this.#packed[name]))[slice] : NaN;
  }

  text(slice) {
    return format(this.get("value", slice), this.decimals, this.isDiff);
  }

  interval(slice) {
    return intervalText(this.get("lower", slice), this.get("upper", slice), this.decimals, this.isDiff);
  }
}

class SliceBrowser {
  constructor(data) {
    this.data = data;
    this.failed = new Set(data.failed);
    this.series = data.metrics.map((metric) => metric.series.map((own) => [own, new Series(own, metric.decimals)]));
    this.columns = new Set([...data.metrics.keys()].slice(0, MOST_FIRST_COLUMNS));
    this.place = [];
    data.natural.forEach((slice, place) => (this.place[slice] = place));
    this.sort = null; // {id, value(slice), sign}; with none, overall, then the failures, then by name
    this.page = 0;
    this.chosen = 0;
    [this.chartStage, this.detailStage] = [new Stage(), new Stage()];
    this.connect();
    this.fitColumns();
    this.showList();
    this.showDetail();
  }

  get model() {
    return this.data.candidates[byId("model").value];
  }

  find(metric, model, isDiff) {
    return this.series[metric]?.find(([own]) => own.model === model && own.isDiff === isDiff)?.[1];
  }

  connect() {
    const { data } = this;
    fillSelect(byId("model"), data.candidates);
    fillSelect(byId("metric"), data.metrics.map((metric) => metric.name));
    fillSelect(byId("group"), ["Any feature", ...data.groups]);
    // Start on what failed.
    const failedOn = (isDiff) => data.failed.some((slice) => this.find(0, this.model, isDiff)?.get("failed", slice) === 1);
    if (failedOn(true) && !failedOn(false)) byId("quantity").value = "change";

    const on = (id, event, change) =>
      byId(id).addEventListener(event, () => {
        change();
        this.showList();
      });
    for (const id of ["group", "filter", "only-failed", "page-size"]) on(id, "input", () => (this.page = 0));
    on("previous", "click", () => this.page--);
    on("next", "click", () => this.page++);
    on("metric", "input", () => this.columns.add(Number(byId("metric").value)));
    on("quantity", "input", () => {});
    on("model", "input", () => {
      this.sort = null;
      this.showDetail();
    });
    byId("output").addEventListener("input", () => this.showDetail());

    this.boxes = data.metrics.map((_, metric) => {
      const onchange = ({ target }) => {
        this.columns[target.checked ? "add" : "delete"](metric);
        this.showList();
      };
      return element("input", { type: "checkbox", onchange });
    });
    const labels = this.boxes.map((box, metric) => element("label", {}, box, " ", data.metrics[metric].name));
    byId("columns").lastElementChild.append(...labels);
  }

  // Starts with as many metrics as need no scrolling.
  fitColumns() {
    const [frame, slices] = [byId("slice-table").parentElement, this.matching().slice(0, byId("page-size").value)];
    for (this.showTable(slices); this.columns.size > 1 && frame.scrollWidth > frame.clientWidth; this.showTable(slices)) {
      this.columns.delete(this.columns.size - 1);
    }
  }

  matching() {
    const { data, sort } = this;
    const [group, onlyFailed] = [byId("group").value - 1, byId("only-failed").checked];
    const words = byId("filter").value.toLowerCase().split(/\s+/);
    const slices = data.natural.filter(
      (slice) =>
        (group < 0 || data.group[slice] === group) &&
        (!onlyFailed || this.failed.has(slice)) &&
        words.every((word) => data.names[slice].toLowerCase().includes(word)),
    );
    if (!sort) {
      // The data lists the failures worst first.
      const rank = (slice) => (data.names[slice] === "Overall" || this.failed.has(slice) ? slice : data.total);
      return slices.sort((a, b) => rank(a) - rank(b));
    }
    const known = slices.filter((slice) => !Number.isNaN(sort.value(slice)));
    known.sort((a, b) => sort.sign * (sort.value(a) - sort.value(b)));
    return known.concat(slices.filter((slice) => Number.isNaN(sort.value(slice))));
  }

  showList() {
    const all = this.matching();
    const size = Number(byId("page-size").value);
    const start = this.page * size;
    const slices = all.slice(start, start + size);
    const range = `${format(start + 1)} to ${format(start + slices.length)} of ${format(all.length)}`;
    byId("page-status").textContent = all.length ? range : "No slice matches";
    byId("previous").disabled = start === 0;
    byId("next").disabled = start + size >= all.length;
    this.boxes.forEach((box, metric) => (box.checked = this.columns.has(metric)));
    this.showTable(slices);
    this.showChart(slices);
  }

  heading(id, label, className, value) {
    const sign = this.sort?.id === id ? this.sort.sign : 0;
    const onclick = () => {
      [this.sort, this.page] = [{ id, value, sign: sign === 1 ? -1 : 1 }, 0];
      this.showList();
      byId(id).focus();
    };
    const ariaSort = { 1: "ascending", "-1": "descending" }[sign] ?? null;
    return element("th", { className, ariaSort, scope: "col" }, element("button", { id, type: "button", onclick }, wrappable(label)));
  }

  showTable(slices) {
    const { data } = this;
    const columns = [...this.columns]
      .sort((a, b) => a - b)
      .flatMap((metric) => [false, true].map((isDiff) => [metric, this.find(metric, this.model, isDiff)]))
      .filter(([, series]) => series);
    const headings = [
      this.heading("sort-name", "Slice", "", (slice) => this.place[slice]),
      this.heading("sort-rows", "Rows", "number", (slice) => (data.rows[slice] < 0 ? NaN : data.rows[slice])),
      ...columns.map(([metric, series]) => {
        const value = (slice) => series.get("value", slice);
        return series.isDiff
          ? this.heading(`sort-change-${metric}`, "vs baseline", "number metric", value)
          : this.heading(`sort-value-${metric}`, data.metrics[metric].name, "number metric", value);
      }),
    ];
    const table = byId("slice-table");
    table.tHead.replaceChildren(element("tr", {}, headings));
    table.tBodies[0].replaceChildren(...slices.map((slice) => this.row(slice, columns.map(([, series]) => series))));
  }

  row(slice, columns) {
    const { names, rows } = this.data;
    const badge = this.failed.has(slice) && element("span", { className: "pill failed" }, "failed");
    const name = element("td", { className: "name" }, element("button", { type: "button" }, names[slice]), badge);
    const cell = (series) => {
      const isClear = series.get("lower", slice) > 0 || series.get("upper", slice) < 0;
      const classes = ["number", series.isDiff && "change", isClear && "clear", series.get("failed", slice) === 1 && "failed"];
      const interval = element("small", { title: "95% interval" }, series.interval(slice));
      return element("td", { className: classes.filter(Boolean).join(" ") }, series.text(slice), interval);
    };
    const cells =
      rows[slice] < 0
        ? element("td", { className: "muted", colSpan: columns.length + 1 }, "Fewer rows than min_slice_size, so no values are shown")
        : [element("td", { className: "number" }, format(rows[slice])), ...columns.map(cell)];
    const onclick = ({ currentTarget }) => {
      document.querySelector("tr.chosen")?.classList.remove("chosen");
      currentTarget.classList.add("chosen");
      this.chosen = slice;
      this.showDetail();
      byId("detail").scrollIntoView({ behavior: "smooth", block: "nearest" });
    };
    return element("tr", { className: slice === this.chosen ? "chosen" : "", onclick }, name, cells);
  }

  showChart(slices) {
    const { data } = this;
    const [metric, isDiff] = [Number(byId("metric").value), byId("quantity").value === "change"];
    const own = this.find(metric, this.model, isDiff);
    if (!own || !slices.length) {
      byId("slice-legend").replaceChildren(slices.length ? "This metric has no such values." : "");
      byId("slice-chart").style.height = 0;
      return this.chartStage.show([]);
    }
    const baseline = !isDiff && this.find(metric, data.baseline, false);
    const column = (series, name) => slices.map((slice) => (series ? finite(series.get(name, slice)) : NaN));
    const longest = Math.max(16, Math.min(48, Math.floor(byId("slice-chart").clientWidth / 15)));
    const shorten = (name) => (name.length > longest ? `${name.slice(0, longest / 2 - 1)}…${name.slice(-longest / 2)}` : name);
    // An axis needs distinct labels, and shortened names may be equal.
    const labels = slices.map((slice, row) => shorten(data.names[slice]) + "\u200b".repeat(row));
    const columns = {
      ...Object.fromEntries(["value", "lower", "upper", "floor", "ceiling"].map((name) => [name, column(own, name)])),
      baseline: column(baseline, "value"),
      label: labels,
      name: slices.map((slice) => data.names[slice]),
      text: slices.map((slice) => own.text(slice)),
      rows: slices.map((slice) => format(data.rows[slice])),
      colour: column(own, "failed").map((failed) => (failed === 1 ? COLOURS.bad : COLOURS.candidate)),
    };
    const [source, y, color] = [dataSource(columns), field("label"), field("colour")];

    const plot = figure({ height: 36 + 21 * slices.length, y_range: new Bokeh.FactorRange({ factors: labels.toReversed() }) });
    plot.yaxis.major_label_text_font_size = "12px";
    plot.yaxis.major_label_text_color = COLOURS.ink;
    if (isDiff) plot.add_layout(new Bokeh.Span({ location: 0, dimension: "height", line_color: COLOURS.baseline }));
    for (const bound of ["floor", "ceiling"]) {
      plot.scatter(field(bound), y, { source, marker: "dash", angle: Math.PI / 2, size: 21, color: COLOURS.bound, line_width: 2 });
    }
    plot.segment(field("lower"), y, field("upper"), y, { source, color, line_width: 3, line_alpha: 0.4 });
    plot.scatter(field("baseline"), y, { source, size: 7, color: COLOURS.baseline });
    const dots = plot.scatter(field("value"), y, { source, size: 9, color });
    addTooltips(plot, [dots], [["Slice", "@name"], [isDiff ? "Change" : "Value", "@text"], ["Rows", "@rows"]]);
    this.chartStage.show([[plot, byId("slice-chart")]]);

    const has = (...names) => names.some((name) => columns[name].some(Number.isFinite));
    const subject = (isDiff ? "Change in " : "") + data.metrics[metric].name;
    const key = [
      [subject + (has("lower") ? ", with 95% interval" : ""), COLOURS.candidate],
      columns.colour.includes(COLOURS.bad) && ["Failed", COLOURS.bad],
      has("baseline") && ["Baseline", COLOURS.baseline],
      has("floor", "ceiling") && ["Threshold", COLOURS.bound, "tick"],
    ];
    byId("slice-legend").replaceChildren(...legend(key.filter(Boolean)));
  }

  showDetail() {
    const { data, chosen } = this;
    const all = data.curves[chosen] ?? [];
    const views = all.filter((view) => view.model === this.model);
    const select = byId("output");
    const wanted = select.selectedOptions[0]?.textContent;
    fillSelect(select, views.map((view) => view.output));
    select.value = Math.max(views.findIndex((view) => view.output === wanted), 0);
    byId("output-choice").hidden = views.length < 2;

    const own = views[select.selectedIndex];
    const baseline = all.find((view) => view.model === data.baseline && view.output === own?.output && view.kind === own.kind);
    const [nodes, figures] = own ? VIEWS[own.kind](own, baseline) : [[], []];
    const failures = REPORT.failures.filter((check) => check.slice === data.names[chosen]);
    byId("detail-name").textContent = data.names[chosen];
    byId("detail-note").textContent = this.detailNote(own);
    byId("detail-failures").replaceChildren(...failures.map((check) => element("li", {}, check.sentence)));
    byId("views").replaceChildren(...nodes);
    this.detailStage.show(figures);
  }

  detailNote(view) {
    const { rows, curves, total } = this.data;
    const withCurves = Object.keys(curves).length;
    if (rows[this.chosen] < 0) return "This slice has fewer rows than min_slice_size, so nothing is shown.";
    const size = `${format(rows[this.chosen])} rows.`;
    if (view) return total > 1 ? `${size} Choose a row of the table to see another slice.` : size;
    if (!withCurves || this.chosen in curves) {
      return `${size} There are no curves: they need labels, some weight, and a metric in the config that reads one score or class a row.`;
    }
    return `${size} To stay small, this page has curves for ${format(withCurves)} of the ${format(total)} slices, and not for this one. To see them, evaluate with a slicing spec that names it.`;
  }
}

if (REPORT.slices) new SliceBrowser(REPORT.slices);
