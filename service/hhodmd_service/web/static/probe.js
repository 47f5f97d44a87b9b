// The history at one point, with its forecast.

import { newestOnly, slice } from "./api.js";
import { Chart, add, extent, linear, responsive, withUnit } from "./chart.js";

export class Probe {
  #redraw;

  /** `onPick` gets a point that was typed, and `onShown` the one that is drawn. */
  constructor(root, outline, onPick, onShown) {
    Object.assign(this, { outline, plot: root.querySelector(".plot") });
    const input = root.querySelector("input");
    input?.addEventListener("change", () => onPick(input.value.split(/[\s,;()]+/).filter(Boolean)));
    this.plot.setAttribute("role", "img");
    this.#redraw = responsive(this.plot);
    this.show = newestOnly(root, async (wish) => {
      const answer = await slice(outline, "history", wish);
      if (input) input.value = answer.point.join(", ");
      this.plot.setAttribute("aria-label", `History and forecast of ${answer.label} at (${answer.point.join(", ")})`);
      this.#redraw(() => this.#draw(answer));
      onShown(answer.point);
    });
  }

  #draw({ bytes, lengths, label }) {
    let offset = 0;
    const [times, model, stamps, original] = lengths.map((length) => new Float64Array(bytes, 8 * (offset += length) - 8 * length, length));
    const { start, step, count, unit } = this.outline.time;
    const chart = new Chart(this.plot, {
      x: linear(times[0], times.at(-1)),
      y: linear(...extent([model, original ?? []], 0.08)),
      xLabel: withUnit("Time", unit),
      yLabel: label,
    });
    const last = times.findLastIndex((time) => time <= start + step * (count - 1 + 1e-6));
    const { box } = chart;
    add(chart.svg, "rect", { class: "ahead", ...box, x: chart.x(times[last]), width: box.x + box.width - chart.x(times[last]) });
    if (original) chart.line(stamps, original, "original");
    chart.line(times.subarray(0, last + 1), model.subarray(0, last + 1));
    chart.line(times.subarray(last), model.subarray(last), "forecast");
  }
}
