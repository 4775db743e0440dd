import { guardDecision, leadThroughCall, showUpdates } from "./decision.js";
import { keepEdit, keepNotes } from "./drafts.js";
import { fieldToEdit, markChanges } from "./editing.js";
import { listenForKeys } from "./keys.js";
import { focusHeadline, isPaused, pause } from "./pause.js";
import { keepPlace, searchWhileTyping } from "./queue.js";
import { offerSideForms } from "./side-forms.js";

const request = document.querySelector(".request");
const form = document.getElementById("decision");

function placeFocus() {
  const isRefused = "refused" in request.dataset;
  if (isRefused && !request.querySelector(".buttons")) pause("because this request has changed.");
  if (isPaused() || !request.querySelector(".buttons")) return focusHeadline();
  const field = request.querySelector("[aria-invalid], #reason") ?? (form && fieldToEdit(form));
  if (field) field.focus({ preventScroll: field.id === "reason" });
  else focusHeadline(); // also on a review, or Ctrl+Enter twice would approve whatever was typed after a slipped `e`
}

keepPlace();
searchWhileTyping();
listenForKeys();
if (request) {
  guardDecision(request);
  if (form) {
    keepNotes();
    keepEdit(form);
    markChanges(form);
  }
  offerSideForms();
  leadThroughCall();
  showUpdates(request);
  placeFocus();
}
