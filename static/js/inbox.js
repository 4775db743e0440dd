import { guardDecision, offerReasons, showUpdates } from "./decision.js";
import { keepDraft } from "./drafts.js";
import { fieldToEdit, markChanges } from "./editing.js";
import { focusHeadline, listenForKeys } from "./keys.js";
import { keepPlace, searchWhileTyping } from "./queue.js";

const form = document.getElementById("decision");

function placeFocus() {
  const field = form.querySelector("[aria-invalid]") ?? fieldToEdit(form);
  if (field) field.focus();
  else if (form.elements.previewed) form.elements.reason.focus({ preventScroll: true });
  else focusHeadline();
}

keepPlace();
searchWhileTyping();
listenForKeys(form);
if (form) {
  keepDraft(form);
  markChanges(form);
  guardDecision(form);
  offerReasons(form);
  showUpdates();
  placeFocus();
}
