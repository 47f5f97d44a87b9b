// Where a volume is cut. The controls stay hidden for other data.

import { newestOnly } from "./api.js";
import { layoutOf } from "./layout.js";

/** Returns a function that shows a plane. `onChange` gets slice_axis and slice_index. */
export function planeControls(root, outline, onChange) {
  const [axes, slider, caption] = ["select", "input", "output"].map((tag) => root.querySelector(tag));
  axes.addEventListener("change", () => onChange({ slice_axis: axes.value, slice_index: undefined }));
  slider.addEventListener("input", () => onChange({ slice_index: slider.value }));
  return newestOnly(root, async (plane) => {
    const { cut } = await layoutOf(outline, plane);
    root.hidden = !cut;
    if (!cut) return;
    if (!axes.length) axes.append(...Object.entries(cut.choices).map(([axis, label]) => new Option(`across ${label}`, axis)));
    axes.value = cut.axis;
    slider.max = cut.count - 1;
    if (document.activeElement !== slider) slider.value = cut.index;
    caption.value = slider.ariaValueText = cut.caption;
  });
}
