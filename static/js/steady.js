// While the pointer is over a [data-steady] list, a refresh leaves each row where it is:
// new rows join at the end, and rows that have left are struck out. Leaving the list puts it in order.

import { changed } from "./feed.js";

export function keepRowsSteady({ detail }) {
  const list = detail.target.querySelector("[data-steady]:hover");
  const isRefresh = detail.requestConfig.triggeringEvent?.type === "sayso:changed";
  if (!list || !isRefresh || !detail.shouldSwap || !matchMedia("(hover: hover)").matches) return;

  const response = document.createElement("template");
  response.innerHTML = detail.serverResponse;
  const fresh = response.content.querySelector("[data-steady]");
  if (fresh) {
    const rows = new Map([...fresh.children].map((row) => [row.id, row]));
    fresh.prepend(...[...list.children].map((row) => rows.get(row.id) ?? struckOut(row)));
    const above = detail.target.querySelector("[data-above-steady]"); // if it grew or shrank, every row would move
    if (above) response.content.querySelector("[data-above-steady]").replaceWith(above.cloneNode(true));
    detail.serverResponse = response.innerHTML;
  } else {
    detail.shouldSwap = false;
    for (const row of list.children) row.classList.add("gone");
  }
  detail.target.addEventListener("pointerleave", changed, { once: true });
}

function struckOut(row) {
  const copy = row.cloneNode(true);
  copy.classList.add("gone");
  return copy;
}
