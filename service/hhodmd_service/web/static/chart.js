// Axes in SVG. Text goes in as text nodes, never as markup.

const SVG = "http://www.w3.org/2000/svg";
const LETTER = 6.4; // pixels across
const LEAST_HEIGHT = 130; // pixels: a flatter picture is stretched to this
const SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹";

export function add(parent, tag, attributes = {}, text = "") {
  const element = parent.appendChild(document.createElementNS(SVG, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(text);
  return element;
}

export function number(value, digits = 4) {
  const size = Math.abs(value);
  const rounded = Number(value.toPrecision(Math.min(Math.max(digits, 1), 15)));
  return (size && (size < 1e-4 || size >= 1e6) ? rounded.toExponential() : String(rounded)).replace("e+", "e").replaceAll("-", "−");
}

/** The significant digits that tell values of this size apart, when they differ by `resolution`. */
export const digitsFor = (values, resolution) => 1 + Math.floor(Math.log10(Math.max(...values.map(Math.abs), resolution))) - Math.floor(Math.log10(resolution)) || 4;

export const withUnit = (quantity, unit) => (unit ? `${quantity} [${unit}]` : quantity);

export function linear(low, high) {
  const [from, to] = high > low ? [low, high] : [low - (Math.abs(low) || 1), high + (Math.abs(high) || 1)];
  return {
    share: (value) => (value - from) / (to - from),
    ticks(count) {
      const decade = 10 ** Math.floor(Math.log10((to - from) / count));
      const step = decade * [1, 2, 5, 10].find((each) => (to - from) / (each * decade) <= count * 1.25);
      const first = Math.ceil(from / step - 1e-9);
      const length = Math.min(Math.floor(to / step + 1e-9) - first + 1, 50);
      if (length < 2 && count < 8) return this.ticks(count + 1); // one tick alone gives no scale
      return Array.from({ length }, (_, index) => (first + index) * step).map((value) => [value, number(value, 15)]);
    },
  };
}

export function logarithmic(low, high) {
  const powers = linear(Math.log10(low), Math.log10(high));
  const label = (power) => `10${power < 0 ? "⁻" : ""}${[...String(Math.abs(power))].map((digit) => SUPERSCRIPTS[digit]).join("")}`;
  return {
    share: (value) => powers.share(Math.log10(value)),
    ticks: (count) => powers.ticks(count).filter(([power]) => Number.isInteger(power)).map(([power]) => [10 ** power, label(power)]),
  };
}

/** The least and greatest finite values, moved apart by a share of their distance. */
export function extent(arrays, margin = 0) {
  let [low, high] = [Infinity, -Infinity];
  for (const array of arrays) for (const value of array) if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return low > high ? [0, 1] : [low - margin * (high - low), high + margin * (high - low)];
}

/** Calls `draw` now and whenever the element's size changes. Returns a function that replaces `draw`. */
export function responsive(element) {
  let current;
  const redraw = () => element.clientWidth && current?.();
  new ResizeObserver(redraw).observe(element);
  return (draw) => {
    current = draw;
    redraw();
  };
}

export class Chart {
  /** Replaces the container's SVG. With `aspect`, the plot has that height over width, and is centred. */
  constructor(container, { x, y, xLabel, yLabel, aspect, right = 10, grid = true }) {
    container.querySelector("svg")?.remove();
    const [fullWidth, fullHeight] = [container.clientWidth, container.clientHeight];
    this.svg = add(container, "svg", { width: fullWidth, height: fullHeight });
    const left = 26 + LETTER * Math.max(2, ...y.ticks(fullHeight / 55).map(([, label]) => label.length));
    let [width, height] = [fullWidth - left - right, fullHeight - 46];
    if (aspect) [width, height] = [Math.min(width, height / aspect), Math.min(height, Math.max(width * aspect, LEAST_HEIGHT))];
    this.box = { x: left + (fullWidth - left - right - width) / 2, y: 10 + (fullHeight - 46 - height) / 2, width, height };
    this.x = (value) => this.box.x + width * x.share(value);
    this.y = (value) => this.box.y + height * (1 - y.share(value));
    this.bottom = this.box.y + height;

    for (const [value, label] of y.ticks(Math.max(2, height / 50))) {
      const at = this.y(value);
      if (grid) add(this.svg, "line", { class: "grid", x1: this.box.x, x2: this.box.x + width, y1: at, y2: at });
      add(this.svg, "path", { class: "frame", d: `M${this.box.x} ${at}h-4` });
      this.text(label, this.box.x - 6, at + 4, "end");
    }
    const ticks = x.ticks(Math.max(2, width / (grid ? 70 : 52)));
    const needed = 8 + LETTER * Math.max(...ticks.map(([, label]) => label.length));
    const stride = ticks.length > 1 ? Math.ceil(needed / (this.x(ticks[1][0]) - this.x(ticks[0][0]))) : 1;
    for (const [index, [value, label]] of ticks.entries()) {
      add(this.svg, "path", { class: "frame", d: `M${this.x(value)} ${this.bottom}v4` });
      if (index % stride === 0) this.text(label, this.x(value), this.bottom + 16);
    }
    add(this.svg, "rect", { class: "frame", ...this.box });
    this.text(xLabel, this.box.x + width / 2, this.bottom + 32);
    this.upright(yLabel, this.box.x - left + 12);
  }

  text(content, x, y, anchor = "middle") {
    return add(this.svg, "text", { x, y, "text-anchor": anchor }, content);
  }

  /** Shows what `describe` says of the place under the pointer, given as shares of the plot from its lower left. */
  readOut(describe) {
    const [x, y] = [this.box.x + 6, this.box.y + 15];
    const readout = add(this.svg, "text", { class: "readout", x, y });
    const show = (text) => {
      readout.textContent = text;
      readout.setAttribute("x", Math.max(0, Math.min(x, this.svg.clientWidth - readout.getComputedTextLength())));
    };
    for (const type of ["pointermove", "pointerdown"]) this.svg.addEventListener(type, (event) => show(describe(...this.sharesAt(event))));
    this.svg.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || show(describe(NaN, NaN)));
  }

  sharesAt({ clientX, clientY }) {
    const [{ left, top }, { x, y, width, height }] = [this.svg.getBoundingClientRect(), this.box];
    return [(clientX - left - x) / width, 1 - (clientY - top - y) / height];
  }

  upright(content, x) {
    const [y, shown] = [this.box.y + this.box.height / 2, content.length > 36 ? `${content.slice(0, 35)}…` : content];
    this.text(shown, x, y).setAttribute("transform", `rotate(-90 ${x} ${y})`);
  }

  /** A path through the points, broken where a value is missing. */
  path(xs, ys) {
    const step = (index) => `${Number.isFinite(ys[index - 1]) ? "L" : "M"}${this.x(xs[index]).toFixed(1)} ${this.y(ys[index]).toFixed(1)}`;
    return Array.from(ys, (value, index) => (Number.isFinite(value) ? step(index) : "")).join("");
  }

  line(xs, ys, kind = "") {
    return add(this.svg, "path", { class: `line ${kind}`, d: this.path(xs, ys) });
  }
}
