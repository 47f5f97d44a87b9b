import { request } from "./api.js";
import { onSubmit } from "./forms.js";

const form = document.getElementById("signin");

onSubmit(form, async () => {
  const key = form.elements.key.value.trim();
  if (/[^ -~]/.test(key)) throw new Error("A key has only plain letters, digits and signs. Copy it again.");
  await request("POST", "/v1/session", { headers: { Authorization: `Bearer ${key}` } }).catch((problem) => {
    throw problem.status === 401 ? new Error("This key is unknown, or was revoked.") : problem;
  });
  if (form.dataset.next) location.replace(form.dataset.next);
  else location.reload();
});
