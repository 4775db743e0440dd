import { announce } from "./announce.js";

// Days are meant on the person's own clock, so their zone is offered first.
const zone = document.querySelector("[data-local-zone]");
const here = Intl.DateTimeFormat().resolvedOptions().timeZone;
if (zone && [...zone.options].some((option) => option.value === here)) zone.value = here;

// The clipboard exists only on HTTPS and loopback. Elsewhere one click selects the whole secret.
for (const copy of navigator.clipboard ? document.querySelectorAll("[data-copy]") : []) {
  copy.hidden = false;
  copy.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.getElementById(copy.dataset.copy).textContent);
    copy.textContent = "Copied";
    announce("Copied");
  });
}
