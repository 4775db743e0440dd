// The rows of the steps: patching, folding, and following the newest.

import { morph } from "./run-morph.js";

const NEAR = 24;
const list = document.getElementById("steps");
const toLatest = document.getElementById("to-latest");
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
  for (const step of changes.dataset.gone.split(" ")) rowOf(step)?.remove();
  for (const { content, dataset } of changes.children) {
    const fresh = content.firstElementChild;
    const shown = document.getElementById(fresh.id);
    applyFolds(fresh);
    if (shown) morph(shown, fresh);
    else if (dataset.after) rowOf(dataset.after).after(fresh);
    else list.prepend(fresh);
  }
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

function applyFolds(row) {
  row.hidden = [...folded].some((id) => row.id.startsWith(`${id}.`));
  row.querySelector(".fold")?.setAttribute("aria-expanded", !folded.has(row.id));
}

list.addEventListener("click", ({ target }) => {
  const row = target.closest(".fold")?.parentElement;
  if (!row) return;
  if (!folded.delete(row.id)) folded.add(row.id);
  for (const each of list.children) applyFolds(each);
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
