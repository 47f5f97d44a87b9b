// Starts a job: on a dataset, or as another job with changes.

import { create } from "./api.js";
import { changedLabels, filledIn, onSubmit, valuesOf } from "./forms.js";

const form = document.getElementById("analysis");
const [options, status] = ["[data-options]", "[role=status]"].map((each) => form.querySelector(each));

onSubmit(form, async () => {
  const { url, dataset } = form.dataset;
  const job = await create(url, { dataset, spec: valuesOf(options), ...changedLabels(form) });
  location.assign(`/jobs/${job.id}`);
});

/** The panel may be closed on options that are filled in, so the text beside Run names them. */
function sayWhatApplies() {
  const given = filledIn(options).map((input) => `${input.name} = ${(input.selectedOptions?.[0].text ?? input.value).trim().slice(0, 40)}`);
  status.textContent = given.length ? `With ${given.join("; ")}.` : "With the defaults, which calibrate themselves.";
}

form.addEventListener("input", sayWhatApplies);
addEventListener("pageshow", sayWhatApplies);
sayWhatApplies();
form.querySelector("button").focus({ preventScroll: true });
