// Submits a job; or, while the file is being read, waits for that to end.

import { announce, request } from "./api.js";
import { onSubmit, valuesOf } from "./forms.js";

const [form, converting] = ["analysis", "converting"].map((id) => document.getElementById(id));

if (form) {
  onSubmit(form, async () => {
    const name = form.elements.namedItem("name").value.trim() || null;
    const json = { dataset: form.dataset.dataset, spec: valuesOf(form), name };
    const job = await (await request("POST", "/v1/jobs", { json })).json();
    location.assign(`/jobs/${job.id}`);
  });
  form.querySelector("button").focus({ preventScroll: true });
}

if (converting) {
  request("GET", converting.dataset.url, { headers: { Prefer: "wait=30" } }).then(() => location.reload(), announce);
}
