// Which of a variable's modes to show. Its cluster may have modes that are mere round-off in this variable.

export function strongestMode({ amplitudes }) {
  return amplitudes.reduce((best, each, index) => (each > amplitudes[best] ? index : best), 0);
}

/** A mode with its amplitude as a share of the variable's strongest; undefined if there is none. */
export function modeOf(outline, variable, index) {
  const mode = outline.clusters[variable?.cluster]?.[index];
  return mode && { ...mode, share: variable.amplitudes[index] / variable.amplitudes[strongestMode(variable)] };
}

/** The index of the mode nearest to `like` in frequency and growth rate, unless the variable has next to none of it. */
export function matchingMode(outline, variable, like) {
  if (!variable) return undefined;
  const [modes, strongest] = [outline.clusters[variable.cluster], strongestMode(variable)];
  if (!like || !modes.length) return strongest;
  const distance = (mode) => Math.hypot(mode.omega - like.omega, mode.growth - like.growth);
  const nearest = modes.reduce((best, mode, index) => (distance(mode) < distance(modes[best]) ? index : best), 0);
  return modeOf(outline, variable, nearest).share < outline.negligible * like.share ? strongest : nearest;
}
