// A variable's modes: amplitude against frequency, each one a target for the pointer and the arrow keys.

import { Chart, add, extent, linear, logarithmic, number, responsive, withUnit } from "./chart.js";

const DECADES = 8; // weaker modes are drawn on the floor
const STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };

export class Spectrum {
  #redraw;
  #shown;

  constructor(container, outline, onChoose) {
    Object.assign(this, { container, outline, onChoose });
    this.#redraw = responsive(container);
    container.addEventListener("keydown", (event) => {
      if (!(event.key in STEPS)) return;
      event.preventDefault();
      const { modes, chosen } = this.#shown;
      const order = [...modes.keys()].sort((a, b) => modes[a].frequency - modes[b].frequency);
      onChoose(order[order.indexOf(chosen) + STEPS[event.key]] ?? chosen);
    });
  }

  show(variable, chosen) {
    if (this.#shown?.variable === variable && this.#shown.chosen === chosen) return;
    this.#shown = { variable, chosen, modes: this.outline.clusters[variable.cluster] };
    this.container.dataset.colour = variable.colour;
    this.#redraw(() => this.#draw());
  }

  #draw() {
    const { variable, modes, chosen } = this.#shown;
    const strongest = extent([variable.amplitudes])[1] || 1;
    const amplitudes = variable.amplitudes.map((each) => Math.max(each, strongest / 10 ** DECADES));
    const chart = new Chart(this.container, {
      x: linear(...extent([[0], modes.map((mode) => mode.frequency)], 0.04)),
      y: logarithmic(Math.min(extent([amplitudes])[0] / 2, strongest / 400), 2.5 * strongest),
      xLabel: this.outline.frequencyLabel,
      yLabel: withUnit(`Mean amplitude of ${variable.name}`, variable.unit),
    });
    for (const [index, mode] of [...modes.entries()].reverse()) {
      const [cx, cy] = [chart.x(mode.frequency), chart.y(amplitudes[index])];
      const peak = add(chart.svg, "g", { class: "peak", "data-mode": index });
      peak.classList.toggle("lasting", mode.lasting);
      peak.classList.toggle("chosen", index === chosen);
      add(peak, "title", {}, `Mode ${index}: ${mode.label}, amplitude ${number(variable.amplitudes[index], 3)}`);
      add(peak, "line", { x1: cx, x2: cx, y1: cy, y2: chart.bottom, "pointer-events": "none" });
      add(peak, "circle", { class: "halo", cx, cy, r: 10 });
      add(peak, "circle", { class: "mark", cx, cy, r: 3.8 });
      peak.addEventListener("click", () => this.onChoose(index));
    }
    if (!modes[chosen]) return;
    const at = chart.x(modes[chosen].frequency);
    const side = at < chart.box.x + 0.7 * chart.box.width ? 1 : -1;
    const label = chart.text(modes[chosen].label, at + 14 * side, chart.y(amplitudes[chosen]) - 2, side > 0 ? "start" : "end");
    label.classList.add("readout");
  }
}
