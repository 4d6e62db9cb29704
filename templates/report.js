"use strict";
const byId = (id) => document.getElementById(id);
const cases = Array.from(byId("cases").children);
const filters = byId("filters"), search = byId("search"), more = byId("more");
const statusBoxes = Array.from(filters.querySelectorAll("[type=checkbox]"));
const page = Number(more.dataset.page);
let limit = page, texts;

// Only a page of cases is ever laid out, which keeps a report of any length quick.
function refresh() {
  const statuses = statusBoxes.filter((box) => box.checked).map((box) => box.value);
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

function showStatuses(isWanted) {
  statusBoxes.forEach((box) => { box.checked = isWanted(box.value); });
  limit = page;
  refresh();
}

// Open the case that the address names, even one that the filters hide.
function followAddress() {
  const row = byId(location.hash.slice(1));
  byId("lost").hidden = Boolean(row) || !location.hash.startsWith("#case-");
  if (!row?.classList.contains("case")) return;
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
filters.addEventListener("submit", (event) => event.preventDefault());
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
// Once the browser has done its own search for the address, which takes the focus away.
addEventListener("load", followAddress);
