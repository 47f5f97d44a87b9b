// The page of a result. Every control changes the view's state, and every panel follows that.

import { figureGallery } from "./figures.js";
import { ModeBrowser, nearestMode } from "./modes.js";
import { planeControls } from "./plane.js";
import { Probe } from "./probe.js";
import { Snapshots } from "./snapshots.js";
import { ViewState, readOutline } from "./state.js";

const [outline, state] = [readOutline(), new ViewState()];
const byId = (id) => document.getElementById(id);
const named = (name) => outline.variables.find((variable) => variable.name === name);
const radios = [...document.getElementsByName("variable")];

const change = (changes) => state.set(changes);
const pick = (point) => change({ point: point.join(",") || undefined });
const modes = new ModeBrowser(byId("modes"), outline, change, pick);
const snapshots = outline.hasField ? new Snapshots(byId("snapshots"), outline, change, pick) : undefined;
const probe = new Probe(byId("probe"), outline, pick, (point) => [modes, snapshots].forEach((each) => each?.markProbe(point)));
const showPlane = planeControls(byId("plane"), outline, change);
const showFigure = figureGallery(byId("figures"), outline);

function view() {
  const variable = named(state.text("variable")) ?? outline.variables[0];
  return {
    variable,
    mode: outline.clusters[variable.cluster][state.number("mode")] ? state.number("mode") : 0,
    part: state.text("part") ?? "peak",
    time: state.number("time"),
    point: state.text("point")?.split(","),
    plane: { slice_axis: state.number("slice_axis"), slice_index: state.number("slice_index"), transpose: state.text("transpose") },
  };
}

for (const radio of radios) {
  radio.addEventListener("change", () => {
    const { variable, mode } = view();
    const like = outline.clusters[variable.cluster][mode];
    change({ variable: radio.value, mode: nearestMode(outline.clusters[named(radio.value).cluster], like) });
  });
}

state.watch(() => {
  const { variable, mode, part, time, point, plane } = view();
  for (const radio of radios) radio.checked = radio.value === variable.name;
  if (outline.hasField) showPlane(plane);
  modes.show(variable, mode, part, plane);
  snapshots?.show(variable, time, plane);
  probe.show({ variables: variable.name, point, ...plane });
  const frequency = outline.oscillations[outline.clusters[variable.cluster][mode]?.oscillation]?.frequency;
  showFigure({ variables: variable.name, modes: mode, frequency, part, time, point, ...plane });
});
