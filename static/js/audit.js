// New entries join the top of the log only while nobody is reading it. Otherwise a button offers them.

import { announce } from "./announce.js";

const log = document.getElementById("audit-log");
const newer = document.getElementById("audit-newer");
const newest = (root) => root.querySelector(".audit-entries > li")?.id;

function isBeingRead() {
  const pointedAt = matchMedia("(hover: hover)").matches && log.querySelector(".audit-entries:hover");
  const selected = !getSelection().isCollapsed && log.contains(getSelection().anchorNode);
  return scrollY > 0 || pointedAt || selected || log.contains(document.activeElement);
}

log.addEventListener("htmx:beforeRequest", (event) => {
  if (!newer.hidden && isBeingRead()) event.preventDefault();
});

log.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (!detail.shouldSwap) return;
  detail.shouldSwap = !isBeingRead();
  const fresh = new DOMParser().parseFromString(detail.serverResponse, "text/html");
  newer.hidden = detail.shouldSwap || newest(fresh) === newest(log);
  if (!newer.hidden) announce("There are new entries");
});

newer.addEventListener("click", () => scrollTo(0, 0));
