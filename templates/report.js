"use strict";
const byId = (id) => document.getElementById(id);
const cases = Array.from(byId("cases").children);
const filters = byId("filters"), search = byId("search"), more = byId("more");
const statusBoxes = Array.from(filters.querySelectorAll("[type=checkbox]"));
const page = Number(more.dataset.page);
let limit = page, texts;

const TOLD = ".head, .body > p, .finding, .difference, .entries, details > pre"; // not the buttons and the plots' labels

function searchable(row) {
  const name = row.firstElementChild.children[1].firstChild.data.trim().toLowerCase();
  const text = Array.from(row.querySelectorAll(TOLD), (part) => part.textContent).join(" ").toLowerCase();
  return { name, text };
}

// The lower the better: the name itself, its check, whole parts of it such as `n=3`, letters in it, other text.
function rank({ name, text }, query, words) {
  if (name === query) return 0;
  if (name.startsWith(`${query}[`)) return 1;
  if (!words.every((word) => name.includes(word))) return words.every((word) => text.includes(word)) ? 4 : null;
  const parts = name.split(/[\s[\],]/).flatMap((part) => [part, ...part.split(/[=:/-]/)]);
  return words.every((word) => parts.includes(word)) ? 2 : 3;
}

function matching() {
  const statuses = statusBoxes.filter((box) => box.checked).map((box) => box.value);
  const query = search.value.trim().toLowerCase(), words = query.split(/\s+/), byRank = [[], [], [], [], []];
  if (query) texts ??= cases.map(searchable);
  cases.forEach((row, i) => {
    if (statuses.includes(row.classList[1])) byRank[query ? rank(texts[i], query, words) : 0]?.push(row);
  });
  return byRank.flat();
}

// Only a page of cases is ever laid out, which keeps a report of any length quick.
function refresh() {
  const found = matching(), matches = found.length, rows = found.slice(0, limit), wanted = new Set(rows);
  for (const row of cases) if (row.hidden === wanted.has(row)) row.hidden = !row.hidden;
  rows.forEach((row, i) => {
    if (i && rows[i - 1].compareDocumentPosition(row) & Node.DOCUMENT_POSITION_PRECEDING) rows[i - 1].after(row);
  });
  const shown = Math.min(matches, limit).toLocaleString("en");
  byId("count").textContent = matches ? `Showing ${shown} of ${matches.toLocaleString("en")}.` : "No case matches.";
  more.hidden = matches <= limit;
}

function showStatuses(isWanted) {
  statusBoxes.forEach((box) => { box.checked = isWanted(box.value); });
  limit = page;
  refresh();
}

// Open the case that the address names, even one that the filters hide.
function followAddress() {
  const row = byId(location.hash.slice(1));
  byId("lost").hidden = Boolean(row) || !location.hash.startsWith("#case-");
  if (row?.classList.contains("case")) openCase(row);
}

function openCase(row) {
  row.hidden = false;
  row.setAttribute("open", "");
  row.scrollIntoView();
  setTimeout(() => row.firstElementChild.focus({ preventScroll: true }));
}

// After Back, return to the grid's cell or other link that was followed.
function returnOrFollow() {
  const link = document.links[history.state?.link];
  if (link) setTimeout(() => link.focus());
  else followAddress();
}

// Open what is above the cases, as far as that leaves the first failure and its Copy button on the first screen.
function openWhatFits() {
  const first = document.querySelector(".case:is(.failed, .error)");
  if (!first || location.hash) return;
  const needed = first.querySelector(".tools") ?? first;
  for (const part of document.querySelectorAll("#overview > details")) {
    part.open = true;
    part.open = needed.getBoundingClientRect().bottom + scrollY <= 0.75 * innerHeight;
    if (!part.open && part.id !== "against") break;
  }
}

async function copyCommand(button) {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  } catch {
    // A page that is served over plain HTTP has no clipboard.
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => { button.textContent = "Copy"; }, 2000);
}

function rememberedTheme(theme) {
  try {
    if (theme) localStorage.setItem("verifier-theme", theme);
    return localStorage.getItem("verifier-theme") ?? "";
  } catch {
    return theme ?? ""; // a sandboxed frame has no storage
  }
}

const rootStyle = document.documentElement.style;
rootStyle.colorScheme = rememberedTheme();
byId("theme").addEventListener("click", () => {
  const chosen = rootStyle.colorScheme;
  const isDark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  rootStyle.colorScheme = rememberedTheme(isDark ? "light" : "dark");
});

filters.hidden = false;
document.body.classList.add("scripted");
filters.addEventListener("submit", (event) => {
  event.preventDefault();
  const [best] = matching();
  if (best) openCase(best);
});
filters.addEventListener("input", () => { limit = page; refresh(); });
more.addEventListener("click", () => { limit += 5 * page; refresh(); });
byId("failures")?.addEventListener("click", () => showStatuses((status) => ["failed", "error"].includes(status)));
byId("everything").addEventListener("click", () => { search.value = ""; showStatuses(() => true); });
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search) { event.preventDefault(); search.focus(); }
});
addEventListener("click", (event) => {
  const { target } = event, row = target.closest(".case > .head")?.parentElement;
  if (row) {
    event.preventDefault(); // a row with no body is a link, which would scroll
    if (row.toggleAttribute("open")) history.replaceState(null, "", `#${row.id}`);
  } else if (target.matches(".copy")) copyCommand(target);
  else if (target.hash === location.hash) followAddress();
  else if (target.hash) history.replaceState({ link: Array.from(document.links).indexOf(target) }, "");
});
addEventListener("hashchange", returnOrFollow);
refresh();
openWhatFits();
// Once the browser has done its own search for the address, which takes the focus away.
addEventListener("load", followAddress);
