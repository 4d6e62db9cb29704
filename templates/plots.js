"use strict";
// Reads out what a plot holds where it is pointed at. A spot is a box in percent of the plot, and its text.
const spots = new WeakMap(); // for each plot, those that the arrow keys visit
const visited = new WeakMap(); // the place among them of the last one
const SNAP = 4; // pixels

const commas = (number) => number.toLocaleString("en");
const range = (first, last) => (first === last ? commas(first) : `${commas(first)} to ${commas(last)}`);

// Row 70 of a [4, 64, 128] array is [1, 6], or [batch=1, row=6] where its axes have names.
function leadingIndex(row, { shape, axes }) {
  const index = [];
  for (let axis = shape.length - 2; axis >= 0; axis--) {
    index.unshift((axes.length ? `${axes[axis]}=` : "") + (row % shape[axis]));
    row = Math.floor(row / shape[axis]);
  }
  return `[${index.join(", ")}]`;
}

function rowsText(cells, top, bottom) {
  if (cells.shape.length <= 2) return `${cells.axes[0] ?? "row"} ${range(top, bottom)}`;
  return [...new Set([top, bottom])].map((row) => leadingIndex(row, cells)).join(" to ");
}

const columnsText = (cells, left, right) => `${cells.axes.at(-1) ?? "column"} ${range(left, right)}`;

function cellPlace(cells, down, across) {
  const left = across * cells.cell_columns, right = Math.min(left + cells.cell_columns, cells.columns) - 1;
  const top = down * cells.cell_rows, bottom = Math.min(top + cells.cell_rows, cells.rows) - 1;
  if (cells.is_vector) {
    const size = cells.shape.length ? cells.shape.reduce((a, b) => a * b) : Infinity;
    return `index ${range(top * cells.columns + left, Math.min(top * cells.columns + right, size - 1))}`;
  }
  return `${rowsText(cells, top, bottom)}, ${columnsText(cells, left, right)}`;
}

// The wrong rows and columns that pass through a cell, by their own numbers.
function linesThrough(cells, down, across) {
  const within = (runs, first, count) => runs
    .map(([low, high]) => [Math.max(low, first), Math.min(high, first + count - 1)]).filter(([low, high]) => low <= high);
  const rows = within(cells.wrong_rows, down * cells.cell_rows, cells.cell_rows);
  const columns = within(cells.wrong_columns, across * cells.cell_columns, cells.cell_columns);
  return [...rows.map((run) => rowsText(cells, ...run)), ...columns.map((run) => columnsText(cells, ...run))];
}

function cellSpot(cells, down, across) {
  const digit = cells.digits[down]?.[across];
  if (digit === undefined) return undefined;
  const level = Number(digit), width = 100 / cells.digits[0].length, height = 100 / cells.digits.length;
  const verdict = level ? `over ${commas(10 ** (level - 1))}× the allowance` : "within";
  const lines = level && cells.cell_rows * cells.cell_columns > 1 ? linesThrough(cells, down, across) : [];
  const text = `${cellPlace(cells, down, across)}: ${verdict}${lines.length ? `. Wrong here: ${lines.join("; ")}` : ""}`;
  return { left: across * width, top: down * height, width, height, text };
}

function spotsOf(plot) {
  if (!spots.has(plot) && plot.dataset.cells) {
    const cells = JSON.parse(plot.dataset.cells);
    const failing = (row, down) => [...row].flatMap((digit, across) => (digit === "0" ? [] : cellSpot(cells, down, across)));
    spots.set(plot, cells.digits.flatMap(failing));
  } else if (!spots.has(plot)) {
    spots.set(plot, JSON.parse(plot.dataset.stops).map(([left, text]) => ({ left, top: 0, width: 0, height: 100, text })));
  }
  return spots.get(plot);
}

const turnsOf = (plot) => JSON.parse(plot.dataset.turns ?? "[]").map((index) => spotsOf(plot)[index]);

function spotAt(plot, x, y) {
  if (!plot.dataset.cells) {
    // Where steps are too close to point at one, the step at which a curve turns draws the pointer to it.
    const all = spotsOf(plot), turns = turnsOf(plot), reach = 100 * SNAP / plot.clientWidth;
    const near = turns.filter((spot) => Math.abs(spot.left - x) <= reach);
    const nearer = (best, spot) => (Math.abs(spot.left - x) < Math.abs(best.left - x) ? spot : best);
    return (near.length && all.length * reach > 25 ? near : all).reduce(nearer);
  }
  const cells = JSON.parse(plot.dataset.cells);
  return cellSpot(cells, Math.floor(y * cells.digits.length / 100), Math.floor(x * cells.digits[0].length / 100));
}

function readOut(plot, spot) {
  if (!spot) return;
  const cursor = plot.querySelector(".cursor") ?? plot.appendChild(document.createElement("i"));
  cursor.className = "cursor";
  for (const side of ["left", "top", "width", "height"]) cursor.style[side] = `${spot[side]}%`;
  const output = plot.closest("figure").querySelector("output");
  output.textContent = spot.text;
  output.className = "read";
}

for (const kind of ["pointermove", "pointerdown"]) {
  addEventListener(kind, (event) => {
    const plot = event.target.closest?.(".plot[tabindex]");
    if (!plot) return;
    const box = plot.getBoundingClientRect();
    const spot = spotAt(plot, 100 * (event.clientX - box.left) / box.width, 100 * (event.clientY - box.top) / box.height);
    if (!plot.dataset.cells) visited.set(plot, spotsOf(plot).indexOf(spot));
    readOut(plot, spot);
  });
}

addEventListener("keydown", (event) => {
  const plot = event.target, step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || event.altKey || event.metaKey || !plot.matches(".plot")) return;
  event.preventDefault();
  const all = spotsOf(plot), last = visited.get(plot);
  const first = step > 0 ? JSON.parse(plot.dataset.turns ?? "[0]")[0] : all.length - 1;
  const next = last === undefined ? first : (last + step + all.length) % all.length;
  visited.set(plot, next);
  readOut(plot, all[next]);
});
