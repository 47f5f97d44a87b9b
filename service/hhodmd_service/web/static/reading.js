// Makes a dataset of an upload, or of another dataset's file. A new upload is first tried as it is.

import { request } from "./api.js";
import { onSubmit, valuesOf } from "./forms.js";

const form = document.getElementById("reading");
const status = form.querySelector("[role=status]");
const { source, id } = form.dataset;

onSubmit(form, async () => {
  status.textContent = "Reading the file…";
  try {
    const json = { [source]: id, description: valuesOf(form) };
    const response = await request("POST", "/v1/datasets/import", { json, headers: { Prefer: "wait=50" } });
    location.replace(`/datasets/${(await response.json()).id}`);
  } finally {
    status.textContent = "";
  }
});

if (source === "upload") form.requestSubmit();
