// Where a volume is cut. The controls stay hidden for other data.

import { layoutOf } from "./layout.js";
import { newestOnly } from "./panel.js";

/** Returns a function that shows a plane. `onChange` gets slice_axis and slice_index. */
export function planeControls(root, outline, onChange) {
  const [axes, slider, caption] = ["select", "input", "output"].map((tag) => root.querySelector(tag));
  axes.addEventListener("change", () => onChange({ slice_axis: axes.value, slice_index: undefined }));
  slider.addEventListener("input", () => onChange({ slice_index: slider.value }));
  let newest;
  const isNewest = (plane) => JSON.stringify(plane) === JSON.stringify(newest);
  const load = newestOnly(root, async (plane) => {
    const { cut } = await layoutOf(outline, plane);
    root.hidden = !cut;
    if (!cut) return;
    if (!axes.length) axes.append(...Object.entries(cut.choices).map(([axis, label]) => new Option(`across ${label}`, axis)));
    axes.value = cut.axis;
    slider.max = cut.count - 1;
    if (isNewest(plane)) slider.value = cut.index; // a late answer must not pull it from under the hand
    caption.value = slider.ariaValueText = cut.caption;
  });
  return (plane) => load((newest = plane));
}
