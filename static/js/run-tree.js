// The rows of the steps: patching, folding, finding, and following the newest.

import { morph } from "./run-morph.js";

const NEAR = 24;
const list = document.getElementById("steps");
const toLatest = document.getElementById("to-latest");
const finder = document.getElementById("find-step");
const foldAll = document.getElementById("fold-all");
const folded = new Set();

const rowOf = (step) => document.getElementById(`step-${step}`);
const isAtBottom = () => list.scrollHeight - list.scrollTop - list.clientHeight < NEAR;
export const toBottom = () => (list.scrollTop = list.scrollHeight);

/** Make a change, and stay at the bottom only if the viewer was there. */
export function following(change) {
  const [wasAtBottom, before] = [isAtBottom(), list.childElementCount];
  change();
  if (wasAtBottom) toBottom();
  else if (list.childElementCount > before) toLatest.hidden = false;
}

export function patch(changes) {
  // An update holds every step that is still only planned.
  for (const row of [...list.getElementsByClassName("planned")]) row.remove();
  for (const { content, dataset } of changes.children) {
    const fresh = content.firstElementChild;
    const shown = document.getElementById(fresh.id);
    sift(fresh);
    if (shown) morph(shown, fresh);
    else if (dataset.after) rowOf(dataset.after).after(fresh);
    else list.prepend(fresh);
  }
  sayIfNoneFound();
}

export function select(step) {
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  rowOf(step)?.querySelector("a").setAttribute("aria-current", "true");
}

/** Scrolls the list, and never the page. */
export function reveal(step) {
  const row = rowOf(step);
  if (!row) return;
  const top = row.offsetTop - list.scrollTop;
  if (top < 0 || top + row.offsetHeight > list.clientHeight) list.scrollTop = row.offsetTop - list.clientHeight / 2;
}

/** A search looks inside folded steps too. */
function sift(row) {
  const wanted = finder.value.trim().toLowerCase();
  row.hidden = wanted ? !row.textContent.toLowerCase().includes(wanted) : isFoldedAway(row.id);
  row.querySelector(".fold")?.setAttribute("aria-expanded", !folded.has(row.id));
}

function isFoldedAway(id) {
  const parent = id.slice(0, Math.max(id.lastIndexOf("."), 0));
  return parent !== "" && (folded.has(parent) || isFoldedAway(parent));
}

function siftAll() {
  for (const row of list.children) sift(row);
  foldAll.textContent = folded.size ? "Unfold all" : "Fold all";
  sayIfNoneFound();
}

function sayIfNoneFound() {
  document.getElementById("none-found").hidden = !finder.value || list.querySelector("li:not([hidden])") !== null;
}

list.addEventListener("click", ({ target }) => {
  const row = target.closest(".fold")?.parentElement;
  if (!row) return;
  if (!folded.delete(row.id)) folded.add(row.id);
  siftAll();
});

// Only the innermost agents are folded, which leaves an outline of the run.
foldAll.addEventListener("click", () => {
  const agents = [...list.querySelectorAll(".agent")].map((row) => row.id);
  if (folded.size) folded.clear();
  else for (const [index, id] of agents.entries()) if (!agents[index + 1]?.startsWith(`${id}.`)) folded.add(id);
  siftAll();
});

finder.addEventListener("input", siftAll);
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, textarea")) return;
  event.preventDefault();
  finder.focus();
});

list.addEventListener("keydown", (event) => {
  const move = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 }[event.key];
  if (!move || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  const links = [...list.querySelectorAll("li:not([hidden]) > a")];
  const next = links[links.indexOf(event.target.closest("li")?.querySelector("a")) + move];
  next?.focus();
  if (matchMedia("(width >= 900px)").matches) next?.click();
});

list.addEventListener("scroll", () => (toLatest.hidden ||= isAtBottom()));
toLatest.addEventListener("click", toBottom);
