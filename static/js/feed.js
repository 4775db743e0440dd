// Turns the site's socket into one DOM event, on which each list fetches itself again.

import { report, updated } from "./connection.js";
import { LiveSocket } from "./socket.js";

const AT_MOST_EVERY = 400;
const AT_LEAST_EVERY = 20000; // times grow old, and a worker stops, without any frame saying so

let resting = false;
let missed = false;

export function changed() {
  missed = resting;
  if (resting) return;
  resting = true;
  document.dispatchEvent(new CustomEvent("sayso:changed"));
  setTimeout(() => {
    resting = false;
    if (missed) changed();
  }, AT_MOST_EVERY);
}

const isRefresh = (detail) => detail.requestConfig?.triggeringEvent?.type === "sayso:changed";

/** A click is lost if its element is replaced between the press and the release. */
function holdStillWhilePressed() {
  let pressed = null;
  document.addEventListener("pointerdown", ({ target, button }) => (pressed = button === 0 ? target : null));
  for (const end of ["pointerup", "pointercancel", "change", "blur"]) addEventListener(end, () => (pressed = null));
  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (!isRefresh(detail) || !detail.target.contains(pressed)) return;
    detail.shouldSwap = false;
    changed();
  });
}

export function follow(signInPath) {
  let lastSeq;
  const onFrame = (frame) => {
    // The first heartbeat counts as a change: one may have come between the page and its socket.
    if (frame.type === "changed" || frame.last_seq !== lastSeq) changed();
    lastSeq = frame.last_seq ?? lastSeq;
  };
  new LiveSocket({ path: () => "/ws/site", onFrame, poll: changed });
  setInterval(() => document.hidden || changed(), AT_LEAST_EVERY);
  document.addEventListener("visibilitychange", () => document.hidden || changed());

  // A refresh that failed is made up for at the next heartbeat.
  for (const failure of ["sendError", "timeout", "responseError"]) {
    document.addEventListener(`htmx:${failure}`, ({ detail }) => isRefresh(detail) && (lastSeq = undefined));
  }
  holdStillWhilePressed();

  document.addEventListener("htmx:beforeOnLoad", (event) => {
    // A signed-out refresh is redirected to the sign-in form, which must not land inside a list.
    const signedOut = new URL(event.detail.xhr.responseURL).pathname === signInPath;
    report("session", signedOut ? "ended" : null);
    if (signedOut) event.preventDefault();
    else if (event.detail.xhr.status < 400) updated();
  });
}
