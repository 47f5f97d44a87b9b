// The original, its reconstruction and their difference, with a slider for the time.

import { layersOf, slice } from "./api.js";
import { number } from "./chart.js";
import { FieldView } from "./field.js";
import { layoutOf } from "./layout.js";
import { newestOnly } from "./panel.js";
import { player } from "./player.js";

const LAYERS = ["reconstructed", "original", "difference"]; // in the server's order
const FRAME_MILLISECONDS = 40;
const MOST_FRAMES = 500; // a longer record is played in strides

export class Snapshots {
  #fields;
  #load;
  #loading;

  /** `onChange` gets {time} or {transpose}, and `onPick` a point. */
  constructor(root, outline, onChange, onPick) {
    Object.assign(this, { root, outline, slider: root.querySelector("input"), swap: root.querySelector('[data-control="transpose"]') });
    const { start, step, count } = outline.time;
    const goTo = (index) => onChange({ time: Number((start + step * index).toPrecision(15)) });
    this.slider.addEventListener("input", () => goTo(this.slider.valueAsNumber));
    this.swap.addEventListener("click", () => onChange({ transpose: this.swap.ariaPressed === "true" ? undefined : true }));
    player(root.querySelector('[data-control="play"]'), () => {
      goTo((this.slider.valueAsNumber + Math.ceil(count / MOST_FRAMES)) % count);
      return Promise.all([this.#loading, new Promise((resume) => setTimeout(resume, FRAME_MILLISECONDS))]);
    });
    this.#fields = LAYERS.map((name) => new FieldView(root.querySelector(`[data-plot="${name}"]`), onPick));
    this.#load = newestOnly(root, (wish) => this.#fetch(wish));
  }

  show({ name, unit, error }, time, plane) {
    const { start, step, count } = this.outline.time;
    this.slider.value = time === undefined ? count - 1 : Math.round((time - start) / step);
    this.swap.ariaPressed = Boolean(plane.transpose);
    this.#loading = this.#load({ name, unit, error, time, plane });
  }

  markProbe(point) {
    for (const field of this.#fields) field.markProbe(point);
  }

  async #fetch({ name, unit, error, time, plane }) {
    const [layout, answer] = await Promise.all([
      layoutOf(this.outline, plane),
      slice(this.outline, "snapshot", { variables: name, time, ...plane }),
    ]);
    const layers = layersOf(answer);
    this.swap.hidden = !layout.size;
    this.root.querySelector('[data-control="error"]').textContent = `${answer.quantity}, error ${number(100 * error, 3)}%`;
    this.root.querySelector("output").value = this.slider.ariaValueText = answer.time;
    this.#fields.forEach((field, index) => (field.container.parentElement.hidden = !layers[index]));
    layers.forEach((layer, index) => this.#fields[index].show(layout, layer, unit, `${name}, ${LAYERS[index]}, ${answer.time}`));
  }
}
