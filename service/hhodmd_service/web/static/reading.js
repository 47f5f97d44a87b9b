// Makes a dataset of an upload, or of another dataset's file. A new upload is first tried as it is.
// The server goes on reading through a reload. So the attempt is kept in the history, and taken up again by its key.

import { Problem, create, newKey } from "./api.js";
import { filledIn, onSubmit, valuesOf } from "./forms.js";

const form = document.getElementById("reading");
const status = form.querySelector("[role=status]");
const { source, id } = form.dataset;

// The first try of an upload is the same request in every tab.
const firstKey = (typed) => (source === "upload" && !typed.length ? id : newKey());

async function read(json, key) {
  const dataset = await create("/v1/datasets/import", json, { key, wait: 50 });
  if (dataset.error) throw new Problem(dataset.error);
  return dataset;
}

onSubmit(form, async () => {
  const json = { [source]: id, description: valuesOf(form) };
  const typed = filledIn(form).map((input) => [input.name, input.value]);
  const key = JSON.stringify(history.state?.typed) === JSON.stringify(typed) ? history.state.key : firstKey(typed);
  history.replaceState({ typed, key }, "");
  status.textContent = "Reading the file…";
  try {
    // The earlier attempt removes its dataset if it fails. Reading again then finds the reason.
    const dataset = await read(json, key).catch((problem) => (problem.status === 404 ? read(json, key) : Promise.reject(problem)));
    location.replace(`/datasets/${dataset.id}`);
  } catch (problem) {
    if (problem.status) history.replaceState(null, "");
    status.textContent = "";
    throw problem;
  }
});

if (history.state) {
  for (const input of filledIn(form)) input.value = "";
  for (const [name, value] of history.state.typed) form.querySelector(`[name=${name}]`).value = value;
  form.closest("details")?.setAttribute("open", "");
}
if (history.state || source === "upload") form.requestSubmit();
