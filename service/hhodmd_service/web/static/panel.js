// A panel that fetches what it shows. If that fails, it says so in place of a picture that no longer fits its label.

import { announce } from "./api.js";

/**
 * Runs `work` for one wish at a time, then for the newest one if that is another.
 * So a dragged slider builds no queue, and a slow answer never replaces a later one.
 */
export function newestOnly(element, work) {
  let wish, done, running;
  const start = () => (wish === done ? running : (running ??= run()));
  const report = failureNote(element, start);
  async function run() {
    let problem;
    element.setAttribute("aria-busy", "true");
    while (done !== wish) {
      done = wish;
      problem = await work(JSON.parse(done)).then(() => undefined, (error) => error);
    }
    element.setAttribute("aria-busy", "false");
    running = undefined;
    report(problem);
    if (!problem) return;
    done = undefined; // so that the same wish is tried again
    element.dispatchEvent(new CustomEvent("refused", { detail: problem, bubbles: true }));
  }
  addEventListener("online", start);
  return (next) => {
    wish = JSON.stringify(next);
    return start();
  };
}

function failureNote(element, retry) {
  const note = Object.assign(document.createElement("p"), { className: "problem failure", role: "alert" });
  const button = Object.assign(document.createElement("button"), { textContent: "Try again", onclick: retry });
  return (problem) => {
    element.classList.toggle("stale", Boolean(problem));
    if (!problem) return note.remove();
    const mayPass = problem.status !== 422;
    note.replaceChildren(problem.message, ...(mayPass ? [" ", button] : []));
    element.append(note);
    for (const picture of element.querySelectorAll("[role=img]")) picture.removeAttribute("aria-label");
  };
}

/** An address may have been mistyped or cut short. What the server refuses of it goes, and the rest is shown. */
export function dropRefused(state) {
  addEventListener("refused", ({ detail: problem }) => {
    if (problem.status !== 422 || state.text(problem.field) === undefined) return;
    announce(problem);
    state.set({ [problem.field]: undefined });
  });
}
