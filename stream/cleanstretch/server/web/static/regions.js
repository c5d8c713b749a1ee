// Regions that keep themselves current.

import { morph } from "./morph.js";
import { address, all, firstOf, itemOf, rowsAround, say } from "./page.js";

const pause = document.getElementById("pause");
let latest = 0;
let timer;

// Never fails: the page says that it may be out of date.
export async function refresh() {
  const turn = ++latest;
  const began = performance.now();
  const page = await newerCopy().catch(() => null);
  if (turn !== latest) return;
  if (page) show(page);
  else say("This page could not be refreshed, so it may be out of date.");
  pause?.classList.toggle("stale", !page);
  schedule((performance.now() - began) / 1000, !page);
}

async function newerCopy() {
  const source = document.querySelector("[data-poll]")?.dataset.poll || location.pathname + location.search;
  const response = await fetch(address(source), { signal: AbortSignal.timeout(20000) });
  return response.ok ? new DOMParser().parseFromString(await response.text(), "text/html") : null;
}

function show(page) {
  const focused = document.activeElement;
  const around = rowsAround(itemOf(focused));
  const news = all("[data-news]", page).filter((one) => !document.getElementById(one.id));
  for (const region of all("[data-region]")) {
    const next = page.getElementById(region.id);
    if (next) morph(region, next);
  }
  if (document.activeElement !== focused) {
    (focused.isConnected ? focused : firstOf(around))?.focus({ preventScroll: true });
  }
  for (const { id } of news) document.getElementById(id)?.toggleAttribute("data-fresh", true);
  if (news.length) say(`New crossing: ${news[0].dataset.news}`);
}

function schedule(took = 0, failed = false) {
  clearTimeout(timer);
  const polled = document.querySelector("[data-poll]");
  if (!polled && !failed) return;
  // A page that is costly to make, such as a very long open run, is asked for less often.
  const seconds = Math.max(Number(polled?.dataset.seconds ?? 2), Math.min(took * 5, 30));
  const idle = () => document.hidden || pause?.classList.contains("paused");
  timer = setTimeout(() => (idle() ? schedule(0, failed) : refresh()), seconds * 1000);
}
schedule();

if (pause) {
  pause.hidden = false;
  pause.onclick = () => {
    const paused = pause.classList.toggle("paused");
    pause.textContent = paused ? "Resume" : "Pause";
    if (paused) latest++; // An answer that is on its way is dropped.
    else refresh();
  };
}
