// A single key opens or moves, and never decides. That takes Ctrl or Cmd with Enter, inside a form.
//
// A sentence must not pass for shortcuts, whatever letter it starts or ends with. So `a` counts only after a quiet
// moment, and does not put the cursor in a field: one more letter shows that it began a word, and pauses the keys.

import { announce } from "./announce.js";
import { breakQuiet, focusHeadline, isLeaving, isPaused, isQuiet, pauseForTyping, resume, startLeaving, stay } from "./pause.js";
import { sideForm } from "./side-forms.js";

const byId = (id) => document.getElementById(id);
const TURNED_OFF = "shortcuts-off";
const TEXT_FIELD = "input:not([type=radio]), select, textarea";
const OPENED = "#noting summary, .options input";
const STARTS_A_WORD = /^(d[aeiouyr]|b[aeiouyrl]|qu)$/;
const help = byId("keys");
const inUse = byId("use-keys");
let isNoteSetAside = false;
let lastKeyTaken; // the last character, if no field got it

function follow(link) {
  if (!link) return false;
  startLeaving();
  link.click();
  return true;
}

function move(by) {
  const links = [...document.querySelectorAll(".requests li:not(.gone) a")];
  const current = links.findIndex((link) => link.ariaCurrent);
  const link = current < 0 ? fromOutside(links, by) : links[current + by];
  follow(link ?? byId(by > 0 ? "next-page" : "previous-page"));
  return true;
}

/** A request leaves the list once it is decided. Its place is just before the next one. */
function fromOutside(links, by) {
  const next = byId("next-request") ?? byId("skip");
  if (!next) return links[0];
  return by > 0 ? next : links.at(Math.max(links.findIndex((link) => link.pathname === next.pathname), 0) - 1);
}

const sendButton = (form) => document.querySelector(`.buttons .primary[form="${form?.getAttribute("id")}"]`);

function choose(position) {
  const option = document.querySelectorAll(".options input")[position - 1];
  if (!option?.offsetParent) return false;
  option.focus();
  option.click();
  return true;
}

function openApproval() {
  if (!sendButton(byId("decision"))) return false;
  const response = document.querySelector(".response :checked") ?? document.querySelector(".response :is(input, textarea)");
  if (!response) byId("noting").open = true;
  (response ?? byId("noting").firstElementChild).focus();
  byId("noting").dataset.byKey = "";
  return true;
}

function openSideForm(action) {
  byId(action)?.click();
  return sideForm() !== null;
}

/** Each is true if it had something to act on. */
const SHORTCUTS = {
  j: () => move(1),
  k: () => move(-1),
  a: () => isQuiet() && openApproval(),
  d: () => openSideForm("deny"),
  b: () => isQuiet() && openSideForm("revise"),
  q: () => isQuiet() && openSideForm("ask"),
  e: () => document.querySelector(".buttons") && follow(byId("edit")),
  "/": () => (byId("search").select(), true),
  "?": () => (help.showModal(), true),
};
for (let position = 1; position <= 9; position++) SHORTCUTS[position] = () => isQuiet() && choose(position);

function isFormOpen(focused) {
  const hasText = [...document.querySelectorAll("#note, #answer, #reason")].some((field) => field.value);
  return focused.matches(OPENED) || byId("leave") || byId("cancel") || (hasText && !isNoteSetAside);
}

function foldEmptyNote() {
  if (byId("note")?.value === "") byId("noting").open = false;
}

function reveal(notice) {
  notice.hidden = false;
  notice.scrollIntoView({ block: "nearest" });
  announce(notice.textContent);
}

function onCharacter(event, isFirstHeard) {
  const { key, target } = event;
  // A quick reason looks just like a word that began with the form's key, so the page can only say where that letter went.
  if (target.id === "reason" && !isQuiet() && STARTS_A_WORD.test(`${lastKeyTaken}${key}`)) reveal(byId("first-letter"));
  if (target.matches(TEXT_FIELD) && !isLeaving()) {
    // The editor takes the focus as it loads, which may be in the middle of a word that began with `e`.
    if (!(isFirstHeard && !isQuiet() && target.closest(".editor"))) return;
  } else if (!inUse.checked && !isLeaving()) {
    return;
  } else if (key === " " && isQuiet() && !isPaused() && !target.matches(OPENED)) {
    return; // it scrolls, or presses a button
  } else if (isLeaving()) {
    if (key === "j" || key === "k") return event.preventDefault();
  } else if (!isPaused()) {
    if (/\d/.test(key) && target.matches(".options input") && choose(key)) return event.preventDefault();
    const confirmsReview = key === "a" && byId("decision")?.elements.previewed && !target.matches(OPENED);
    if ((confirmsReview || !isFormOpen(target)) && SHORTCUTS[key]?.()) return event.preventDefault();
  }
  event.preventDefault();
  foldEmptyNote();
  pauseForTyping();
}

function send(focused) {
  if (isPaused()) return;
  // The same keys send a denial. So they approve from a note only after `a`, which nobody presses to say no.
  if (focused.closest("#noting:not([data-by-key])") && byId("unsent") && document.querySelector(".yes")) {
    byId("noting").open = true;
    return reveal(byId("unsent"));
  }
  const form = focused.matches("#noting summary") ? byId("decision") : focused.matches(`${TEXT_FIELD}, input, .primary`) && focused.form;
  if (form) (document.querySelector("#more:not([hidden])") ?? sendButton(form))?.click();
}

/** Each press undoes one thing. */
function escape(focused) {
  const wasPaused = isPaused();
  resume();
  isNoteSetAside = true;
  if (isLeaving()) return stay();
  if (wasPaused) return byId("leave") && byId("reason").focus();
  if (focused.closest(".search") || (!byId("leave") && focused.matches(`${TEXT_FIELD}, ${OPENED}`))) {
    foldEmptyNote();
    focused.blur();
    focusHeadline();
  } else if (byId("leave")) {
    follow(byId("leave"));
  } else if (byId("cancel")) {
    location.assign(byId("cancel").href); // unlike Cancel, this keeps the edit
  }
}

export function listenForKeys() {
  let isFirstHeard = true;
  inUse.checked = !localStorage.getItem(TURNED_OFF);
  inUse.addEventListener("change", () => localStorage.setItem(TURNED_OFF, inUse.checked ? "" : "yes"));
  document.addEventListener("click", ({ target }) => target.closest("[data-show-keys]") && help.showModal());
  document.addEventListener("input", ({ target }) => target.closest(".request") && (isNoteSetAside = false));
  document.addEventListener("focusin", ({ target }) => target.closest("#noting") || byId("noting")?.removeAttribute("data-by-key"));
  document.addEventListener("pointerdown", () => (isFirstHeard = false));

  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    const withCommand = event.ctrlKey || event.metaKey;
    if (help.open || event.isComposing || event.altKey || key === "Shift") return;
    if (key === "Escape") {
      if (!event.repeat) escape(target);
    } else if (key === "Enter" && withCommand && !target.closest("a")) {
      event.preventDefault();
      if (!event.repeat && !isLeaving()) send(target);
    } else if (key?.length === 1 && !withCommand) {
      onCharacter(event, isFirstHeard);
      lastKeyTaken = event.defaultPrevented && key;
      breakQuiet();
    }
    isFirstHeard = false;
  });
}
