// The report's data, and the few helpers that every part of the page uses.
"use strict";

const REPORT = JSON.parse(document.getElementById("report-data").textContent);
const MOST_DECIMALS = 8;

const byId = (id) => document.getElementById(id);

// All text enters the page here, as text nodes, so that users' text is never read as markup.
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child !== null && child !== false));
  return node;
}

// A metric's name, which may wrap between its words.
const wrappable = (name) => name.split(/(?<=[_/])/).flatMap((word) => [word, element("wbr")]);

function fillSelect(select, labels) {
  select.replaceChildren(...labels.map((label, index) => element("option", { value: index }, label)));
}

// The inverse of `pack` in encoding.py.
function unpack(text) {
  return Array.from(new Float64Array(Uint8Array.from(atob(text), (char) => char.charCodeAt(0)).buffer));
}

// The twin of `number` in encoding.py.
function format(value, decimals = 0, signed = false) {
  if (Number.isNaN(value)) return "undefined";
  const sign = signed && value > 0 ? "+" : "";
  const size = Math.abs(value);
  if (size >= 1e15 || (size && decimals > MOST_DECIMALS)) return sign + value.toExponential(3);
  if (!signed && size && size < 10 ** -decimals) return value.toPrecision(2);
  const digits = Math.min(decimals, MOST_DECIMALS);
  const style = { minimumFractionDigits: digits, maximumFractionDigits: digits, roundingMode: "halfEven" };
  return sign + new Intl.NumberFormat("en-US", style).format(value.toFixed(40)); // all its digits, to round as Python does
}

const percent = (share) => (Number.isNaN(share) ? "–" : `${(100 * share).toFixed(1)}%`);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const finite = (value) => (Number.isFinite(value) ? value : NaN);

function intervalText(lower, upper, decimals, signed = false) {
  return Number.isNaN(lower) ? "" : `${format(lower, decimals, signed)} to ${format(upper, decimals, signed)}`;
}
