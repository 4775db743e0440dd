// The list beside a request. The page's URL says what it shows.

const PAUSE = 200;
const rows = document.getElementById("rows");
const search = document.querySelector(".search");

rows.addEventListener("htmx:configRequest", ({ detail }) => (detail.path += location.search));

/** Each request is a page of its own, so the list's place is carried from one to the next. */
export function keepPlace() {
  const key = () => `list:${location.search}`;
  rows.scrollTop = sessionStorage.getItem(key()) ?? 0;
  rows.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  addEventListener("pagehide", () => sessionStorage.setItem(key(), rows.scrollTop));
}

export function searchWhileTyping() {
  let timer;
  search.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(narrow, PAUSE);
  });
}

function narrow() {
  history.replaceState(null, "", narrowed(location.href));
  for (const tab of document.querySelectorAll(".queue .tabs a")) tab.href = narrowed(tab.href);
  keepSearchIn(document.querySelector(".request"));
  for (const controls of document.querySelectorAll(".request > template")) keepSearchIn(controls.content);
  document.getElementById("skip")?.remove(); // it was chosen before this search
  rows.dispatchEvent(new CustomEvent("sayso:searched"));
}

function keepSearchIn(part) {
  for (const element of part?.querySelectorAll("form, a[href^='/requests/'], .ways a") ?? []) {
    const name = element.matches("form") ? "action" : "href";
    const url = narrowed(element.getAttribute(name));
    element.setAttribute(name, url.pathname + url.search);
  }
}

function narrowed(address) {
  const url = new URL(address, location);
  url.searchParams.delete("page");
  for (const { name, value } of [search.elements.q, search.elements.kind]) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  return url;
}
