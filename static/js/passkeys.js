// A button with [data-passkey] has the person's device sign before its form is sent. The server words the challenge.

import { announce } from "./announce.js";

const FAILURES = {
  NotAllowedError: "The passkey was cancelled, or this device has none for your account. Try again.",
  InvalidStateError: "This device already has a passkey for your account. Use another device.",
  SecurityError: "Passkeys do not work at this address. Open Sayso at its own https address.",
};
const notice = document.getElementById("passkey-failed");
let isAsking = false;
let isSigned = false;

function ask({ method, options }) {
  const parse = method === "create" ? "parseCreationOptionsFromJSON" : "parseRequestOptionsFromJSON";
  return navigator.credentials[method]({ publicKey: PublicKeyCredential[parse](options) });
}

async function signAndSend(form, button) {
  const ceremony = JSON.parse(button.dataset.passkey);
  const value = JSON.stringify({ nonce: ceremony.nonce, credential: await ask(ceremony) });
  if (!button.offsetParent) return; // the request changed meanwhile, or they have begun to deny it
  const field = Object.assign(document.createElement("input"), { type: "hidden", name: "passkey", value });
  form.elements.passkey?.remove();
  form.append(field);
  isSigned = true;
  form.requestSubmit(button);
  // Asked again, the device would overwrite the key that is being added, and only that key could then remove itself.
  if (ceremony.method === "create") button.disabled = true;
}

async function onSubmit(event) {
  if (isSigned || !event.submitter?.dataset.passkey) return;
  // Nothing is on its way yet, so the page's other listeners must not hear of it.
  event.preventDefault();
  event.stopPropagation();
  if (isAsking || event.target.closest("[aria-busy=true]")) return;
  isAsking = notice.hidden = true;
  try {
    await signAndSend(event.target, event.submitter);
  } catch ({ name }) {
    notice.textContent = `Nothing was sent. ${FAILURES[name] ?? "This browser or device cannot use a passkey here. Try another."}`;
    notice.hidden = false;
    announce(notice.textContent);
  } finally {
    isAsking = isSigned = false;
  }
}

document.addEventListener("submit", onSubmit, true);
