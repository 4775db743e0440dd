import { announce } from "./announce.js";
import { renewToken } from "./csrf.js";
import { follow } from "./feed.js";
import { stopRepeat } from "./repeats.js";
import { keepRowsSteady } from "./steady.js";
import { localise } from "./times.js";

const indicator = document.getElementById("connection");
const count = document.getElementById("waiting-count");
const menu = document.querySelector(".menu");
let shownCount = count?.textContent;

function showCount() {
  const waiting = count.textContent;
  document.title = (waiting ? `(${waiting}) ` : "") + document.title.replace(/^\(\d+\) /, "");
  for (const copy of document.querySelectorAll("[data-waiting-count]")) copy.textContent = waiting;
  if (waiting && waiting !== shownCount) announce(`${waiting} waiting for you`);
  shownCount = waiting;
}

localise(document);
announce([...document.querySelectorAll("[data-announce]")].map((element) => element.textContent).join(" "));
if (indicator) follow(indicator.dataset.signIn);

document.addEventListener("submit", renewToken, true);
document.addEventListener("submit", (event) => "once" in event.target.dataset && stopRepeat(event, event.target));
count?.addEventListener("htmx:afterSwap", showCount);
document.addEventListener("htmx:beforeSwap", keepRowsSteady);
document.addEventListener("htmx:afterSwap", () => localise(document));
document.addEventListener("htmx:oobAfterSwap", () => localise(document));
document.addEventListener("click", (event) => menu?.contains(event.target) || menu?.removeAttribute("open"));
document.addEventListener("keydown", (event) => event.key === "Escape" && menu?.removeAttribute("open"));
