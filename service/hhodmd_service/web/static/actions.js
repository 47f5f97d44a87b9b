// What every page has: buttons that send one request, and times in the reader's own zone.

import { announce, request } from "./api.js";

for (const button of document.querySelectorAll("[data-request]")) {
  button.disabled = false;
  button.addEventListener("click", async () => {
    const { confirm: question, body, then } = button.dataset;
    if (question && !confirm(question)) return;
    try {
      await request(...button.dataset.request.split(" "), { json: body && JSON.parse(body) });
      if (then) location.assign(then);
      else location.reload();
    } catch (error) {
      announce(error);
    }
  });
}

for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
