// A preview of one of the engine's figures, with links to it in each format.

import { newestOnly, query, request } from "./api.js";

// Which parts of the view each figure follows. The others are of the whole result.
const PLANE = ["slice_axis", "slice_index", "transpose"];
const FOLLOWS = {
  spectrum: ["variables"],
  modes: ["variables", "modes", "part", ...PLANE],
  phase: ["variables", "frequency", ...PLANE],
  track: ["variables"],
  animation: ["variables", "modes", ...PLANE],
  reconstruction: ["variables", "time", ...PLANE],
  probe: ["variables", "point", ...PLANE],
};

/** Returns a function that takes the view, as the figures' options. */
export function figureGallery(root, outline) {
  const [image, status, links] = ["img", "[role=status]", '[data-control="formats"]'].map((each) => root.querySelector(each));
  const reference = root.querySelector('[data-control="reference"]');
  reference.append(...outline.variables.map(({ name }) => new Option(name, name)));
  let [view, inSight] = [{}, false];

  const preview = newestOnly(root, async ({ url, description }) => {
    Object.assign(status, { textContent: "Drawing…", hidden: false });
    try {
      const blob = await (await request("GET", url)).blob();
      URL.revokeObjectURL(image.src);
      Object.assign(image, { src: URL.createObjectURL(blob), alt: description, hidden: false });
      status.textContent = description;
    } catch (problem) {
      [status.textContent, image.hidden] = [problem.message, true];
    }
  });

  function update() {
    const chosen = root.querySelector("input:checked");
    if (!chosen) return;
    const options = Object.fromEntries((FOLLOWS[chosen.value] ?? []).map((name) => [name, view[name]]));
    reference.parentElement.hidden = chosen.value !== "phase";
    if (chosen.value === "phase" && reference.selectedIndex > 0) options.variables = [view.variables, reference.value];
    const url = (format) => `${outline.url}/figures/${chosen.value}?${query({ ...options, format })}`;
    const formats = chosen.dataset.formats.split(" ");
    const link = (format) => ({ href: url(format), download: "", className: "button", textContent: `Download ${format.toUpperCase()}` });
    links.replaceChildren(...formats.map((format) => Object.assign(document.createElement("a"), link(format))));
    // Drawing takes the server a while, which must not slow the exploring above.
    if (inSight) preview({ url: url(formats[0]), description: chosen.dataset.description });
  }

  root.addEventListener("change", update);
  new IntersectionObserver((changes) => {
    inSight = changes.at(-1).isIntersecting;
    update();
  }).observe(root);
  return (next) => {
    view = next;
    update();
  };
}
