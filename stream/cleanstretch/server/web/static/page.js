// What the other scripts share.

export const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// An address with a name and password in it cannot be fetched, and relative ones would inherit those.
export const address = (path) => location.origin + path;

// The rows that j and k move between.
export const items = () => all("[data-item]").filter((item) => item.checkVisibility());

// A call's row stands for all that opens under it.
export const itemOf = (one) => one.closest("[data-item]") ?? one.closest(".call")?.querySelector("summary");

// The ids of the rows to turn to if this one goes: itself, those after it, and then those before it.
export function rowsAround(item) {
  const ids = items().map((one) => one.id);
  const place = item?.id ? ids.indexOf(item.id) : -1;
  return place < 0 ? [] : [...ids.slice(place), ...ids.slice(0, place).reverse()].filter(Boolean);
}

export const firstOf = (ids) => ids.map((id) => document.getElementById(id)).find(Boolean);

const notice = document.getElementById("notice");
let noticeTimer;

export function say(text, seconds = 5) {
  notice.textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.textContent = ""), seconds * 1000);
}
