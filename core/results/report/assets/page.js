// The report's data, and the few helpers that every part of the page uses.
"use strict";

const REPORT = JSON.parse(document.getElementById("report-data").textContent);

const byId = (id) => document.getElementById(id);

// All text enters the page here, as text nodes, so that users' text is never read as markup.
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child !== null && child !== false));
  return node;
}

function fillSelect(select, labels) {
  select.replaceChildren(...labels.map((label, index) => element("option", { value: index }, label)));
}

// The inverse of `pack` in encoding.py.
function unpack(text) {
  return Array.from(new Float64Array(Uint8Array.from(atob(text), (char) => char.charCodeAt(0)).buffer));
}

// The twin of `number` in encoding.py.
function format(value, signed = false) {
  if (Number.isNaN(value)) return "undefined";
  const sign = signed && value > 0 ? "+" : "";
  const size = Math.abs(value);
  if (size < 1e15 && (size >= 1000 || Number.isInteger(value))) {
    return sign + (value + 0).toLocaleString("en-US", { maximumFractionDigits: 0 });
  }
  return sign + (size < 1e-4 ? value.toExponential(3) : value.toPrecision(4));
}

const percent = (share) => (Number.isNaN(share) ? "–" : `${(100 * share).toFixed(1)}%`);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const finite = (value) => (Number.isFinite(value) ? value : NaN);

function intervalText(lower, upper, signed = false) {
  return Number.isNaN(lower) ? "" : `${format(lower, signed)} to ${format(upper, signed)}`;
}
