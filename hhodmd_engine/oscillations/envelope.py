"""An oscillation's size and phase in time, and what they tell of a limit cycle."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hhodmd_engine.runtime.arrays import Array, Complexes, Reals
from hhodmd_engine.runtime.linalg import TINY
from hhodmd_engine.sketch.spectra import hann

_BLOCKS = 16  # parts of the record whose scatter gives an error bar


@dataclass(frozen=True, eq=False)
class Envelope:
    values: Complexes
    steps: Reals  # the middle of each window
    width: int  # of the windows

    @classmethod
    def of(cls, signal: Array, angle: float, width: float, overlap: int = 2) -> Self:
        """Of the signal's part near this angle per snapshot, under Hann windows that lie wholly within the record."""
        length = int(np.clip(round(width), 1, signal.shape[-1]))
        hop, taper = max(length // overlap, 1), hann(length)
        starts = np.arange((signal.shape[-1] - length) % hop, signal.shape[-1] - length + 1, hop)
        kernel = taper / taper.sum() * np.exp(-1j * angle * np.arange(length))
        windows = sliding_window_view(signal, length, axis=-1)[..., starts[0] :: hop, :]
        # In two parts, or real windows would be copied as complex ones, overlaps and all.
        values = (np.vecdot(kernel.real.copy(), windows) + 1j * np.vecdot(kernel.imag.copy(), windows)) * np.exp(
            -1j * angle * starts
        )
        return cls(values + TINY, np.asarray(starts + (length - 1) / 2, float), length)

    @property
    def phases(self) -> Reals:
        return np.unwrap(np.angle(self.values))

    def phases_at(self, steps: Array) -> Reals:
        """Beyond the first and last windows, the phase turns on as it did there."""
        phases, rates = self.phases, np.gradient(self.phases, self.steps)
        beyond = steps - np.clip(steps, self.steps[0], self.steps[-1])
        return np.asarray(np.interp(steps, self.steps, phases) + beyond * np.where(beyond < 0, rates[0], rates[-1]))

    def phase_evidence(self) -> float:
        """In standard deviations, how much more the phase changes than the size. Random forcing changes both alike."""
        before, after = self.values[:-1], self.values[1:]
        if len(before) < 4:
            return 0.0
        after = after * np.exp(-1j * np.angle(np.vdot(before, after)))
        # At a constant size the difference is at right angles to the sum; for Gaussian noise, at any angle.
        return float(-np.cos(2 * np.angle((after - before) * (after + before).conj())).sum() * np.sqrt(2 / len(before)))

    def keeps_its_size(self) -> bool:
        """About their trends, the size varies less than half as much as the phase, or as the size of noise would."""
        both = np.column_stack([np.log(np.abs(self.values)), self.phases])
        size, phase = np.polyfit(self.steps, both, 1, full=True)[1]
        return bool(4 * size < min(phase, len(self.steps) * np.pi**2 / 24))

    def turning(self) -> tuple[float, float]:
        """The mean rate of the phase per snapshot, with its standard error if the phase is a random walk."""
        phases, span = self.phases, self.steps[-1] - self.steps[0]
        rate, lag = (phases[-1] - phases[0]) / span, max(len(phases) // _BLOCKS, 2)
        elapsed = self.steps[lag] - self.steps[0]
        scatter = np.mean((phases[lag:] - phases[:-lag] - rate * elapsed) ** 2) / (1 - elapsed / span)
        # A window smooths the walk, which shortens each lag by the mean distance of two of its points.
        return float(rate), float(np.sqrt(scatter / (elapsed - 0.207 * self.width) / span))

    def growth(self) -> tuple[float, float]:
        """Per snapshot, with its standard error."""
        blocks = np.array_split(
            np.column_stack([self.steps, np.log(np.abs(self.values))]), min(_BLOCKS, len(self.steps))
        )
        steps, sizes = np.array([block.mean(axis=0) for block in blocks]).T
        (slope, _), covariance = np.polyfit(steps, sizes, 1, cov=True)
        # Neighbouring windows overlap, so a block that holds few of them is not quite independent of the next.
        return float(slope), float(np.sqrt(covariance[0, 0] * (1 + len(blocks) / len(self.steps) / 3)))

    def linear_growth(self, limit: float, noise: float) -> tuple[float, float] | None:
        """Per snapshot, with its standard error, from the rise to the size `limit`, judged in proportion to its size.

        Under Stuart and Landau's law the logit of the energy rises at twice that rate. A term in the energy allows
        for other laws. The rise starts clear of the least size, where a start-up or the noise holds sway.
        """
        sizes = np.abs(self.values) / limit
        stop = int(np.append(sizes > 0.8, True).argmax())
        if stop < 6:
            return None
        start = np.flatnonzero(sizes[:stop] <= 2 * sizes[:stop].min())[-1] + 1
        sizes, steps = sizes[start:stop], self.steps[start:stop]
        if len(sizes) < 6:
            return None
        errors = np.hypot(np.sqrt(0.75 * noise / self.width) / limit / sizes, 0.01 * sizes) / (1 - sizes**2)
        terms = np.column_stack([steps - steps.mean(), np.ones(len(sizes)), sizes**2]) / errors[:, None]
        logits = np.log(sizes / np.sqrt(1 - sizes**2)) / errors
        (growth, *_), misfit = np.linalg.lstsq(terms, logits)[:2]
        overlapping = self.width / (steps[1] - steps[0]) / 2
        variance = np.linalg.pinv(terms.T @ terms)[0, 0] * overlapping * max(1, misfit.sum() / (len(sizes) - 3))
        return float(growth), float(np.sqrt(variance))
