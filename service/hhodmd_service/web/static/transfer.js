// The chosen variable against a reference: its gain and phase in the leading oscillations, and over frequency.

import { query, request } from "./api.js";
import { Chart, add, extent, linear, number, responsive } from "./chart.js";
import { newestOnly } from "./panel.js";

const [COHERENT, FAIR, SPREAD, MOST_OSCILLATIONS] = [0.9, 0.5, 2, 3];
const LABELS = { gain: "Gain", phase: "Phase [deg]", coherence: "Coherence" };

/** Returns a function that takes the variable's name and the view's state, and gives the reference and points. */
export function transferPanel(root, outline, change) {
  const control = (name) => root.querySelector(`[data-control="${name}"]`);
  const fetched = async (what, options) => (await request("GET", `${outline.url}/${what}?${query(options)}`)).json();
  const plots = [...root.querySelectorAll(".plot")].map((element) => [element, responsive(element)]);
  const unit = (name) => (name ? ` ${name}` : "");
  // Over space, an oscillation's gain compares two shapes and the curve compares two means, so they can differ.
  const overSpace = ({ point, reference_point }) => outline.hasField && !point && !reference_point;
  const said = (frequency, gain, phase, coherence) =>
    `${number(frequency)}${unit(outline.frequencyUnit)}: gain ${number(gain)}, phase ${number(Math.round(10 * phase) / 10)}°, coherence ${coherence.toFixed(2)}`;

  const showGains = newestOnly(control("gains"), async (options) => {
    const way = overSpace(options) && outline.variables.some(({ name }) => name === options.reference) ? ", point by point," : "";
    const inOne = ({ frequency }) =>
      fetched("transfer", { ...options, frequency }).then(
        (each) => `${each.variable} against ${each.reference}${way} at ${said(each.frequency, each.gain, each.phase, each.coherence)}`,
        (problem) => (problem.status === 422 ? problem.message : Promise.reject(problem)),
      );
    control("gains").replaceChildren();
    const texts = await Promise.all(outline.oscillations.slice(0, MOST_OSCILLATIONS).map(inOne));
    control("gains").replaceChildren(...[...new Set(texts)].map((textContent) => Object.assign(document.createElement("li"), { textContent })));
  });

  function draw(element, curve) {
    const [part, { frequencies, coherence }] = [element.dataset.plot, curve];
    const shown = [...coherence.keys()].filter((place) => coherence[place] > FAIR);
    const [first, last] = [Math.min(frequencies[0], 0), frequencies.at(-1)];
    const ends = shown.length ? extent([[0], shown.map((place) => 1.25 * frequencies[place])]) : [first, last];
    const [low, high] = [Math.max(ends[0], first), Math.min(ends[1], last)];
    const range = { gain: [0, 1.1 * extent([shown.map((place) => curve.gain[place])])[1]], phase: [-190, 190], coherence: [0, 1.05] }[part];
    const chart = new Chart(element, { x: linear(low, high), y: linear(...range), xLabel: outline.frequencyLabel, yLabel: LABELS[part] });
    const y = (value) => chart.y(Math.min(Math.max(value, range[0]), range[1])).toFixed(1);
    const bar = (place) => {
      const [value, error] = [curve[part][place], SPREAD * curve[`${part}_std`][place]];
      return `M${chart.x(frequencies[place]).toFixed(1)} ${y(value - error)}V${y(value + error)}`;
    };
    if (part === "coherence") chart.line(frequencies, coherence.map((value, place) => (frequencies[place] >= low && frequencies[place] <= high ? value : NaN)));
    for (const good of part === "coherence" ? [] : [false, true]) {
      add(chart.svg, "path", { class: `bars ${good ? "" : "fair"}`, d: shown.filter((place) => coherence[place] > COHERENT === good).map(bar).join("") });
    }
    chart.readOut((across) => {
      if (!(across >= 0 && across <= 1)) return "";
      const gap = (place) => Math.abs(frequencies[place] - low - across * (high - low));
      const place = [...frequencies.keys()].reduce((best, each) => (gap(each) < gap(best) ? each : best));
      return said(frequencies[place], curve.gain[place], curve.phase[place], coherence[place]);
    });
  }

  const showCurve = newestOnly(control("curve"), async (options) => {
    const curve = await fetched("transfer-curve", options);
    const good = curve.frequencies.filter((_, place) => curve.coherence[place] > COHERENT);
    const strongest = curve.gain.indexOf(Math.max(...curve.gain.filter((_, place) => curve.coherence[place] > COHERENT)));
    root.querySelector("output").textContent = [
      `${curve.variable} against ${curve.reference}${overSpace(options) ? ", as means over space" : ""}: coherence above ${COHERENT} at ${good.length} of ${curve.gain.length} frequencies.`,
      good.length ? `Largest at ${said(...["frequencies", "gain", "phase", "coherence"].map((part) => curve[part][strongest]))}.` : "",
      curve.delay === null ? "" : `Delay ${number(curve.delay)} ± ${number(curve.delay_std, 2)}${unit(outline.time.unit)}, from those above ${FAIR}.`,
    ].join(" ");
    for (const [element, redraw] of plots) redraw(() => draw(element, curve));
  });

  let [wish, inSight] = [undefined, false];
  // It waits until it is seen, so that it does not slow the exploring above.
  const shows = control("curve").hidden ? [showGains] : [showGains, showCurve];
  const update = () => inSight && wish && shows.forEach((show) => show(wish));
  new IntersectionObserver((changes) => {
    inSight = changes.at(-1).isIntersecting;
    update();
  }).observe(root);
  root.addEventListener("change", ({ target }) => change({ [target.dataset.control]: target.value.replaceAll(" ", "") || undefined }));
  root.addEventListener("refused", (event) => event.stopPropagation()); // its points are not those of the probe

  return (variable, state) => {
    const names = [...control("reference").options].map((option) => option.value);
    const usual = [outline.reference, ...names].find((name) => name !== variable) ?? variable;
    const reference = (control("reference").value = names.find((name) => name === state.text("reference")) ?? usual);
    const [point, reference_point] = ["response_point", "reference_point"].map((name) => {
      if (control(name)) control(name).value = state.text(name) ?? "";
      return state.text(name);
    });
    control("csv").href = `${outline.url}/exports/transfer.csv?${query({ variables: variable, reference, point, reference_point })}`;
    wish = { variable, reference, point, reference_point };
    update();
    return { reference, point, reference_point };
  };
}
