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

  document.addEventListener("htmx:beforeOnLoad", (event) => {
    // A signed-out refresh is redirected to the sign-in form, which must not land inside a list.
    const signedOut = new URL(event.detail.xhr.responseURL).pathname === signInPath;
    report("session", signedOut ? "ended" : null);
    if (signedOut) event.preventDefault();
    else if (event.detail.xhr.status < 400) updated();
  });
}
