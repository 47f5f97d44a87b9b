// Follows a job until it ends. The same address then shows its result.

const [bar, stage] = ["progress", "stage"].map((id) => document.getElementById(id));
const events = new EventSource(bar.dataset.events);

events.addEventListener("job", ({ data }) => {
  const job = JSON.parse(data);
  bar.value = job.progress;
  stage.textContent = job.status === "queued" ? "Waiting for a worker" : (job.stage ?? job.status);
  if (job.finished_at) {
    events.close();
    // A name that is being typed must not be lost. Saving it reloads the page.
    if (document.getElementById("labels")?.hidden === false) stage.textContent = `It has ended (${job.status}). Save, or reload, to see it.`;
    else location.reload();
  }
});

// The browser reconnects by itself after a break, but not after a refusal.
events.addEventListener("error", () => {
  if (events.readyState === EventSource.CLOSED) setTimeout(() => location.reload(), 3000);
});
