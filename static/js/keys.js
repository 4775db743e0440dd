// A single key opens or moves, and never decides. That takes Ctrl or Cmd with Enter, inside the form.

const byId = (id) => document.getElementById(id);
const TURNED_OFF = "shortcuts-off";
const FIELD = "input, select, textarea";
const TYPING = "input:not([type=radio]), select, textarea";

/** From there the arrow keys scroll the request, and a screen reader starts to read it. */
export function focusHeadline() {
  byId("headline")?.focus({ preventScroll: true });
}

function move(by) {
  const links = [...document.querySelectorAll(".requests li:not(.gone) a")];
  const current = links.findIndex((link) => link.ariaCurrent);
  const link = current < 0 ? fromOutside(links, by) : links[current + by];
  (link ?? byId(by > 0 ? "next-page" : "previous-page"))?.click();
}

/** A request leaves the list once it is decided. Its place is just before the next one. */
function fromOutside(links, by) {
  const next = byId("next-request") ?? byId("skip");
  if (!next) return links[0];
  return by > 0 ? next : links.at(Math.max(links.findIndex((link) => link.pathname === next.pathname), 0) - 1);
}

function choose(form, position) {
  const option = form?.querySelectorAll(".options input")[position - 1];
  if (!option?.offsetParent) return;
  option.focus();
  option.click();
}

function open(form, denying) {
  const deny = byId("deny");
  if (!form?.querySelector(".buttons") || (denying && !deny)) return;
  if (deny) deny.open = denying;
  const response = form.querySelector(".response :checked") ?? form.querySelector(".response :is(input, textarea)");
  ((!denying && response) || form.elements.reason).focus();
}

function send(form) {
  const button = byId("deny")?.open ? "#deny .primary" : ".buttons > .primary";
  form.querySelector(button)?.click();
}

function leave(form, field) {
  const cancel = form?.querySelector("[data-discard]");
  byId("deny")?.removeAttribute("open");
  if (field.matches(FIELD)) {
    field.blur();
    focusHeadline();
  } else if (cancel && !("posted" in form.dataset)) {
    location.assign(cancel.href); // what was typed is kept, which after a step of the edit it would not be
  }
}

export function listenForKeys(form) {
  const help = byId("keys");
  const inUse = byId("use-keys");
  const shortcuts = {
    j: () => move(1),
    k: () => move(-1),
    a: () => open(form, false),
    d: () => open(form, true),
    e: () => form?.querySelector(".buttons") && byId("edit")?.click(),
    "/": () => byId("search").select(),
    "?": () => help.showModal(),
  };
  for (let position = 1; position <= 9; position++) shortcuts[position] = () => choose(form, position);

  inUse.checked = !localStorage.getItem(TURNED_OFF);
  inUse.addEventListener("change", () => localStorage.setItem(TURNED_OFF, inUse.checked ? "" : "yes"));
  document.addEventListener("click", ({ target }) => target.closest("[data-show-keys]") && help.showModal());

  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    const withCommand = event.ctrlKey || event.metaKey;
    if (help.open || event.isComposing || event.altKey) return;
    if (key === "Escape") return leave(form, target);
    if (key === "Enter" && withCommand && form?.contains(target) && target.matches(FIELD)) {
      event.preventDefault();
      if (!event.repeat) send(form);
    } else if (inUse.checked && !withCommand && !target.matches(TYPING) && Object.hasOwn(shortcuts, key)) {
      event.preventDefault();
      shortcuts[key]();
    }
  });
}
