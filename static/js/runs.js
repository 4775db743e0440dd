// The Runs page works without this. It saves a page load for samples and for filters, and counts what is ticked.

import { changed } from "./feed.js";

// Steps, and workers that come and go, are not in the audit chain, so no heartbeat tells of them.
const UNSETTLED = ":is(#standing-running, #standing-queued, #standing-model, #standing-worker):not(.none)";
const WHILE_UNSETTLED = 3000;

const list = document.getElementById("runs");
const filters = document.getElementById("filters");
const start = document.querySelector("#start form");

filters.addEventListener("change", ({ target }) => {
  // A closed select changes at every arrow key, so the keyboard uses the button.
  if (target.matches(":hover") && target.type !== "search") filters.requestSubmit();
});

function countTicked() {
  const [all, button] = ["tick-all", "cancel-ticked"].map((id) => document.getElementById(id));
  if (!all) return;
  const boxes = [...list.querySelectorAll("[name=run]")];
  const ticked = boxes.filter((box) => box.checked).length;
  all.checked = ticked > 0 && ticked === boxes.length;
  all.indeterminate = ticked > 0 && !all.checked;
  button.disabled = !ticked;
  button.textContent = ticked ? `Cancel ${ticked} selected…` : "Cancel selected…";
}

list.addEventListener("change", ({ target }) => {
  if (target.id === "tick-all") for (const box of list.querySelectorAll("[name=run]")) box.checked = target.checked;
  countTicked();
});
list.addEventListener("htmx:afterSwap", countTicked);
addEventListener("pageshow", countTicked);
setInterval(() => !document.hidden && list.querySelector(UNSETTLED) && changed(), WHILE_UNSETTLED);

function offerSamples() {
  for (const samples of start.querySelectorAll(".samples")) {
    samples.hidden = samples.dataset.agent !== start.elements.agent.value;
  }
}

if (start) {
  offerSamples();
  start.addEventListener("change", offerSamples);
  start.addEventListener("click", (event) => {
    const sample = event.target.closest(".samples a");
    if (!sample) return;
    event.preventDefault();
    start.elements.task.value = sample.textContent;
    start.elements.task.focus();
  });
  start.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) start.requestSubmit();
  });
  start.querySelector("[aria-invalid]")?.focus();
}
