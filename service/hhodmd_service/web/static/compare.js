// Two results with the same variable and, as nearly as can be, the same mode.

import { ModeBrowser, nearestMode } from "./modes.js";
import { ViewState, readOutline } from "./state.js";

const [outlines, state] = [readOutline(), new ViewState()];
const select = document.getElementById("variable");
const roots = [...document.querySelectorAll("[data-side]")];
const KEYS = ["mode_a", "mode_b"];

const variableOf = (side, name) => outlines[side].variables.find((variable) => variable.name === name);
const modesOf = (side, name) => outlines[side].clusters[variableOf(side, name)?.cluster] ?? [];
const shownName = () => ([0, 1].some((side) => variableOf(side, state.text("variable"))) ? state.text("variable") : select.options[0].value);

function indexOn(side, name) {
  const given = state.number(KEYS[side]);
  if (modesOf(side, name)[given]) return given;
  return side === 0 ? 0 : nearestMode(modesOf(1, name), modesOf(0, name)[indexOn(0, name)]);
}

const nearestOnBoth = (name, like) => Object.fromEntries(KEYS.map((key, side) => [key, nearestMode(modesOf(side, name), like)]));

const browsers = roots.map(
  (root, side) =>
    new ModeBrowser(root, outlines[side], ({ mode, part }) => {
      state.set(part ? { part } : nearestOnBoth(shownName(), modesOf(side, shownName())[mode]));
    }),
);

select.addEventListener("change", () => {
  const like = modesOf(0, shownName())[indexOn(0, shownName())];
  state.set({ variable: select.value, ...nearestOnBoth(select.value, like) });
});

state.watch(() => {
  const name = (select.value = shownName());
  browsers.forEach((browser, side) => {
    const variable = variableOf(side, name);
    roots[side].hidden = !variable;
    roots[side].previousElementSibling.hidden = Boolean(variable);
    if (variable) browser.show(variable, indexOn(side, name), state.text("part") ?? "peak", {});
  });
});
