// The table of a batch. Its rows are never redrawn, and only the person ticks a box. The server adds up the totals.

import { announce } from "./announce.js";

const PAUSE = 150;
const form = document.querySelector(".batch form");
const standing = document.getElementById("standing");
const reason = document.getElementById("reason");
const boxes = [...form.querySelectorAll("[type=checkbox]")];
const numberOf = (element) => element.closest("tr").dataset.number;
// Not `form.action`, which is the button of that name.
const address = new URL(form.getAttribute("action"), location);
let timer;
let latest;
let isSent = false;

function showCount() {
  const picked = boxes.filter((box) => box.checked).map(numberOf);
  for (const count of form.querySelectorAll("[data-count]")) {
    count.textContent = picked.length;
    count.closest("button").disabled = picked.length === 0 || picked.length > form.dataset.most;
  }
  return picked;
}

function selectionChanged() {
  const picked = showCount();
  address.searchParams.set("picked", picked.join("."));
  history.replaceState(null, "", address);
  form.setAttribute("action", address.pathname + address.search);
  standing.querySelector("a")?.setAttribute("href", address);
  // The old total must not stand beside the new count.
  document.getElementById("selected").textContent = `${picked.length} selected`;
  latest?.abort();
  clearTimeout(timer);
  timer = setTimeout(async () => {
    if (await refresh()) announce(document.getElementById("selected").textContent);
  }, PAUSE);
}

async function refresh() {
  latest?.abort();
  latest = new AbortController();
  try {
    const url = `${standing.dataset.url}${address.search}&drawn=${standing.dataset.drawn}`;
    const response = await fetch(url, { signal: latest.signal, redirect: "error" });
    if (!response.ok) return false;
    const html = await response.text();
    if (!standing.matches(":focus-within")) standing.innerHTML = html;
  } catch {
    return false; // the next change or heartbeat tries again
  }
  const gone = standing.querySelector("[data-gone]")?.dataset.gone.split(".") ?? [];
  for (const row of form.querySelectorAll("tbody tr")) row.classList.toggle("gone", gone.includes(row.dataset.number));
  return true;
}

function offerSelection() {
  form.addEventListener("change", selectionChanged);
  form.querySelector("[name=recount]").addEventListener("click", (event) => event.preventDefault());
  for (const button of form.querySelectorAll("[name=select]")) {
    button.addEventListener("click", (event) => {
      event.preventDefault();
      const wanted = button.value.split(".");
      for (const box of boxes) box.checked = wanted.includes(numberOf(box));
      selectionChanged();
      // Forty rows lie between the two, so the next Tab leads to the buttons. No key acts on this line itself.
      if (button.value) document.getElementById("batch-bar").focus({ preventScroll: true });
    });
  }
  // The address can name requests that closed before the page was drawn. The line below must not count those.
  address.searchParams.set("picked", showCount().join("."));
}

/** The reason outlives a reload and a new sign-in. It belongs to this selection, and ends with the tab. */
function keepReason() {
  const key = `batch:${form.elements.reader.value}:${address.searchParams.get("picked")}`;
  reason.value ||= sessionStorage.getItem(key) ?? "";
  reason.addEventListener("input", () => sessionStorage.setItem(key, reason.value));
  reason.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) form.requestSubmit(form.querySelector("[value=deny]"));
  });
}

if (reason) keepReason();
else offerSelection();
document.addEventListener("sayso:changed", () => isSent || refresh());
form.addEventListener("submit", ({ submitter }) => {
  isSent = submitter?.name === "action";
  if (isSent) document.getElementById("selected").textContent = "Saving each decision…";
});
addEventListener("pageshow", () => (isSent = false));
