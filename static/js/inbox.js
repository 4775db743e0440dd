import { guardDecision, offerReasons, showUpdates } from "./decision.js";
import { keepDraft } from "./drafts.js";
import { listenForKeys } from "./keys.js";
import { keepPlace, searchWhileTyping } from "./queue.js";

const form = document.getElementById("decision");

function placeFocus() {
  const field = form.querySelector("[aria-invalid]") ?? form.querySelector(".editor [data-draft]");
  if (field) field.focus();
  else if (form.elements.previewed) form.elements.reason.focus({ preventScroll: true });
}

keepPlace();
searchWhileTyping();
listenForKeys(form);
if (form) {
  keepDraft(form);
  guardDecision(form);
  offerReasons(form);
  showUpdates();
  placeFocus();
}
