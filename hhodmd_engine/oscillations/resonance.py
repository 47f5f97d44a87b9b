"""The rate at which a randomly forced oscillator forgets, from its spectrum by Whittle's likelihood."""

from collections.abc import Callable
from dataclasses import astuple, replace
from typing import NamedTuple

import numpy as np

from hhodmd_engine.oscillations.background import FLANK, Spectrum
from hhodmd_engine.oscillations.band import Band
from hhodmd_engine.oscillations.envelope import CYCLES, Envelope, response
from hhodmd_engine.oscillations.estimate import Figure
from hhodmd_engine.runtime.arrays import Complexes, Reals
from hhodmd_engine.runtime.linalg import TINY

_WIDTHS = 10  # half widths to either side that a pole is fitted to
# A size relaxes at twice the linear rate under cubic saturation, and at about 1.5 times under a bounded one.
_SATURATION = Figure(1.12, 0.18)  # the linear rate over that of the cubic law
_MOST_WANDER = 30  # times the variance that the size's own noise gives the phase
_TESTED_WIDTHS = 4  # half widths of the size's spectrum; beyond them a flame's delay shows
# A flow's non-normal modes leave these kicks a correlation of up to 0.3, and make the phase's a few times stronger.
_MOST_CORRELATED, _MOST_UNEQUAL = 0.35, (2, 8)  # the size's variance over the phase's, and the reverse
_EVIDENCE = 2  # standard errors, for a further term of the model
_STEP = 0.05  # for the curvature of the likelihood, in units of the peak's half width


class Resonance(NamedTuple):
    angle: Figure
    growth: Figure
    driven_share: float  # of the band's power; the rest is white
    is_pole: bool  # its width is the oscillator's, and not that of whatever reaches it


def resonance_of(band: Band) -> Resonance:
    spectrum, centre, half_width, turn = Spectrum.of(band.signal), *astuple(band.peak)[:2], 2 * np.pi / band.snapshots
    for _ in range(2):  # the first fit tells how wide a band the second should have
        near = spectrum.around(centre, max(min(max(_WIDTHS * half_width, 2 * FLANK), band.reach / 2), 4))
        pole = _fitted(spectrum.values[near], spectrum.bins[near], centre, half_width, turn)
        centre, half_width = pole.angle.value / turn, max(-pole.growth.value / turn, 0.5)
    return pole


def linear_rate_of(pole: Resonance, band: Band, envelope: Envelope) -> Figure | None:
    """Return a resonance's eigenvalue. A frequency that follows the energy widens its peak, so that is turned back."""
    pairs = envelope.values[1:] * envelope.values[:-1].conj()
    energies, turns = np.abs(pairs), np.angle(pairs)
    excess, turns = (each - np.average(each, weights=energies) for each in (energies, turns))
    weights = energies * excess / (energies @ excess**2 + TINY)
    slope = weights @ turns  # in any linear response to noise it is zero
    scores = [block.sum() for block in np.array_split(weights * (turns - slope * excess), FLANK)]
    if abs(slope) > _EVIDENCE * np.linalg.norm(scores):
        gained = np.interp(np.arange(band.snapshots), envelope.steps[1:], np.cumsum(slope * excess))
        pole = resonance_of(replace(band, signal=band.signal * np.exp(-1j * gained)))
    return pole.growth if pole.is_pole else None


def independent_values(sizes: Reals) -> float:
    """Count the independent values in a series, from the lag at which its autocorrelation has fallen to 1 / e."""
    covariance = np.fft.irfft(np.abs(np.fft.rfft(sizes - sizes.mean(), 2 * len(sizes))) ** 2)[: len(sizes)]
    return len(sizes) / (2 * max(int(np.argmax(covariance < covariance[0] / np.e)), 1))


def rate_from_jitter(envelope: Envelope) -> Figure | None:
    """Return a limit cycle's linear rate from how its size relaxes (Noiray and Schuermans, 2013).

    The noise that jitters a limit cycle's size also makes its phase walk. A phase that is held, that wanders far
    more than that, or whose wander moves the size, follows some forcing, and tells no rate.
    """
    sizes, turn = envelope.sizes / envelope.sizes.mean(), 2 * np.pi / (len(envelope) * envelope.hop)
    spectrum, passed = Spectrum.of(sizes - 1 + 0j), np.pi * CYCLES / envelope.window / turn
    strays = np.polyfit(envelope.steps, envelope.phases, 1, full=True)[1].sum() if 2 * passed >= FLANK else 0
    if strays <= 2 * len(sizes) * sizes.var():
        return None
    guess = independent_values(sizes) / np.pi
    used = (np.abs(spectrum.bins) < min(passed, max(FLANK, _WIDTHS * guess))) & (spectrum.bins != 0)
    bins = spectrum.bins[used]
    pole = _fitted(spectrum.values[used] / response(envelope.window, turn * bins), bins, 0, guess, turn)
    relaxation = Figure(-pole.growth.value, pole.growth.std * 2**0.5)  # a real series' two half spectra are one sample
    if not relaxation.exceeds() or relaxation.value > turn * bins.max() / 2:
        return None
    if strays > _MOST_WANDER * len(sizes) * sizes.var() * relaxation.value * 2 * np.pi / turn / 3:
        return None
    tested = int(min(max(_TESTED_WIDTHS * relaxation.value / turn, FLANK / 2), bins.max()))
    if not _is_free_noise(_kicks(envelope, relaxation.value, tested)):
        return None
    # The stationary moments of the energy fix the rate and kappa, given the strength of the forcing.
    sizes = 1 + (sizes - 1) * np.sqrt(pole.driven_share)
    first, second, third = (np.mean(sizes ** (2 * power)) for power in (1, 2, 3))
    rate = float(relaxation.value * sizes.var() * (2 * third - 4 * first * second) / (second**2 - first * third))
    return Figure(rate * _SATURATION.value, np.hypot(_SATURATION.value * relaxation.std / 2, _SATURATION.std * rate))


def _kicks(envelope: Envelope, relaxation: float, bins: int) -> Complexes:
    """Return the noise that a limit cycle would need in its size and in its phase, in the slowest bins."""
    sizes = envelope.sizes / envelope.sizes.mean()
    midway = (sizes[1:] + sizes[:-1]) / 2
    size, growth, turning = np.fft.rfft([midway, np.diff(sizes), np.diff(envelope.phases)])[:, 1 : bins + 1]
    shear = np.vdot(size, turning).real / np.vdot(size, size).real  # its frequency may depend on its size
    return np.array([growth + relaxation * envelope.hop * size, turning - shear * size])


def _is_free_noise(kicks: Complexes) -> bool:
    """Tell whether the size's and the phase's kicks are independent, and about equal below each octave.

    Noise knows nothing of a cycle's phase, so it pushes along the cycle and across it alike. A response to a wandering
    forcing has one cause for both.
    """
    counts = kicks.shape[1] >> np.arange((kicks.shape[1] // 3).bit_length())
    size, phase, both = np.cumsum((kicks[[0, 1, 0]] * kicks[[0, 1, 1]].conj()).real, axis=1)[:, counts - 1]
    correlation = Figure(both[0] / np.sqrt(size[0] * phase[0]), (2 * counts[0]) ** -0.5)
    ratios = map(Figure, np.log(phase / size), np.sqrt(2 / (counts - 0.5)))
    return not correlation.exceeds(_MOST_CORRELATED) and not any(
        ratio.exceeds(np.log(_MOST_UNEQUAL[bool(ratio.value > 0)])) for ratio in ratios
    )


def _fitted(values: Complexes, bins: Reals, centre: float, half_width: float, turn: float) -> Resonance:
    """Fit a pole to some bins of an untapered transform, each `turn` radians wide, from a guess of its place.

    The forcing's spectrum slopes, and bends too where two standard errors say so. White noise lies beneath. The state
    at the record's ends is an unknown, so that the fit holds on a record of only a few decay times.
    """
    from scipy.optimize import minimize  # importing it takes as long as a small analysis

    scale, power = max(half_width, 1.0), np.abs(values) ** 2
    values, offsets, span = values / np.sqrt(power.mean() + TINY), (bins - centre) / scale, np.ptp(bins) / scale

    def shapes(unknowns: Reals) -> tuple[Complexes, Reals, Reals]:
        shift, width, white, tilt, bend = (*unknowns, 0)[:5]
        pole, places = 1 / (width + 1j * (offsets - shift) + 1e-9), (offsets - shift) / span
        driven = np.abs(pole) ** 2 * np.exp(tilt * places - bend * abs(bend) * places**2)
        return pole, driven, driven + np.exp(white)

    def cost(unknowns: Reals) -> float:
        pole, _, variances = shapes(unknowns)
        weighted = pole / variances
        misfit = np.abs(values - pole * np.vdot(weighted, values) / np.vdot(weighted, pole)) ** 2 / variances
        # This term takes out the dependence of the determinant on where the pole lies between two bins.
        turns = 2 * np.pi * (-unknowns[1] * scale + 1j * (centre + unknowns[0] * scale))
        between = 2 * np.log(np.abs(1 - np.exp(turns)) + 1e-9 * 2 * np.pi * scale)
        # The priors keep the floor and the slope finite where the data do not tell them.
        priors = (unknowns[2] / 20) ** 2 / 2 + (unknowns[3] / 5) ** 2 / 2
        return float(len(values) * np.log(misfit.mean() + TINY) + np.log(variances).sum() + between + priors)

    height = np.convolve(power, np.ones(int(scale)) / int(scale)).max()
    start = np.array([0, max(half_width, 0.5) / scale, np.log(np.median(power) / (height + TINY) + 1e-12) - 1, 0])
    bounds = [(offsets[0], offsets[-1]), (-1 / scale, span), (-40, 10), (-20, 20), (0, 2 * span)]
    plain = minimize(cost, start, bounds=bounds[:-1])
    bent = minimize(cost, np.append(plain.x, 2), bounds=bounds)
    is_bent = plain.fun - bent.fun > _EVIDENCE**2 / 2
    is_pole = not is_bent or bent.x[1] * bent.x[4] < span / 2  # it is narrower than the hump of its forcing by half
    best = bent.x if is_bent and is_pole else plain.x
    steps = _STEP * np.r_[[max(best[1], 0.5 / scale)] * 2, 4, 4, 4][: len(best)]
    stds = np.minimum(np.sqrt(_covariance(cost, best, steps).diagonal()), span) * scale
    _, driven, variances = shapes(best)
    angle, growth = Figure(centre + best[0] * scale, stds[0]).times(turn), Figure(best[1] * scale, stds[1]).times(-turn)
    return Resonance(angle, growth, driven.sum() / variances.sum(), is_pole)


def _covariance(cost: Callable[[Reals], float], best: Reals, steps: Reals) -> Reals:
    def mixed(one: Reals, other: Reals) -> float:
        return cost(best + one + other) - cost(best + one - other) - cost(best - one + other) + cost(best - one - other)

    curvature = np.array([[mixed(one, other) for one in np.diag(steps)] for other in np.diag(steps)])
    values, vectors = np.linalg.eigh(curvature / (4 * np.outer(steps, steps)))
    return np.asarray(vectors / np.maximum(np.abs(values), 1e-9) @ vectors.T)
