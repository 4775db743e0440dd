// Keeps a request's buttons from acting on a slip, or on a request that has changed.

import { announce } from "./announce.js";
import { isLeaving, pause, startLeaving } from "./pause.js";
import { stopRepeat } from "./repeats.js";
import { sideForm } from "./side-forms.js";

const byId = (id) => document.getElementById(id);

export function guardDecision(request) {
  // The second click of a double click may land on a button that the first one brought up.
  for (const type of ["mousedown", "click"]) {
    request.addEventListener(type, (event) => {
      if (event.detail < 2 || !event.target.closest("button:not(#more), .buttons a, summary.button")) return;
      event.preventDefault();
      event.stopPropagation();
    });
  }
  request.addEventListener("submit", (event) => stopRepeat(event, request) || startLeaving());
  byId("noting")?.firstElementChild.addEventListener("click", (event) => {
    if (byId("noting").open && !byId("note").value) return;
    // A note is sent even if it is folded away, so one with text stays in sight.
    event.preventDefault();
    byId("noting").open = true;
    byId("note").focus();
  });
  // After this, Back and a reload fetch the page, where they would send its form again.
  if ("posted" in request.dataset) history.replaceState(null, "", sideForm()?.getAttribute("action") ?? location.href);
}

/** On a phone the buttons cover the page, so Approve gives way until the end of the call has been on the screen. */
export function leadThroughCall() {
  const more = byId("more");
  if (!more || !matchMedia("(width < 900px)").matches) return;
  const room = () => Math.min(document.querySelector(".bar").getBoundingClientRect().top, innerHeight);
  const unread = () => byId("end-of-call").getBoundingClientRect().top - room();
  const check = () => unread() <= 1 && more.remove();
  more.hidden = false;
  more.addEventListener("click", () => scrollBy(0, Math.min(unread(), room() * 0.9)));
  for (const change of ["scroll", "resize"]) addEventListener(change, check);
  check();
}

/** Leave alone the parts that have not changed, with their focus and selection, and say what has. */
export function showUpdates(request) {
  // The links in an update keep the search and the side form, which may have changed since the page loaded.
  byId("updates").addEventListener("htmx:configRequest", ({ detail }) => (detail.path += location.search.replace("?", "&")));
  document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
    const fresh = detail.fragment.firstElementChild;
    const { version, phase } = detail.target.dataset;
    if (version !== undefined && version === fresh.dataset.version) {
      detail.shouldSwap = false;
    } else if (fresh.id === "thread") {
      const known = [...detail.target.querySelectorAll("[data-answer]")].map((each) => each.dataset.answer);
      const arrived = [...fresh.querySelectorAll("[data-answer]")].filter((each) => !known.includes(each.dataset.answer));
      if (arrived.length) announce(arrived.map((each) => each.textContent).join(" "));
    } else if (fresh.id === "actions") {
      if (fresh.dataset.phase !== phase) closeForms(request);
      queueMicrotask(() => announce([...request.querySelectorAll("#actions [data-announce], #paused:not([hidden])")].map((each) => each.innerText).join(" ")));
    }
  });
}

function closeForms(request) {
  request.querySelector(".buttons")?.remove();
  if (!isLeaving()) pause("because this request has changed.");
}
