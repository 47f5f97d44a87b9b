// Which cells of a result are shown, and where. One layout serves every variable, mode and time.

import { slice } from "./api.js";
import { digitsFor, number } from "./chart.js";

const WIDE = 0.45; // height over width: a flatter picture gets a row to itself
const latest = new Map();

/** `plane` holds slice_axis, slice_index and transpose. */
export function layoutOf(outline, plane) {
  const key = JSON.stringify(plane);
  if (latest.get(outline)?.key !== key) {
    const layout = slice(outline, "layout", plane).then((answer) => new Layout(answer, outline.coordinates));
    layout.catch(() => latest.delete(outline));
    latest.set(outline, { key, layout });
  }
  return latest.get(outline).layout;
}

class Layout {
  constructor({ bytes, ...about }, coordinates) {
    Object.assign(this, about);
    this.isWide = Boolean(this.size) && this.aspect < WIDE;
    this.isPhysical = this.labels.every((label) => coordinates.includes(label));
    const [first, rest] = [new Float64Array(bytes, 0, this.count), 8 * this.count];
    if (this.size) [this.cells, this.pixels] = [first, new Int32Array(bytes, rest)];
    else [this.positions, this.cells] = [first, new Float64Array(bytes, rest)];
  }

  /** The place among the cells at shares of the plot's width and height, from its lower left; -1 if there is none. */
  placeAt(across, up) {
    if (!(across >= 0 && across < 1 && up >= 0 && up < 1)) return -1;
    if (this.size) return this.pixels[Math.floor(up * this.size[1]) * this.size[0] + Math.floor(across * this.size[0])];
    const { positions } = this;
    const wanted = positions[0] + across * (positions.at(-1) - positions[0]);
    return positions.reduce((best, each, place) => (Math.abs(each - wanted) < Math.abs(positions[best] - wanted) ? place : best), 0);
  }

  /** The position there, or the point's indices if the data have no coordinates. */
  describe(across, up) {
    const place = this.placeAt(across, up);
    if (!this.isPhysical) return `(${this.pointAt(place).join(", ")})`;
    const middle = (share, axis) => {
      const [[low, high], count] = [this.ranges[axis], this.size[axis]];
      const step = (high - low) / count;
      const digits = digitsFor([low, high], step / 100);
      const position = low + step * (Math.floor(share * count) + 0.5);
      return number(Math.abs(position) < step / 100 ? 0 : position, digits);
    };
    const position = this.size ? [across, up].map(middle) : [number(this.positions[place], 6)];
    return position.map((each, axis) => `${this.labels[axis]} = ${each}`).join(", ");
  }

  /** The index on each spatial axis. */
  pointAt(place) {
    let rest = this.cells[place];
    const reversed = this.space.toReversed().map((length) => {
      const index = rest % length;
      rest = (rest - index) / length;
      return index;
    });
    return reversed.reverse();
  }

  /** The middle of a point's pixels, as shares of a picture's width and height; undefined if it has none. */
  locate(point) {
    const place = this.cells.indexOf(point.reduce((cell, index, axis) => cell * this.space[axis] + index, 0));
    const ends = this.size && place >= 0 && [this.pixels.indexOf(place), this.pixels.lastIndexOf(place)];
    if (!ends) return undefined;
    const [width, height] = this.size;
    const middle = (of) => (of(ends[0]) + of(ends[1]) + 1) / 2;
    return [middle((pixel) => pixel % width) / width, middle((pixel) => Math.floor(pixel / width)) / height];
  }
}
