// The Runs page works without this. It saves a page load for samples and for filters.

const filters = document.getElementById("filters");
const start = document.querySelector("#start form");

filters.addEventListener("change", ({ target }) => {
  // A closed select changes at every arrow key, so the keyboard uses the button.
  if (target.matches(":hover") && target.type !== "search") filters.requestSubmit();
});

function offerSamples() {
  for (const samples of start.querySelectorAll(".samples")) {
    samples.hidden = samples.dataset.agent !== start.elements.agent.value;
  }
}

if (start) {
  offerSamples();
  start.addEventListener("change", offerSamples);
  start.addEventListener("click", (event) => {
    const sample = event.target.closest(".samples a");
    if (!sample) return;
    event.preventDefault();
    start.elements.task.value = sample.textContent;
    start.elements.task.focus();
  });
  start.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) start.requestSubmit();
  });
  start.querySelector("[aria-invalid]")?.focus();
}
