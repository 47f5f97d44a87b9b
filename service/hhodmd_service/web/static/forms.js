// From a form of web/forms.py to JSON, and from a refusal back to the field at fault.

import { Problem } from "./api.js";
import { complain, withdrawComplaints } from "./complaints.js";
import { valueOf } from "./typed.js";

export const filledIn = (root) => [...root.querySelectorAll("[data-shape]")].filter((input) => input.value.trim());

export function valuesOf(root) {
  const entry = (input) => {
    try {
      return [input.name, valueOf(input)];
    } catch (error) {
      throw new Problem({ detail: error.message, field: input.name });
    }
  };
  return Object.fromEntries(filledIn(root).map(entry));
}

/** The name, tags and parameters that differ from what the page came with. An emptied one is removed. */
export function changedLabels(form) {
  const root = form.querySelector("[data-labels]");
  const now = { name: null, tags: [], parameters: {}, ...valuesOf(root) };
  const changed = [...root.querySelectorAll("[data-shape]")].filter((input) => input.value !== input.defaultValue);
  return Object.fromEntries(changed.map(({ name }) => [name, now[name]]));
}

/** `send` leads to another page, so the form stays locked unless it fails: a second click must not send it again. */
export function onSubmit(form, send) {
  const [button, message] = [form.querySelector("button"), form.querySelector(".problem")];
  button.disabled = false; // it comes disabled, or a quick hand would send the form before this script is there
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (button.disabled) return;
    button.disabled = message.hidden = true;
    withdrawComplaints(form);
    try {
      await send();
    } catch (problem) {
      button.disabled = false;
      const input = form.querySelector(`[name="${CSS.escape(problem.field ?? "")}"]`);
      if (input) return complain(input, problem.message);
      Object.assign(message, { textContent: problem.message, hidden: false }).scrollIntoView({ block: "nearest" });
    }
  });
  // After Back, the browser fills the fields in again. None that counts may stay out of sight.
  addEventListener("pageshow", () => {
    for (const input of filledIn(form)) input.closest("form details")?.setAttribute("open", "");
  });
}
