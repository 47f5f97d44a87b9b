// A spectrum, and the mode that is chosen in it.

import { layersOf, newestOnly, slice } from "./api.js";
import { FieldView } from "./field.js";
import { layoutOf } from "./layout.js";
import { player } from "./player.js";
import { Spectrum, described } from "./spectrum.js";

const PERIOD_SECONDS = 1.8;

/** The index of the mode whose frequency and growth rate are most like those of `like`. */
export function nearestMode(modes, like) {
  const distance = (mode) => Math.hypot(mode.omega - like.omega, mode.growth - like.growth);
  return like ? modes.reduce((best, mode, index) => (distance(mode) < distance(modes[best]) ? index : best), 0) : 0;
}

export class ModeBrowser {
  #controls;
  #spectrum;
  #field;
  #load;
  #variable;
  #layers = [];
  #direction = 0;

  /** `onChange` gets {mode} or {part}, and `onPick` a point. */
  constructor(root, outline, onChange, onPick) {
    this.outline = outline;
    const [card, plot] = ['[data-card="mode"]', '[data-plot="mode"]'].map((each) => root.querySelector(each));
    const [mode, part, play] = ["mode", "part", "play"].map((name) => card.querySelector(`[data-control="${name}"]`));
    this.#controls = { mode, part, play };
    plot.hidden = part.hidden = play.hidden = !outline.hasField;
    card.classList.toggle("bare", !outline.hasField);
    mode.addEventListener("change", () => onChange({ mode: Number(mode.value) }));
    part.addEventListener("change", () => onChange({ part: part.value }));
    player(play, (seconds) => this.#turn(seconds / PERIOD_SECONDS), () => this.#turn(0));
    this.#spectrum = new Spectrum(root.querySelector('[data-plot="spectrum"]'), outline, (index) => onChange({ mode: index }));
    this.#field = new FieldView(plot, onPick);
    this.#load = newestOnly(plot, (wish) => this.#fetch(wish));
  }

  show(variable, index, part, plane) {
    const [modes, controls] = [this.outline.clusters[variable.cluster], this.#controls];
    if (this.#variable !== variable) {
      controls.mode.replaceChildren(...modes.map((mode, place) => new Option(`${place}: ${described(mode)}`, place)));
    }
    this.#variable = variable;
    controls.mode.value = index;
    controls.part.value = part;
    controls.play.disabled = part !== "peak" || !modes[index]?.omega;
    if (controls.play.disabled) controls.play.setAttribute("aria-pressed", "false");
    this.#spectrum.show(variable, index);
    this.#field.container.hidden = !(this.outline.hasField && modes[index]);
    if (this.#field.container.hidden) return;
    this.#load({ name: variable.name, unit: part === "phase" ? "rad" : variable.unit, index, mode: modes[index], part, plane });
  }

  markProbe(point) {
    this.#field.markProbe(point);
  }

  async #fetch({ name, unit, index, mode, part, plane }) {
    const [layout, answer] = await Promise.all([
      layoutOf(this.outline, plane),
      slice(this.outline, "mode", { variables: name, modes: index, part, ...plane }),
    ]);
    [this.#layers, this.#direction] = [layersOf(answer), Math.sign(mode.omega)];
    this.#field.show(layout, this.#layers[0], unit, `Mode ${index} of ${name}, ${mode.label}`);
  }

  /** The real part after some periods. Zero lies at the middle of the scale. */
  #turn(periods) {
    if (this.#layers.length < 2) return;
    const [[real, imaginary], angle] = [this.#layers.map((layer) => layer.shares), 2 * Math.PI * periods * this.#direction];
    const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
    this.#field.paint(real.map((share, place) => 0.5 + (share - 0.5) * cos - (imaginary[place] - 0.5) * sin));
  }
}
