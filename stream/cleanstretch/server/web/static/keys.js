// The keyboard.

import { cancel, questionsOf } from "./forms.js";
import { all, itemOf, items } from "./page.js";

let arrowing = false;

// Moves on to the next question, and from the last to the first thing that is still needed.
function answer(question, yes) {
  question.querySelector(`[value=${yes}]`).click();
  question.nextElementSibling.querySelector("[type=radio], :invalid, button").focus();
}

// A choice opens the rest of its form. Arrow keys also click, but are only passing through the choices.
document.addEventListener("click", ({ target }) => {
  if (!target.matches(".decide [type=radio]")) return;
  const { owner } = target.form.elements;
  if (owner) owner.value ||= localStorage.getItem("owner") ?? "";
  if (!arrowing && !target.closest(".question")) target.form.querySelector("[type=text]").focus();
});

addEventListener("keyup", () => (arrowing = false));
addEventListener("keydown", (event) => {
  const { key, target } = event;
  arrowing = key.startsWith("Arrow");
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const item = itemOf(target);
  const form = target.form ?? item?.querySelector("form");
  if (key === "Escape" && form?.dataset.post) return cancel(form);
  if (target.matches("input:not([type=radio]), select")) return;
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
