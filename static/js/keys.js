// A single key opens or moves, and never decides. That takes Ctrl or Cmd with Enter, inside the form.

const byId = (id) => document.getElementById(id);
const TURNED_OFF = "shortcuts-off";
const FIELD = "input, select, textarea";

function move(by) {
  const links = [...document.querySelectorAll(".requests li:not(.gone) a")];
  const current = links.findIndex((link) => link.ariaCurrent);
  const link = current < 0 ? links[0] : links[current + by];
  (link ?? byId(by > 0 ? "next-page" : "previous-page"))?.click();
}

function open(form, denying) {
  const deny = byId("deny");
  if (!form?.querySelector(".buttons") || (denying && !deny)) return;
  if (deny) deny.open = denying;
  const response = !denying && form.querySelector(".response :is(input, textarea)");
  (response || form.elements.reason).focus();
}

function send(form) {
  const button = byId("deny")?.open ? "#deny .primary" : ".buttons > .primary";
  form.querySelector(button)?.click();
}

function leave(form, field) {
  byId("deny")?.removeAttribute("open");
  if (form?.contains(field) || field.id === "search") field.blur();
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
    } else if (inUse.checked && !withCommand && !target.matches(FIELD) && Object.hasOwn(shortcuts, key)) {
      event.preventDefault();
      shortcuts[key]();
    }
  });
}
