// The indicator in the top bar. It shows the worst state among the page's sockets.

import { announce } from "./announce.js";
import { short } from "./times.js";

const indicator = document.getElementById("connection");
const states = new Map();
let updatedAt = new Date();

/** `state` is "live", "down" or "ended", or null once `source` no longer matters. */
export function report(source, state) {
  if (state) states.set(source, state);
  else states.delete(source);
  if (state === "live") updatedAt = new Date();
  draw();
}

/** The page has just heard from the server, by whatever route. */
export function updated() {
  updatedAt = new Date();
  draw();
}

function draw() {
  const state = ["ended", "down", "live"].find((each) => [...states.values()].includes(each));
  const before = indicator?.dataset.state;
  if (!indicator || !state || (state === before && state !== "down")) return;
  indicator.dataset.state = state;
  indicator.hidden = false;
  if (state === "live") indicator.replaceChildren("Live");
  if (state === "down") indicator.replaceChildren(`Reconnecting · last update ${short(updatedAt)}`);
  if (state === "ended") indicator.replaceChildren("Access ended.", signInLink());
  if (before && state !== before) announce(indicator.textContent);
}

function signInLink() {
  const next = new URLSearchParams({ next: location.pathname + location.search });
  return Object.assign(document.createElement("a"), { href: `${indicator.dataset.signIn}?${next}`, text: "Sign in" });
}
