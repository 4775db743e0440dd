// What is typed outlives a look at another request, a reload and a new sign-in. It ends with the tab.

const request = document.querySelector(".request");
const isFromServer = () => "posted" in request.dataset && !("resumed" in request.dataset);
const read = (key) => JSON.parse(sessionStorage.getItem(key));
const write = (key, value) => sessionStorage.setItem(key, JSON.stringify(value));

export const draftKey = (name) => `draft:${request.dataset.draftKey}:${name}`;
/** For what is spent once the person has asked the agent a question, which leaves their other drafts alone. */
export const untilAsked = (name) => `${name}:${request.dataset.asked}`;

/** Each field has a draft of its own, so a reason never turns up as a note. */
export function keepText(field, name = field.id) {
  const key = draftKey(name);
  field.value ||= read(key) ?? "";
  field.addEventListener("input", () => write(key, field.value));
}

export function keepNotes() {
  document.querySelectorAll("#note, #answer").forEach((field) => keepText(field));
  if (document.getElementById("note").value) document.getElementById("noting").open = true;
}

/** An edit belongs to one version of the request. It is kept as the server last sent it, with what was typed since. */
export function keepEdit(form) {
  const key = draftKey(`edit:${form.elements.digest.value}`);
  const kept = read(key);
  if (!form.elements.mode) {
    if (kept) document.getElementById("edit")?.lastChild.replaceWith(" Continue your edit");
    return;
  }
  const hidden = form.querySelectorAll("[type=hidden]:not([name=csrfmiddlewaretoken], [name=mode], [name=previewed])");
  const fields = [...form.querySelectorAll(".editor [data-draft]")];
  const [step, mode] = [valuesOf(hidden), form.elements.mode.value];
  const save = () => write(key, { step, mode, typed: valuesOf(fields) });
  const isSameStep = JSON.stringify(kept?.step) === JSON.stringify(step);
  const isPosted = "posted" in request.dataset;

  if (kept && !isPosted && !isSameStep) return resume(form, kept.step);
  if (isSameStep && kept.mode === mode && !isFromServer()) for (const field of fields) field.value = kept.typed[field.name] ?? field.value;
  if (isPosted) {
    const url = new URL(location);
    url.searchParams.set("edit", mode);
    history.replaceState(null, "", url);
    save();
  }
  form.addEventListener("input", save);
  document.getElementById("cancel")?.addEventListener("click", () => sessionStorage.removeItem(key));
}

function valuesOf(fields) {
  return Object.fromEntries([...fields].map((field) => [field.name, field.value]));
}

/** Only the server can draw the fields for a draft. A review has no fields to read, so this is sent as one. */
function resume(form, step) {
  const values = { ...step, mode: "review", step: new URL(location).searchParams.get("edit"), resumed: "yes" };
  const inputs = Object.entries(values).map(([name, value]) => Object.assign(document.createElement("input"), { type: "hidden", name, value }));
  form.replaceChildren(form.elements.csrfmiddlewaretoken, ...inputs);
  form.requestSubmit();
}
