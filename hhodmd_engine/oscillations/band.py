"""Small models of one band of one spatial pattern's spectrum, which compete under Schwarz's criterion.

In each, the transform is a deterministic shape plus Gaussian noise (Whittle's likelihood). The noise is a power law,
and may have a resonance on it. Frequencies are in bins, and growth is in e-folds over the record.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hhodmd_engine.runtime.arrays import Array, Complexes, Reals
from hhodmd_engine.runtime.linalg import EXACT, TINY, adjoint, gram, squared_norms

_MOST_STEPS = 40
_SETTLED = 0.02  # a fall in deviance that is not worth another step
_PROBE = 1e-5  # the step of finite differences
_STEEPEST = 6  # power law
LARGEST_GROWTH = 300  # e-folds, before exponentials overflow
MISFIT = 0.02  # the share of a band's energy that a law of its course may leave, beyond the noise

Shapes = Callable[[Reals], list[Complexes]]  # from some parameters to spectra whose amplitudes are free


@dataclass(frozen=True, eq=False)
class Fit:
    shape: Reals  # the parameters of the shapes
    noise: Reals  # level and slope of the background; then, of a resonance, its forcing, frequency and log decay
    errors: Reals  # standard errors of both, in that order
    amplitudes: Complexes
    misfit: float  # the share of the band's energy that the shapes leave
    score: float  # lower is likelier


@dataclass(frozen=True, eq=False)
class Band:
    values: Complexes  # of unit energy
    bins: Reals
    snapshots: int

    def exponential(self, centre: float, growth: float) -> Complexes:
        growth = min(growth, LARGEST_GROWTH)
        rate = (growth + 2j * np.pi * (centre - self.bins)) / self.snapshots + TINY**0.5
        return np.asarray(np.expm1(rate * self.snapshots) / np.expm1(rate) * np.exp(-max(growth, 0)))

    def switched(self, centre: float, growth: float, start: float, stop: float) -> Complexes:
        """An exponential that lasts only between these fractions of the record."""
        start, stop = np.clip([start, stop], 0, 1)
        rate = float(np.clip(growth, -LARGEST_GROWTH, LARGEST_GROWTH)) + 2j * np.pi * (centre - self.bins) + TINY**0.5
        largest = rate.real * (stop if growth > 0 else start)
        return np.asarray(
            (np.exp(rate * stop - largest) - np.exp(rate * start - largest)) / np.expm1(rate / self.snapshots)
        )

    def transformed(self, signal: Complexes) -> Complexes:
        return np.asarray(np.fft.fft(signal)[self.bins.astype(int)])

    def resonance(self, noise: Reals) -> Reals:
        """The spectrum of a damped oscillator under white forcing."""
        if len(noise) == 2:
            return np.zeros(len(self.bins))
        forcing, centre, decay = np.exp(np.clip(noise[2], -200, 200)), noise[3], self.decay(noise)
        gaps = np.expm1((2j * np.pi * (centre - self.bins) - decay) / self.snapshots) * self.snapshots
        return np.asarray(forcing / (gaps.real**2 + gaps.imag**2))

    def decay(self, noise: Reals) -> float:
        # A slower one looks the same, for the record is too short to tell.
        return float(0.5 + np.exp(min(noise[4], np.log(self.snapshots))))

    def variances(self, noise: Reals) -> Reals:
        background = np.exp(np.clip(noise[0], -200, 200) + np.clip(noise[1], -_STEEPEST, _STEEPEST) * self._log_bins)
        return np.asarray(background + self.resonance(noise) + EXACT**2 / len(self.bins))

    def fit(self, shapes: Shapes, shape: list[float], resonance: tuple[float, float] | None, given: int = 0) -> Fit:
        """By Fisher's scoring. `resonance` starts one at this frequency and decay; `given` counts fixed parameters."""
        count = len(shape)

        def evaluate(parameters: Reals) -> tuple[float, Complexes, Reals, Complexes]:
            variances = self.variances(parameters[count:])
            residual, amplitudes = self._regressed(shapes(parameters[:count]), variances)
            deviance = 2 * float((np.log(variances) + np.abs(residual) ** 2 / variances).sum())
            return deviance, residual, variances, amplitudes

        left = np.abs(self._regressed(shapes(np.array(shape)), np.ones(len(self.bins)))[0]) ** 2 + EXACT**4
        noise = [float(np.log(np.median(left))), 0.0]
        if resonance:
            centre, decay = resonance
            noise += [float(np.log(2 * decay * left.sum())), centre, float(np.log(decay))]
        parameters, damping = np.array([*shape, *noise]), 0.1
        deviance, residual, variances, amplitudes = evaluate(parameters)
        for _ in range(_MOST_STEPS):
            probes = [evaluate(parameters + step) for step in _PROBE * np.eye(len(parameters))]
            of_mean = np.array([(probe[1] - residual) / np.sqrt(variances) for probe in probes]).T / _PROBE
            of_noise = np.array([np.log(probe[2] / variances) for probe in probes]).T / _PROBE
            of_mean[:, count:] = 0
            information = 2 * gram(of_mean).real + gram(of_noise) + EXACT * np.eye(len(parameters))
            whitened = residual / np.sqrt(variances)
            slope = -2 * (adjoint(of_mean) @ whitened).real + of_noise.T @ (np.abs(whitened) ** 2 - 1)
            before = deviance
            while damping < 1e6:
                step = np.linalg.solve(information + damping * np.diag(information.diagonal() + 1), slope)
                if (trial := evaluate(parameters + step))[0] < deviance:
                    parameters, (deviance, residual, variances, amplitudes) = parameters + step, trial
                    damping /= 5
                    break
                damping *= 5
            if before - deviance < _SETTLED:
                break
        free = len(parameters) + 2 * len(amplitudes) + given
        return Fit(
            shape=parameters[:count],
            noise=parameters[count:],
            errors=np.sqrt(np.abs(np.linalg.inv(information).diagonal())),
            amplitudes=amplitudes,
            misfit=float(squared_norms(residual)),
            score=deviance + free * self.price,
        )

    def is_explained_by(self, fit: Fit) -> bool:
        """Its frequency, the first parameter, lies in the band, and it leaves little but noise, and little of that."""
        allowed = min(MISFIT + 2 * self.variances(fit.noise).sum(), 0.25)
        return bool(self.bins[0] < fit.shape[0] < self.bins[-1] and fit.misfit < allowed)

    @property
    def price(self) -> float:
        """Of one parameter."""
        return float(np.log(2 * len(self.bins)))

    def _regressed(self, shapes: list[Complexes], variances: Reals) -> tuple[Complexes, Complexes]:
        """The residual and the shapes' amplitudes. What leaks in from outside the band is smooth: a line takes it."""
        columns = np.array([*shapes, np.ones(len(self.bins)), self._log_bins]).T
        weighted = columns.conj().T / variances
        normal = weighted @ columns
        amplitudes = np.linalg.solve(normal + np.diag(EXACT**2 * normal.diagonal() + TINY), weighted @ self.values)
        return self.values - columns @ amplitudes, amplitudes[: len(shapes)]

    @cached_property
    def _log_bins(self) -> Array:
        logarithms = np.log(np.abs(self.bins))
        return np.asarray(logarithms - logarithms.mean())
