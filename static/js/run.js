// Keeps a run's page equal to a fresh load. The socket only says when to ask; the server says what changed.

import { announce } from "./announce.js";
import { updated } from "./connection.js";
import { morph } from "./run-morph.js";
import * as streams from "./run-streams.js";
import * as tree from "./run-tree.js";
import { LiveSocket } from "./socket.js";
import { localise } from "./times.js";

const REGIONS = ["run-header", "run-outcome", "run-overview", "run-detail"];
const SHORTEST_REST = 100;
const STALE = { live: 3500, ended: 20000 }; // clocks tick and workers stop without any event saying so
const IDLE_SHARE = 1 / 30; // of the time, at most, goes on such updates
const TIMEOUT = 30000;

const run = document.getElementById("run-header").dataset;
const detail = document.getElementById("run-detail");
let fetching = Promise.resolve();
let fetchedAt = performance.now();
let took = 0;
let busy = false;
let wanted = false;

/** One at a time, because each update builds on the one before. A failed one is made up for by the next. */
function refresh() {
  fetching = fetching.then(update).catch((error) => console.warn("The run could not be updated.", error));
  return fetching;
}

/** A long trace is slow to draw, so it rests for longer between updates. */
async function refreshSoon() {
  wanted = true;
  if (busy) return;
  busy = true;
  while (wanted) {
    wanted = false;
    const began = performance.now();
    await refresh();
    took = performance.now() - began;
    await new Promise((resolve) => setTimeout(resolve, Math.max(SHORTEST_REST, took)));
  }
  busy = false;
}

async function update() {
  const query = new URLSearchParams(location.search);
  query.set("after", run.seq);
  // A redirect means that the viewer is signed out, which the top bar says.
  const options = { redirect: "manual", signal: AbortSignal.timeout(TIMEOUT) };
  const response = await fetch(`${run.url}/update?${query}`, options);
  if (!response.ok) return;
  const fresh = Object.assign(document.createElement("template"), { innerHTML: await response.text() }).content;
  const standing = run.standing;
  localise(fresh);
  tree.following(() => draw(fresh));
  if (run.standing !== standing) announce(`Run: ${run.standing}`);
  fetchedAt = performance.now();
  updated();
}

function draw(fresh) {
  tree.patch(fresh.getElementById("changed-steps"));
  for (const id of REGIONS) morph(document.getElementById(id), fresh.getElementById(id));
  // No update touches the box for messages. If it holds text it even outlasts the run, so that nothing typed is lost.
  const box = document.getElementById("message");
  if ("ended" in run && !box?.elements.text.value) box?.remove();
  tree.select(detail.dataset.selected);
  streams.draw();
}

function onFrame(frame) {
  if (frame.type === "delta") return tree.following(() => streams.add(frame));
  for (const { type, step } of frame.items ?? []) if (type === "model.started") streams.reset(step);
  const isBehind = (frame.last_seq ?? frame.items?.at(-1).seq) > Number(run.seq);
  if (isBehind || isStale()) refreshSoon();
}

function isStale() {
  const allowed = Math.max(STALE["ended" in run ? "ended" : "live"], took / IDLE_SHARE);
  return !document.hidden && performance.now() - fetchedAt > allowed;
}

function poll() {
  streams.resetAll();
  refreshSoon();
}

async function open(link) {
  const isWithinTrace = link.closest(".tree, .tabs");
  history[isWithinTrace && detail.matches(".chosen") ? "replaceState" : "pushState"](null, "", link.href);
  await refresh();
  tree.reveal(detail.dataset.selected);
  // From elsewhere on the page, or on a narrow screen, the detail may be out of sight.
  if (isWithinTrace && link.checkVisibility()) return;
  (detail.checkVisibility() ? detail : document.querySelector("#steps [aria-current]"))?.focus();
}

async function copy(button) {
  const url = new URL(button.dataset.copy, location.href).href;
  try {
    await navigator.clipboard.writeText(url);
    announce((button.textContent = "Link copied"));
  } catch {
    prompt("Copy this link:", url); // browsers keep the clipboard from pages served over plain HTTP
  }
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-step]");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    open(link);
  }
  if (event.target.matches("[data-copy]")) copy(event.target);
});
document.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) target.closest("#follow-up, #message")?.requestSubmit();
  if (key === "Escape") document.getElementById("cancel")?.removeAttribute("open");
});
addEventListener("popstate", refresh);

if ("ended" in run || detail.matches(".chosen")) tree.reveal(detail.dataset.selected);
else tree.toBottom();
new LiveSocket({ path: () => `${run.socket}?after=${run.seq}`, onFrame, poll });
