"""Why the members of a cluster belong together, in a plain sentence."""

from collections.abc import Callable

import numpy as np

from hhodmd_engine.clustering.signature import PARTS, Signatures, Spectrogram
from hhodmd_engine.runtime.arrays import Indices, Reals

_NOTABLE = -1.0  # decades below the strongest: a peak that is worth naming
_MOST_PEAKS = 3

Frequency = Callable[[float], str]  # words for a frequency in cycles per snapshot


def reasons(found: Spectrogram, groups: list[Indices], frequency: Frequency) -> list[str]:
    """For groups in the order in which they are listed."""
    each = found.signatures
    typical = Signatures(
        *(np.array([bound[group].mean(axis=0) for group in groups]) for bound in (each.low, each.high))
    )
    sentences = []
    for place, group in enumerate(groups):
        several = len(group) > 1
        if typical.noise_only[place]:
            sentences.append(
                f"Nothing in {'these variables' if several else 'it'} stands out from noise in this record."
            )
            continue
        peaks = _peaks(found, typical.low[place])
        shared = f"{'All move' if several else 'It moves'} mostly {_spoken(peaks, frequency)}"
        distances = np.where(typical.noise_only, np.inf, typical[np.array([place])].distances(typical)[0])
        distances[place] = np.inf
        if np.isinf(distances.min()):
            sentences.append(f"{shared}{', in much the same proportions' * several}.")
            continue
        nearest = int(distances.argmin())
        contrast = _contrast(found, typical[np.array([place, nearest])], frequency)
        sentences.append(
            f"{shared}; beside cluster {nearest + 1}, the nearest, {'they have' if several else 'it has'} {contrast}."
        )
    return sentences


def _peaks(found: Spectrogram, amplitudes: Reals) -> list[float]:
    """The frequencies of the strongest peaks of the whole record. Pooling makes each a plateau, so take its middle."""
    whole = found.parts == 0
    grid, levels = found.frequencies[whole], amplitudes[whole]
    smooth = np.convolve(np.pad(levels, 2, "edge"), np.ones(3) / 3, "valid")
    tops = np.flatnonzero((smooth[1:-1] >= smooth[:-2]) & (smooth[1:-1] > smooth[2:])).tolist() or [
        int(levels.argmax())
    ]
    tops = sorted(tops, key=lambda top: -levels[top])[:_MOST_PEAKS]
    slowest = 1.5 * np.diff(grid).min() * 2  # under one and a half periods in the record
    peaks = [
        float(grid[top]) if abs(grid[top]) > slowest else 0.0
        for top in tops
        if levels[top] >= levels[tops[0]] + _NOTABLE
    ]
    return list(dict.fromkeys(peaks))


def _spoken(peaks: list[float], frequency: Frequency) -> str:
    tones = list(dict.fromkeys(frequency(peak) for peak in peaks if peak))
    parts = [f"near {' and '.join(filter(None, [', '.join(tones[:-1]), tones[-1]]))}"] if tones else []
    return " and ".join([*parts, "in a slow change"] if 0 in peaks else parts)


def _contrast(found: Spectrogram, pair: Signatures, frequency: Frequency) -> str:
    """Where two clusters differ most, each relative to its own strongest motion."""
    more, less = pair.low[0] - pair.high[1], pair.low[1] - pair.high[0]
    gaps = more if more.max() >= less.max() else less
    if gaps.max() < np.log10(1.5):
        return "nearly the same spectrum"
    # Of cells that differ about as much, one of the whole record is the easiest to tell.
    cell = int((gaps + np.log10(2) * (found.parts == 0)).argmax())
    factor = float(f"{10 ** gaps[cell]:.1g}" if gaps[cell] > 1 else f"{10 ** gaps[cell]:.2g}")
    span = found.frequencies[found.parts == found.parts[cell]]
    slow = abs(found.frequencies[cell]) <= 3 * np.diff(span).min()
    what = "slow change" if slow else f"motion near {frequency(float(found.frequencies[cell]))}"
    return f"{factor:g} times {'more' if gaps is more else 'less'} {what} {PARTS[found.parts[cell]]}".rstrip()
