// Three things: regions that keep themselves current, forms that post to the API, and keys.
// The server renders all HTML. Nothing here builds markup.

const notice = document.getElementById("notice");
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
let noticeTimer;

function say(text, seconds = 5) {
  notice.textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.textContent = ""), seconds * 1000);
}

// An address with a name and password in it cannot be fetched, and relative ones would inherit those.
const address = (path) => location.origin + path;

// Regions

const served = new Map(all("[data-region]").map((region) => [region.id, region.innerHTML]));
let latestRefresh = 0;

function inUse(region) {
  const selection = getSelection();
  return region.querySelector(":checked") || (!selection.isCollapsed && region.contains(selection.anchorNode));
}

async function refresh({ force = false } = {}) {
  const turn = ++latestRefresh;
  const source = document.querySelector("[data-poll]")?.dataset.poll || location.pathname + location.search;
  const response = await fetch(address(source), { signal: AbortSignal.timeout(20000) });
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (turn !== latestRefresh) return;
  for (const region of all("[data-region]")) {
    const next = page.getElementById(region.id);
    if (next && (force || (next.innerHTML !== served.get(region.id) && !inUse(region)))) replace(region, next);
  }
}

function replace(region, next) {
  served.set(region.id, next.innerHTML);
  const focused = region.contains(document.activeElement) && document.activeElement.id;
  const opened = all("details[open]", region).map((one) => one.id);
  const news = all("[data-news]", next).filter((one) => !document.getElementById(one.id));
  region.replaceWith(next);
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  for (const one of news) one.classList.add("fresh");
  if (news.length) say(`New crossing: ${news[0].dataset.news}`);
}

const pause = document.getElementById("pause");
if (pause) {
  pause.hidden = false;
  pause.onclick = () => (pause.ariaPressed = String(pause.ariaPressed !== "true"));
}

async function poll() {
  let took = 0;
  for (let polled; (polled = document.querySelector("[data-poll]")); ) {
    // A page that is costly to make, such as a very long open run, is asked for less often.
    const seconds = Math.max(Number(polled.dataset.seconds ?? 2), Math.min(took * 5, 30));
    await new Promise((wake) => setTimeout(wake, seconds * 1000));
    if (document.hidden || pause?.ariaPressed === "true") continue;
    const began = performance.now();
    await refresh().catch(() => say("This page could not be refreshed, so it may be out of date.", seconds + 1));
    took = (performance.now() - began) / 1000;
  }
}
poll();

// Forms

let arrowing = false;
const items = () => all("[data-item]").filter((item) => item.checkVisibility());
// A call's row stands for all that opens under it.
const itemOf = (one) => one.closest("[data-item]") ?? one.closest(".call")?.querySelector("summary");

function cancel(form) {
  form.reset();
  (itemOf(form) ?? form.querySelector("input")).focus();
}

function questionsOf(call) {
  const place = call?.querySelector("[data-call]");
  const blank = document.getElementById("questions");
  if (place && blank && !place.querySelector("form")) place.append(blank.content.cloneNode(true));
  return place?.querySelector("form");
}
document.addEventListener("toggle", ({ target }) => questionsOf(target), true);

// Moves on to the next question, and from the last to the first thing that is still needed.
function answer(question, yes) {
  question.querySelector(`[value=${yes}]`).click();
  const next = question.nextElementSibling;
  next.querySelector("[type=radio], :invalid, button").focus();
}

// A choice opens the rest of its form. Arrow keys also click, but are only passing through the choices.
document.addEventListener("click", ({ target }) => {
  if (!target.matches(".decide [type=radio]")) return;
  const { owner } = target.form.elements;
  if (owner) owner.value ||= localStorage.getItem("owner") ?? "";
  if (!arrowing && !target.closest(".question")) target.form.querySelector("[type=text]").focus();
});

function labelOfCall(form, call) {
  const answers = Object.fromEntries(all(":checked", form).map((one) => [one.name, one.value === "true"]));
  if (!Object.keys(answers).length) return null;
  return { owner: form.elements.owner?.value, steps: [{ step: Number(call), ...answers }] };
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.post) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  const fields = Object.fromEntries(new FormData(form));
  const call = form.closest("[data-call]")?.dataset.call;
  const body = call ? labelOfCall(form, call) : { ...JSON.parse(form.dataset.body), ...fields };
  if (!body) return say("Not recorded. Answer a question first.");
  const item = itemOf(form);
  const place = items().indexOf(item);
  form.ariaBusy = "true";
  try {
    const response = await fetch(address(form.dataset.post), {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error((await response.json()).error);
  } catch (error) {
    form.ariaBusy = null;
    return say(`Not recorded. ${error.message}`, 10);
  }
  if (fields.owner) localStorage.setItem("owner", fields.owner);
  say(call ? `Recorded for call ${call}.` : `Recorded as ${fields.decision ?? fields.label}.`);
  await refresh({ force: true });
  // A reviewed crossing leaves the queue, so the next one takes its place. A labelled run stays.
  const next = fields.label ? items()[place + 1] : document.getElementById(item?.id);
  if (item) (next ?? items().at(Math.min(place, items().length - 1)))?.focus();
});

// Keys

addEventListener("keyup", () => (arrowing = false));
addEventListener("keydown", (event) => {
  const { key, target } = event;
  arrowing = key.startsWith("Arrow");
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "Escape" && target.form?.dataset.post) return cancel(target.form);
  if (target.matches("input:not([type=radio]), select")) return;
  const item = itemOf(target);
  const question = target.closest(".question");
  const questions = key === "l" && questionsOf(target.closest(".call"));
  if (question && (key === "y" || key === "n")) {
    event.preventDefault();
    return answer(question, key === "y");
  }
  if (questions) {
    questions.closest("details").open = true;
    return questions.elements[0].focus();
  }
  if (key === "j" || key === "k") {
    const list = items();
    list[item ? list.indexOf(item) + (key === "j" ? 1 : -1) : 0]?.focus();
    return;
  }
  const within = [...(item ? all("[data-key]", item) : []), ...all("[data-keys-of-page] [data-key]")];
  const control = within.find((one) => one.dataset.key === key);
  if (!control) return;
  event.preventDefault();
  control.click();
});

if (matchMedia("(max-width: 60rem)").matches) {
  for (const details of all("[data-folds-on-phone]")) details.open = false;
}

// Empty filters stay out of the address.
document.querySelector("form.filters")?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});
