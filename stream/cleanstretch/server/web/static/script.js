// The pages' entry point, and their small behaviours. The server renders all HTML: no script builds markup.

import "./keys.js";
import { draftOf, restore } from "./forms.js";
import { address, all, firstOf, itemOf, rowsAround, say } from "./page.js";
import { refresh } from "./regions.js";

if (matchMedia("(max-width: 60rem)").matches) {
  for (const details of all("[data-folds-on-phone]")) details.open = false;
}

// Empty filters stay out of the address.
const filters = document.querySelector("form.filters");
filters?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

// Back and reload return to the same row, with what was typed.
const here = `left ${location.pathname}${location.search}`;

addEventListener("pagehide", () => {
  const begun = all("form[id][data-post]:has(:checked)");
  const drafts = begun.map((form) => [form.id, form.dataset.body, draftOf(form)]);
  sessionStorage.setItem(here, JSON.stringify({ rows: rowsAround(itemOf(document.activeElement)), drafts }));
});

if (performance.getEntriesByType("navigation")[0]?.type !== "navigate") {
  const { rows = [], drafts = [] } = JSON.parse(sessionStorage.getItem(here)) ?? {};
  for (const [id, body, draft] of drafts) {
    const form = document.getElementById(id);
    if (form?.dataset.body === body) restore(form, draft);
  }
  firstOf(rows)?.focus();
}
sessionStorage.removeItem(here);

// The browser kept the page as it was left.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  filters?.reset();
  refresh();
});

document.addEventListener("click", async ({ target }) => {
  const text = document.getElementById(target.dataset.copy ?? "");
  if (!text) return;
  try {
    await navigator.clipboard.writeText(text.textContent);
    say("Copied.");
  } catch {
    getSelection().selectAllChildren(text);
    say("This browser does not let the page copy it. It is selected for you to copy.");
  }
});

// A browser forgets a password only when another takes its place, and only this older API can give it one.
document.getElementById("sign-out")?.addEventListener("click", ({ target }) => {
  const request = new XMLHttpRequest();
  request.open("POST", address("/sign-out"), true, target.value, target.value);
  request.onloadend = () => {
    if (request.status !== 204) return say("You could not be signed out. Close the browser instead.", 20);
    sessionStorage.clear();
    location.replace(address("/signed-out"));
  };
  request.send();
});
