// From a form of web/forms.py to JSON, and from a refusal back to the field at fault.

const split = (text, separator) => text.split(separator).map((part) => part.trim());
const lines = (text) => split(text.trim(), "\n");

const SWITCHES = new Map([["yes", true], ["true", true], ["no", false], ["false", false]]);

/** Times go by name, since JSON from JavaScript would drop the point of 2.0 and make it an index. */
function windowOf(text) {
  const parts = split(text, ":").map((part) => part || null);
  const [start_time, stop_time, step] = parts;
  const byTime = [2, 3].includes(parts.length) && [start_time, stop_time].some((end) => /[.e]/i.test(end ?? ""));
  return byTime ? { start_time, stop_time, step } : parts;
}

const READERS = {
  flag: (text) => text === "true",
  list: (text) => (lines(text).length > 1 ? lines(text) : split(text, ",")),
  rows: (text) => lines(text).map((line) => split(line, ",")),
  sweep: (text) => (text.includes(",") ? split(text, ",") : text.trim()),
  window: windowOf,
  switch: (text) => SWITCHES.get(text.trim().toLowerCase()) ?? text.trim(),
  limit: (text) => (/^(null|none)$/i.test(text.trim()) ? null : text.trim()),
};

/** What is no number stays text, for the server to accept (such as "none") or to explain. */
function withNumbers(value) {
  if (Array.isArray(value)) return value.map(withNumbers);
  if (value instanceof Object) return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, withNumbers(each)]));
  return typeof value === "string" && value && Number.isFinite(Number(value)) ? Number(value) : value;
}

function valueOf({ value, dataset }) {
  const read = dataset.shape in READERS ? READERS[dataset.shape](value) : value.trim();
  return dataset.numeric ? withNumbers(read) : read;
}

export function valuesOf(form) {
  const filled = [...form.querySelectorAll("[data-shape]")].filter((input) => input.value.trim());
  return Object.fromEntries(filled.map((input) => [input.name, valueOf(input)]));
}

export function onSubmit(form, send) {
  const [button, message] = [form.querySelector("button"), form.querySelector(".problem")];
  button.disabled = false; // it comes disabled, or a quick hand would send the form before this script is there
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    button.disabled = true;
    message.hidden = true;
    for (const input of form.elements) input.removeAttribute("aria-invalid");
    try {
      await send();
    } catch (problem) {
      Object.assign(message, { textContent: problem.message, hidden: false });
      pointAt(form.elements.namedItem(problem.field ?? ""));
    }
    button.disabled = false;
  });
}

function pointAt(input) {
  if (!input) return;
  input.setAttribute("aria-invalid", "true");
  input.closest("details")?.setAttribute("open", "");
  input.focus();
}
