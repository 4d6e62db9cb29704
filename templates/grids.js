"use strict";
// A grid, or a table of changes, is one Tab stop. The arrow keys move among its links.
const linksOf = (group) => Array.from(group.querySelectorAll("a"));
const groups = Array.from(document.querySelectorAll(".cells, .changes"));

function makeTheStop(group, link) {
  group.querySelector("a[tabindex='0']")?.setAttribute("tabindex", "-1");
  link?.setAttribute("tabindex", "0");
}

// A failure is never hidden by narrowing the grid.
const startAtAFailure = (group) => makeTheStop(group, group.querySelector("a.failed, a.error") ?? group.querySelector("a"));

// Of the next line of links as they lie on the screen, the one that is nearest across.
function inTheNextLine(from, links) {
  const start = from.getBoundingClientRect(), across = (box) => Math.abs(box.left + box.right - start.left - start.right);
  let best, bestBox;
  for (const link of links) {
    const box = link.getBoundingClientRect();
    if (Math.abs(box.top - start.top) < 2) continue;
    if (bestBox && Math.abs(box.top - bestBox.top) >= 2) break;
    if (!bestBox || across(box) < across(bestBox)) [best, bestBox] = [link, box];
  }
  return best;
}

function neighbour(group, from, key) {
  const links = linksOf(group).filter((link) => link.checkVisibility()), at = links.indexOf(from);
  switch (key) {
    case "ArrowLeft": return links[at - 1];
    case "ArrowRight": return links[at + 1];
    case "ArrowUp": return inTheNextLine(from, links.slice(0, at).reverse());
    case "ArrowDown": return inTheNextLine(from, links.slice(at + 1));
    case "Home": return links[0];
    default: return links.at(-1);
  }
}

for (const group of groups) {
  for (const link of linksOf(group)) link.tabIndex = -1;
  startAtAFailure(group);
  if (group.matches(".changes") && group.querySelector("a")) group.parentElement.removeAttribute("tabindex");
  group.closest("details").querySelector(".narrow")?.addEventListener("change", () => startAtAFailure(group));
  group.addEventListener("focusin", ({ target }) => makeTheStop(group, target));
  group.addEventListener("keydown", (event) => {
    if (!/^(Arrow|Home$|End$)/.test(event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    neighbour(group, event.target, event.key)?.focus();
  });
}
