// What is typed outlives a look at another request, a reload and a new sign-in. It ends with the tab.

export function keepDraft(form) {
  const noteKey = `draft:${form.dataset.draftKey}`;
  // Edited values belong to one version of the request, and to one step of the edit.
  const editKey = `${noteKey}:edit`;
  const step = `${form.elements.digest.value} ${form.elements.mode?.value} ${form.elements.draft?.value}`;
  const fields = [...form.querySelectorAll("[data-draft]")];
  const edits = fields.filter((field) => field.closest(".editor"));
  const notes = fields.filter((field) => !edits.includes(field));

  if (!("posted" in form.dataset)) {
    restore(noteKey, "", notes);
    restore(editKey, step, edits);
  }
  form.addEventListener("input", ({ target }) => {
    if (edits.includes(target)) save(editKey, step, edits);
    else save(noteKey, "", notes);
  });
  form.addEventListener("click", ({ target }) => target.closest("[data-discard]") && sessionStorage.removeItem(editKey));
}

function save(key, step, fields) {
  const values = Object.fromEntries(fields.map((field) => [field.name, field.value]));
  sessionStorage.setItem(key, JSON.stringify({ step, values }));
}

function restore(key, step, fields) {
  const draft = JSON.parse(sessionStorage.getItem(key));
  if (draft?.step !== step) return;
  for (const field of fields) field.value = draft.values[field.name] ?? field.value;
}
