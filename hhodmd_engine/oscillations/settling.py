"""From when an oscillation no longer changes."""

import numpy as np

from hhodmd_engine.oscillations.envelope import Envelope
from hhodmd_engine.runtime.arrays import Array, Complexes, Reals
from hhodmd_engine.runtime.linalg import squared_norms

_SETTLED = 0.01  # of its final size, in size and in shape; and of a cycle in each period
_FEWEST_PERIODS = 3  # for which it must have stayed so, as well as for a quarter of the record
_HANN_BANDWIDTH = 1.5


def settled_from(rows: Array, patterns: Complexes, angle: float, noise: Reals) -> float | None:
    """The snapshot from which its size, shape and frequency stay as they end.

    Its own pattern is the first of `patterns`, and `noise` is the variance per snapshot in each of them.
    """
    period, count = 2 * np.pi / abs(angle), rows.shape[1]
    size = np.abs(Envelope.of(patterns[0] @ rows[:, -count // 4 :], angle, 2 * period).values).mean()
    # Whole periods blind the window to the mean and the harmonics. More of them average the noise down.
    wanted = min(_HANN_BANDWIDTH * noise[0] / (size * _SETTLED / 4) ** 2, count / 8)
    envelope = Envelope.of(rows, angle, period * max(2, round(wanted / period)), overlap=8)
    if len(envelope.steps) < 3:
        return None
    values, last = patterns @ envelope.values, slice(-max(len(envelope.steps) // 8, 1), None)
    phases = np.unwrap(np.angle(values[0]))
    values = values * np.exp(-1j * phases)
    changes = (values - values[:, last].mean(axis=1, keepdims=True)) / size
    rates = np.gradient(phases, envelope.steps) * period / (2 * np.pi)
    scatter = np.sqrt(_HANN_BANDWIDTH * noise / envelope.width) / size
    changed = np.abs(changes[0]) > _SETTLED + 4 * scatter[0]
    changed |= np.abs(rates - rates[last].mean()) > _SETTLED + 4 * scatter[0] * period / envelope.width
    changed |= np.sqrt(squared_norms(changes[1:].T)) > _SETTLED + 4 * np.linalg.norm(scatter[1:])
    start = float(envelope.steps[changed][-1]) if changed.any() else 0.0
    return start if count - start >= max(_FEWEST_PERIODS * period - 1, count / 4) else None
