"""Broad peaks of a spectrum, at every width."""

import numpy as np

from hhodmd_engine.oscillations.background import Spectrum
from hhodmd_engine.runtime.arrays import Indices, Reals
from hhodmd_engine.runtime.linalg import TINY

_MOST_PEAKS = 12


def broad_peaks(spectrum: Spectrum, least_energy: float) -> list[tuple[float, float]]:
    """Centres and half widths, in bins, where the smoothed spectrum is clearly above both sides; highest first."""
    power, count = spectrum.power + TINY, len(spectrum.bins)
    # The scatter of one bin, which is less where many independent components are summed.
    scatter = np.abs(np.diff(np.log(power), append=np.log(power[-1]))) / np.log(4)
    sums, places = np.cumulative_sum([power, scatter], axis=1, include_initial=True), np.arange(count)

    def means(first: int, last: int) -> tuple[Reals, Reals, Indices]:
        start, stop = np.clip(places + first, 0, count), np.clip(places + last + 1, 0, count)
        level, roughness = (sums[:, stop] - sums[:, start]) / np.maximum(stop - start, 1)
        return np.maximum(level, TINY), roughness, stop - start

    candidates = []
    for width in (2**power for power in range(1, 20) if 2**power <= count / 10):
        own, (left, _, on_left), (right, _, on_right) = (
            means(-width, width)[0],
            means(-5 * width, -2 * width),
            means(2 * width, 5 * width),
        )
        sides, roughness = np.maximum(left, right), np.clip(means(-2 * width - 4, 2 * width + 4)[1], 0.1, 1)
        error = roughness * np.sqrt(1 / (2 * width + 1) + 1 / np.maximum(np.minimum(on_left, on_right), TINY))
        clear = np.log(own) - np.log(sides) > error * np.sqrt(spectrum.surprise)
        heights = (own - sides) * (clear & (np.abs(spectrum.bins) >= 3 * width) & (own * width > least_energy))
        for _ in range(_MOST_PEAKS):
            if heights[best := int(heights.argmax())] <= 0:
                break
            candidates.append((heights[best], float(spectrum.bins[best]), width))
            heights[max(best - 3 * width, 0) : best + 3 * width + 1] = 0
    taken: list[tuple[float, float, int]] = []
    # Of a peak's widths, prefer the one that holds it whole to a narrow spike of its noise.
    for height, centre, width in sorted(candidates, key=lambda each: -each[0] * each[2] ** 0.25):
        if not any(
            _is_part_of(height, abs(centre - other), width, theirs, their_width) for theirs, other, their_width in taken
        ):
            taken.append((height, centre, width))
    return [(centre, width) for _, centre, width in taken[:_MOST_PEAKS]]


def _is_part_of(height: float, distance: float, width: int, their_height: float, their_width: int) -> bool:
    """It overlaps a higher peak, or is no more than a spike on that one's tail."""
    return distance <= 2 * (width + their_width) or height < 4 * their_height / (1 + (distance / their_width) ** 2)
