/** Say something through the page's one live region. */
export function announce(text) {
  document.getElementById("announcer").textContent = text;
}
