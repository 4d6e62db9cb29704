"use strict";
const byId = (id) => document.getElementById(id);
const cases = Array.from(byId("cases").children);
const filters = byId("filters"), search = byId("search"), more = byId("more");
const page = Number(more.dataset.page);
let limit = page, texts;

// Only a page of cases is ever laid out, which keeps a report of any length quick.
function refresh() {
  const statuses = Array.from(filters.querySelectorAll(":checked"), (box) => box.value);
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length) texts ??= cases.map((row) => row.textContent.toLowerCase());
  let matches = 0;
  cases.forEach((row, i) => {
    const match = statuses.includes(row.classList[1]) && words.every((word) => texts[i].includes(word));
    const hidden = !(match && ++matches <= limit);
    if (row.hidden !== hidden) row.hidden = hidden;
  });
  const shown = Math.min(matches, limit).toLocaleString("en");
  byId("count").textContent = matches ? `Showing ${shown} of ${matches.toLocaleString("en")}.` : "No case matches.";
  more.hidden = matches <= limit;
}

function reveal(hash) {
  const row = byId(hash.slice(1));
  if (!row?.classList.contains("case")) return;
  row.hidden = false;
  row.open = true;
  row.scrollIntoView();
  if (row.tagName !== "DETAILS") row.firstElementChild.tabIndex = -1;
  setTimeout(() => row.firstElementChild.focus());
}

filters.hidden = false;
filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("input", () => { limit = page; refresh(); });
more.addEventListener("click", () => { limit += 5 * page; refresh(); });
byId("theme").addEventListener("click", () => {
  const style = document.documentElement.style;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
});
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search) { event.preventDefault(); search.focus(); }
});
addEventListener("click", (event) => { if (event.target.hash) reveal(event.target.hash); });
refresh();
reveal(location.hash);
