// A variable's modes before its measured spectrum, each one a target for the pointer and the arrow keys.

import { newestOnly, slice } from "./api.js";
import { Chart, add, extent, linear, logarithmic, number, responsive, withUnit } from "./chart.js";

const DECADES = 8; // weaker modes are drawn on the floor
const STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };

const ROOM = 1.15; // beyond the highest frequency

export const described = (mode) => (mode.role ? `${mode.label} (${mode.role})` : mode.label);

export class Spectrum {
  #measured;
  #load;
  #redraw;
  #shown;

  constructor(container, outline, onChoose) {
    Object.assign(this, { container, outline, onChoose });
    this.#redraw = responsive(container);
    this.#load = newestOnly(container, async (name) => {
      const values = new Float64Array((await slice(outline, "spectrum", { variables: name })).bytes);
      this.#measured = { name, frequencies: values.subarray(0, values.length / 2), amplitudes: values.subarray(values.length / 2) };
      this.#redraw(() => this.#draw());
    });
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
    this.#load(variable.name);
  }

  #draw() {
    const { variable, modes, chosen } = this.#shown;
    const { oscillations, time } = this.outline;
    const measured = this.#measured?.name === variable.name ? this.#measured : { amplitudes: [] };
    const strongest = extent([variable.amplitudes, variable.swings, measured.amplitudes])[1] || 1;
    const amplitudes = variable.amplitudes.map((each) => Math.max(each, strongest / 10 ** DECADES));
    const found = [...modes, ...oscillations].map((each) => ROOM * each.frequency);
    const span = extent([[0], found.some(Boolean) ? found : [0.5 / time.step]], 0.04);
    const heights = [Math.min(extent([amplitudes])[0] / 2 || Infinity, strongest / 400), 2.5 * strongest];
    const chart = new Chart(this.container, {
      x: linear(...span),
      y: logarithmic(...heights),
      xLabel: this.outline.frequencyLabel,
      yLabel: withUnit(`Amplitude of ${variable.name}`, variable.unit),
    });
    const within = (value, [low, high]) => Math.min(Math.max(value, low), high);
    if (measured.amplitudes.length) {
      const { frequencies, amplitudes } = measured;
      const shown = amplitudes.map((each, index) => (within(frequencies[index], span) === frequencies[index] ? within(each, heights) : NaN));
      chart.line(frequencies, shown, "measured");
    }
    oscillations.forEach(({ frequency, error }, index) => {
      const [left, right] = [frequency - error, frequency + error].map((each) => chart.x(within(each, span)));
      const y = chart.y(within(variable.swings[index], heights));
      add(chart.svg, "path", { class: "oscillation", d: `M${left} ${y - 7}v14m0 -7H${right}m0 -7v14` });
    });
    for (const [index, mode] of [...modes.entries()].reverse()) {
      const [cx, cy] = [chart.x(mode.frequency), chart.y(amplitudes[index])];
      const peak = add(chart.svg, "g", { class: "peak", "data-mode": index });
      peak.classList.toggle("lasting", mode.lasting);
      peak.classList.toggle("chosen", index === chosen);
      add(peak, "title", {}, `Mode ${index}: ${described(mode)}, mean amplitude ${number(variable.amplitudes[index])}`);
      add(peak, "line", { x1: cx, x2: cx, y1: cy, y2: chart.bottom, "pointer-events": "none" });
      add(peak, "circle", { class: "halo", cx, cy, r: 10 });
      add(peak, "circle", { class: "mark", cx, cy, r: 3.8 });
      peak.addEventListener("click", () => this.onChoose(index));
    }
    if (!modes[chosen]) return;
    const at = chart.x(modes[chosen].frequency);
    const side = at < chart.box.x + 0.7 * chart.box.width ? 1 : -1;
    const label = chart.text(`${modes[chosen].label}: ${number(variable.amplitudes[chosen])} ${variable.unit ?? ""}`, at + 14 * side, chart.y(amplitudes[chosen]) - 2, side > 0 ? "start" : "end");
    label.classList.add("readout");
  }
}
