"use strict";
// Reads out what a plot holds where it is pointed at. A spot is a box in percent of the plot, and its text.
const spots = new WeakMap(); // for each plot, those that the arrow keys visit
const visited = new WeakMap(); // the place among them of the last one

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

function cellPlace(cells, down, across) {
  const left = across * cells.cell_columns, right = Math.min(left + cells.cell_columns, cells.columns) - 1;
  const top = down * cells.cell_rows, bottom = Math.min(top + cells.cell_rows, cells.rows) - 1;
  if (cells.is_vector) {
    const size = cells.shape.length ? cells.shape.reduce((a, b) => a * b) : Infinity;
    return `index ${range(top * cells.columns + left, Math.min(top * cells.columns + right, size - 1))}`;
  }
  const rows = cells.shape.length > 2
    ? [...new Set([top, bottom])].map((row) => leadingIndex(row, cells)).join(" to ")
    : `${cells.axes[0] ?? "row"} ${range(top, bottom)}`;
  return `${rows}, ${cells.axes.at(-1) ?? "column"} ${range(left, right)}`;
}

function cellSpot(cells, down, across) {
  const digit = cells.digits[down]?.[across];
  if (digit === undefined) return undefined;
  const level = Number(digit), width = 100 / cells.digits[0].length, height = 100 / cells.digits.length;
  const verdict = level ? `over ${commas(10 ** (level - 1))}× the allowance` : "within";
  const text = `${cellPlace(cells, down, across)}: ${verdict}`;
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

function spotAt(plot, x, y) {
  if (!plot.dataset.cells) {
    return spotsOf(plot).reduce((best, spot) => (Math.abs(spot.left - x) < Math.abs(best.left - x) ? spot : best));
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
    readOut(plot, spotAt(plot, 100 * (event.clientX - box.left) / box.width, 100 * (event.clientY - box.top) / box.height));
  });
}

addEventListener("keydown", (event) => {
  const plot = event.target, step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || event.altKey || event.metaKey || !plot.matches(".plot")) return;
  event.preventDefault();
  const all = spotsOf(plot), next = ((visited.get(plot) ?? (step > 0 ? -1 : 0)) + step + all.length) % all.length;
  visited.set(plot, next);
  readOut(plot, all[next]);
});
