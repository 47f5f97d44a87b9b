// What is shown lives in the address, so that a link shows the same view.

import { query } from "./api.js";

const SETTLE_MILLISECONDS = 150; // browsers limit how often the address may change

export class ViewState {
  #values = new URLSearchParams(location.search);
  #listeners = [];
  #timer;

  text(name) {
    return this.#values.get(name) ?? undefined;
  }

  number(name) {
    const value = Number.parseFloat(this.#values.get(name));
    return Number.isFinite(value) ? value : undefined;
  }

  /** A change to undefined removes the entry. */
  set(changes) {
    for (const name of Object.keys(changes)) this.#values.delete(name);
    for (const [name, value] of query(changes)) this.#values.append(name, value);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => history.replaceState(null, "", `?${this.#values}`), SETTLE_MILLISECONDS);
    for (const listener of this.#listeners) listener();
  }

  /** Calls `listener` now, and after every change. */
  watch(listener) {
    this.#listeners.push(listener);
    listener();
  }
}

export const readOutline = () => JSON.parse(document.getElementById("outline").textContent);
