import { announce } from "./announce.js";

const RETRY_AFTER = 5000; // a person who stops a slow submission can send it again

export function guardDecision(form) {
  // The second click of a double click may land on a button that the first one brought up.
  form.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
  });
  form.addEventListener("submit", (event) => {
    if (form.ariaBusy) return event.preventDefault();
    form.ariaBusy = "true";
    setTimeout(() => (form.ariaBusy = null), RETRY_AFTER);
  });
}

export function offerReasons(form) {
  const note = form.elements.reason;
  form.querySelector(".reasons")?.removeAttribute("hidden");
  form.addEventListener("click", ({ target }) => {
    const reason = target.closest("[data-reason]")?.dataset.reason;
    if (!reason) return;
    note.value = note.value.trim() ? `${note.value.trim()} ${reason}` : reason;
    note.dispatchEvent(new Event("input", { bubbles: true }));
    note.focus();
  });
  const onToggle = ({ target }) => {
    // The event comes late: a quick typist has moved on to a reason by then.
    if (target.id === "deny" && target.open && !form.querySelector(".reasons :focus")) note.focus({ preventScroll: true });
  };
  form.addEventListener("toggle", onToggle, true);
}

/** Leave alone the parts that have not changed, with their focus and selection, and say what has. */
export function showUpdates() {
  document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
    const fresh = detail.fragment.firstElementChild;
    const { version } = detail.target.dataset;
    if (version !== undefined && version === fresh.dataset.version) detail.shouldSwap = false;
    else if (fresh.id === "actions") carryOver(detail.target, fresh);
  });
}

function carryOver(old, fresh) {
  // Someone who is writing a denial must not find that their next key approves.
  if (old.querySelector("#deny[open]")) fresh.querySelector("#deny")?.setAttribute("open", "");
  queueMicrotask(() => announce(fresh.querySelector("[data-announce]")?.innerText ?? ""));
}
