// The report's look for BokehJS figures, and their life cycle.
"use strict";

const COLOURS = Object.fromEntries(
  ["ink", "muted", "line", "candidate", "baseline", "bound", "bad", "good"].map((name) => [
    name,
    getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim(),
  ]),
);

const field = (name) => ({ field: name });
const dataSource = (data) => new Bokeh.ColumnDataSource({ data });

// Bokeh reads `$$...$$` in an axis label as TeX, so labels are never users' text.
function figure({ xLabel, yLabel, ...options }) {
  const plot = Bokeh.Plotting.figure({
    height: 240,
    sizing_mode: "stretch_width",
    tools: [],
    toolbar_location: null,
    outline_line_color: null,
    min_border_right: 14,
    x_axis_label: xLabel,
    y_axis_label: yLabel,
    ...options,
  });
  const font = getComputedStyle(document.body).fontFamily;
  for (const axis of [...plot.xaxes, ...plot.yaxes]) {
    axis.setv({
      axis_line_color: null,
      major_tick_line_color: null,
      minor_tick_line_color: null,
      major_label_text_color: COLOURS.muted,
      major_label_text_font: font,
      axis_label_text_color: COLOURS.muted,
      axis_label_text_font: font,
      axis_label_text_font_size: "12px",
      axis_label_text_font_style: "normal",
    });
  }
  plot.grid.grid_line_color = COLOURS.line;
  return plot;
}

function addTooltips(plot, renderers, tooltips) {
  plot.add_tools(new Bokeh.HoverTool({ renderers, tooltips }));
}

// Draws figures into containers, and takes the previous ones down.
class Stage {
  #shown = Promise.resolve([]);
  #latest;

  show(pairs) {
    this.#latest = pairs;
    // Drawing takes a moment, during which the page must not jump.
    for (const [plot, container] of pairs) container.style.height = `${plot.height}px`;
    this.#shown = this.#shown.then(async (documents) => {
      if (pairs !== this.#latest) return documents; // overtaken, as when someone types quickly
      for (const old of documents) {
        old.views_manager.clear();
        Bokeh.documents.splice(Bokeh.documents.indexOf(old), 1);
      }
      return Promise.all(pairs.map(([plot, container]) => draw(plot, container)));
    });
  }
}

async function draw(plot, container) {
  const owner = new Bokeh.Document();
  owner.add_root(plot);
  await Bokeh.embed.add_document_standalone(owner, container);
  return owner;
}

function legend(entries) {
  return entries.map(([label, colour, shape = ""]) =>
    element("span", {}, element("i", { className: shape, style: `--swatch: ${colour}` }), label),
  );
}
