// The history at one point, with its forecast.

import { query, request, slice } from "./api.js";
import { Chart, add, digitsFor, extent, linear, number, responsive, withUnit } from "./chart.js";
import { complain, withdrawComplaints } from "./complaints.js";
import { newestOnly } from "./panel.js";
import { numbersOf } from "./typed.js";

export class Probe {
  #redraw;
  #load;
  #wish;
  #shown;
  #typed;

  /** `onChange` gets {point} or {grow}, and `onShown` the point that is drawn. */
  constructor(root, outline, onChange, onShown) {
    const [point, position, grow] = ["point", "position", "grow"].map((name) => root.querySelector(`[name=${name}]`));
    Object.assign(this, { root, outline, onChange, grow, plot: root.querySelector(".plot") });
    point?.addEventListener("change", () => this.#move(point, (indices) => this.#checked(indices)));
    position?.addEventListener("change", () => this.#move(position, (place) => this.#nearest(place)));
    grow?.addEventListener("change", () => onChange({ grow: grow.checked || undefined }));
    // A masked point stays chosen, with the reason in place of its history. Only one beyond the grid leaves the address.
    root.addEventListener("refused", (event) => {
      if (!this.#wish.point || !this.#isInGrid(this.#wish.point.map(Number))) return;
      event.stopPropagation();
      this.#shown = undefined;
      root.querySelector("[role=status]")?.replaceChildren();
      if (point) point.value = this.#wish.point.join(", ");
      if (position && position !== document.activeElement) position.value = "";
      onShown(this.#wish.point.map(Number));
    });
    this.plot.setAttribute("role", "img");
    this.#redraw = responsive(this.plot);
    this.#load = newestOnly(root, async (wish) => {
      const answer = await slice(outline, "history", wish);
      withdrawComplaints(root);
      if (point) point.value = answer.point.join(", ");
      this.#shown = answer;
      if (position) this.#showPosition(position);
      this.plot.setAttribute("aria-label", `History and forecast of ${answer.label} at ${answer.place}`);
      this.#redraw(() => this.#draw(answer));
      onShown(answer.point);
    });
  }

  show(wish) {
    if (this.grow) this.grow.checked = Boolean(wish.grow);
    this.#load((this.#wish = wish));
  }

  /** The point that is shown may lie far from what was typed, as in a hole of a mesh. */
  #showPosition(input) {
    const { position, point } = this.#shown;
    const text = (place) => place.map((each) => number(each, 6)).join(", ");
    input.value = text(position);
    const hasMoved = String(this.#typed?.point) === String(point) && text(this.#typed.position) !== input.value;
    this.root.querySelector("[role=status]").textContent = hasMoved ? `This is the point nearest to ${text(this.#typed.position)}.` : "";
  }

  /** Only a point that exists enters the view, so a mistyped one changes nothing. */
  async #move(input, find) {
    withdrawComplaints(this.root);
    this.root.querySelector("[role=status]").textContent = "";
    try {
      const numbers = numbersOf(input.value, input.name === "position" ? this.outline.coordinates : []);
      this.onChange({ point: numbers.length ? await find(numbers) : [] });
    } catch (problem) {
      complain(input, problem.message);
    }
  }

  #isInGrid(indices) {
    const { space } = this.outline;
    return indices.length === space.length && indices.every((index, axis) => Number.isInteger(index) && index >= 0 && index < space[axis]);
  }

  #checked(indices) {
    if (this.#isInGrid(indices)) return indices;
    const { space } = this.outline;
    const [first, last] = [space.map(() => 0), space.map((length) => length - 1)].map((each) => each.join(", "));
    throw new Error(`That is not in a grid of shape (${space.join(", ")}). Type one index for each axis, from ${first} to ${last}.`);
  }

  async #nearest(position) {
    const { url, coordinates } = this.outline;
    if (position.length !== coordinates.length || !position.every(Number.isFinite)) {
      throw new Error(`Type a number for each of ${coordinates.join(", ")}, with commas between them.`);
    }
    const point = await (await request("GET", `${url}/view/nearest?${query({ position })}`)).json();
    this.#typed = { position, point };
    if (String(point) === String(this.#shown?.point)) this.#showPosition(this.root.querySelector("[name=position]")); // nothing will be fetched
    return point;
  }

  #draw({ bytes, lengths, label }) {
    let offset = 0;
    const [times, model, stamps, original] = lengths.map((length) => new Float64Array(bytes, 8 * (offset += length) - 8 * length, length));
    const { start, step, count, unit } = this.outline.time;
    const heights = extent([model, original ?? []], 0.08);
    const chart = new Chart(this.plot, { x: linear(times[0], times.at(-1)), y: linear(...heights), xLabel: withUnit("Time", unit), yLabel: label });
    const last = times.findLastIndex((time) => time <= start + step * (count - 1 + 1e-6));
    const { box } = chart;
    add(chart.svg, "rect", { class: "ahead", ...box, x: chart.x(times[last]), width: box.x + box.width - chart.x(times[last]) });
    if (original) chart.line(stamps, original, "original");
    chart.line(times.subarray(0, last + 1), model.subarray(0, last + 1));
    chart.line(times.subarray(last), model.subarray(last), "forecast");

    const cursor = add(chart.svg, "path", { class: "cursor" });
    const value = (each) => number(each, digitsFor(heights, (heights[1] - heights[0]) / 1e3));
    const nearest = (list, time) => list.reduce((best, each, index) => (Math.abs(each - time) < Math.abs(list[best] - time) ? index : best), 0);
    chart.readOut((across) => {
      cursor.setAttribute("d", "");
      if (!(across >= 0 && across <= 1)) return "";
      const wanted = times[0] + across * (times.at(-1) - times[0]);
      const stored = original?.length && wanted <= stamps.at(-1) + step / 2 ? nearest(stamps, wanted) : undefined;
      const time = stamps?.[stored] ?? Math.min(start + step * Math.round((wanted - start) / step), times.at(-1));
      const place = Math.min(Math.max((time - times[0]) / (times.at(-1) - times[0]), 0), 1) * (times.length - 1);
      const index = Math.min(Math.floor(place), times.length - 2);
      const fitted = model[index] + (place - index) * (model[index + 1] - model[index]);
      cursor.setAttribute("d", `M${chart.x(time)} ${box.y}V${chart.bottom}`);
      const values = [Number.isFinite(original?.[stored]) && `original ${value(original[stored])}`, `${place > last + 0.5 ? "forecast" : "reconstructed"} ${value(fitted)}`];
      return `t = ${number(time, digitsFor([time], step / 100))} ${unit ?? ""}`.trim() + `: ${values.filter(Boolean).join(", ")}`;
    });
  }
}
