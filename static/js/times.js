// The server writes times in UTC. This moves them to the viewer's zone.

const format = (options) => new Intl.DateTimeFormat(undefined, options);
const CLOCK = { hour: "numeric", minute: "2-digit" };
const DAY = { day: "numeric", month: "short" };
const today = format(CLOCK);
const thisYear = format({ ...DAY, ...CLOCK });
const earlier = format({ ...DAY, ...CLOCK, year: "numeric" });
const exact = format({ ...DAY, ...CLOCK, year: "numeric", second: "2-digit", timeZoneName: "short" });

export function short(moment) {
  const now = new Date();
  if (moment.toDateString() === now.toDateString()) return today.format(moment);
  return (moment.getFullYear() === now.getFullYear() ? thisYear : earlier).format(moment);
}

export function localise(root) {
  for (const element of root.querySelectorAll("time[data-style]")) {
    const moment = new Date(element.dateTime);
    element.title = exact.format(moment);
    if (element.dataset.style === "short") element.textContent = short(moment);
    if (element.dataset.style === "exact") element.textContent = element.title;
  }
}
