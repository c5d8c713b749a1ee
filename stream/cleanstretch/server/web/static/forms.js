// Forms that post to the API. Recording takes no time for the reader, who is told if it then fails.

import { address, all, itemOf, items, say } from "./page.js";
import { refresh } from "./regions.js";

const CONFLICT = 409;
// Browsers refuse to finish a larger request after its page has closed.
const KEEPALIVE_CHARACTERS = 5000;
const sending = new WeakMap();

// What has been chosen and typed.
export const draftOf = (form) => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));

export function restore(form, draft) {
  for (const input of all("input", form)) {
    if (input.type === "text") input.value = draft[input.name] ?? "";
    else input.checked = draft[input.name] === input.value;
  }
}

function clear(form) {
  form.reset();
  form.querySelector(".problem")?.remove();
}

export function cancel(form) {
  clear(form);
  (itemOf(form) ?? form.querySelector("input")).focus();
}

export function questionsOf(call) {
  const place = call?.querySelector("[data-call]");
  const blank = document.getElementById("questions");
  if (place && blank && !place.querySelector("form")) place.append(blank.content.cloneNode(true));
  return place?.querySelector("form");
}
document.addEventListener("toggle", ({ target }) => questionsOf(target), true);

function bodyOf(form, call) {
  const { choice, ...fields } = Object.fromEntries(new FormData(form));
  for (const input of all(":checked", form)) {
    if (input.value === "true" || input.value === "false") fields[input.name] = input.value === "true";
  }
  if (!call) return { ...JSON.parse(form.dataset.body), ...fields };
  const { owner, ...answers } = fields;
  return { owner, steps: [{ step: Number(call), ...answers }] };
}

// Gives nothing if it was recorded, and else why not.
async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  const keepalive = body.length < KEEPALIVE_CHARACTERS;
  const request = { method: "POST", headers, body, keepalive, signal: AbortSignal.timeout(30000) };
  const response = await fetch(address(path), request).catch(() => null);
  if (!response) return { error: "The server did not answer. Try again." };
  if (response.ok) return null;
  const { error = `The server answered ${response.status}.` } = await response.json().catch(() => ({}));
  return { error, status: response.status };
}

function refuse(form, draft, { error, status }) {
  if (!form.querySelector(":checked")) restore(form, draft);
  // Things are no longer as the reader saw them, so the choice must be made again. The text stays.
  if (status === CONFLICT) for (const input of all(":checked", form)) input.checked = false;
  itemOf(form)?.removeAttribute("data-done");
  const problem = document.createElement("p");
  problem.className = "problem name";
  problem.textContent = `Not recorded. ${error}`;
  problem.toggleAttribute("data-added");
  form.querySelector(".problem")?.remove();
  form.append(problem);
  say(problem.textContent, 20);
}

function moveOn(form) {
  const item = itemOf(form);
  if (!item?.matches(".queue > li")) return;
  item.toggleAttribute("data-done", true);
  const list = items();
  list[list.indexOf(item) + 1]?.focus();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.post) return;
  event.preventDefault();
  const choice = form.querySelector("[type=radio]:checked");
  if (!choice) return say("Not recorded. Answer a question first.");
  const call = form.closest("[data-call]")?.dataset.call;
  const [path, draft, body] = [form.dataset.post, draftOf(form), JSON.stringify(bodyOf(form, call))];
  const recorded = call ? `Recorded for call ${call}.` : (form.dataset.recorded ?? `Recorded as ${choice.value}.`);
  if (draft.owner?.trim()) localStorage.setItem("owner", draft.owner);
  cancel(form);
  moveOn(form);
  form.ariaBusy = "true";
  // A second thought on one form must arrive after the first.
  const sent = sending.get(form)?.then(() => post(path, body)) ?? post(path, body);
  sending.set(form, sent);
  const refusal = await sent;
  if (sending.get(form) === sent) form.ariaBusy = null;
  if (refusal) refuse(form, draft, refusal);
  else say(recorded);
  if (!refusal || refusal.status === CONFLICT) refresh();
});
