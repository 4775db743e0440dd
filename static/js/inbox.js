import { guardDecision, offerReasons, showUpdates } from "./decision.js";
import { keepDraft } from "./drafts.js";
import { listenForKeys } from "./keys.js";

const rows = document.getElementById("rows");
const form = document.getElementById("decision");

/** Each request is a page of its own, so the list's place is carried from one to the next. */
function keepPlace() {
  const key = `list:${location.search}`;
  rows.scrollTop = sessionStorage.getItem(key) ?? 0;
  rows.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  addEventListener("pagehide", () => sessionStorage.setItem(key, rows.scrollTop));
}

function placeFocus() {
  const field = form.querySelector("[aria-invalid]") ?? form.querySelector(".editor [data-draft]");
  if (field) field.focus();
  else if (form.elements.previewed) form.elements.reason.focus({ preventScroll: true });
}

keepPlace();
listenForKeys(form);
if (form) {
  keepDraft(form);
  guardDecision(form);
  offerReasons(form);
  showUpdates();
  placeFocus();
}
