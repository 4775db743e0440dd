// Denying, sending back and asking are each a state of the page, in which nothing can approve.
// The URL holds it, and the tab remembers it for a link that leads here again.

import { draftKey, keepText, untilAsked } from "./drafts.js";

const byId = (id) => document.getElementById(id);
const key = () => draftKey(untilAsked("side-form"));

export const sideForm = () => document.querySelector(".side-form");

export function offerSideForms() {
  document.addEventListener("click", (event) => {
    const { target } = event;
    // That note was a refusal, and must not come back with a later approval.
    if (target.closest("#deny-instead")) sessionStorage.removeItem(draftKey("note"));
    const opener = target.closest("#deny-instead") ? byId("deny") : target.closest(".opener");
    if (opener) {
      event.preventDefault();
      open(opener);
      byId("reason").focus({ preventScroll: true });
    } else if (target.closest("#leave")) {
      sessionStorage.removeItem(key());
    } else if (target.closest("[data-reason]")) {
      addReason(target.closest("[data-reason]").dataset.reason);
    }
  });
  const opener = byId(sessionStorage.getItem(key()));
  if (sideForm()) remember();
  else if (opener) open(opener);
}

/** Makes the page what the server would send for the opener's URL. */
function open(opener) {
  const [form, buttons] = byId(`${opener.id}-controls`).content.children;
  history.replaceState(null, "", opener.href);
  document.querySelector(".bar").before(form);
  document.querySelector(".buttons").replaceWith(buttons);
  for (const id of ["decision", "noting", "edit"]) byId(id)?.remove();
  remember();
}

function remember() {
  const action = sideForm().elements.action.value;
  if (byId("leave")) sessionStorage.setItem(key(), action);
  keepText(byId("reason"), action === "ask" ? untilAsked(action) : action);
}

function addReason(reason) {
  const field = byId("reason");
  field.value = `${field.value.trim()} ${reason}`.trim();
  field.dispatchEvent(new Event("input", { bubbles: true }));
  field.focus();
}
