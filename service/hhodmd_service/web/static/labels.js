// Changes a job's name, tags and parameters.

import { request } from "./api.js";
import { changedLabels, onSubmit } from "./forms.js";

const [form, opener] = ["labels", "edit-labels"].map((id) => document.getElementById(id));

opener.disabled = false;
opener.addEventListener("click", () => {
  form.hidden = !form.hidden;
  opener.ariaExpanded = !form.hidden;
  form.querySelector("input").focus();
});

onSubmit(form, async () => {
  const json = changedLabels(form);
  if (Object.keys(json).length) await request("PATCH", form.dataset.url, { json });
  location.reload();
});
