"""The exponents of the tones, with standard errors from the noise near each."""

import numpy as np

from hhodmd_engine.dmd.exponents import Exponents
from hhodmd_engine.dmd.varpro import Problem, Solution, optimised
from hhodmd_engine.oscillations.background import FLANK, Spectrum
from hhodmd_engine.oscillations.kinds import SIGNIFICANT, Estimate, exponential_kind
from hhodmd_engine.oscillations.tones import complete_a_cycle, in_bins
from hhodmd_engine.runtime.arrays import Array, Reals
from hhodmd_engine.runtime.linalg import EXACT, TINY, squared_norms, unit_rows

_STEPS = 6  # the tones start close to their best


def measured_tones(problem: Problem, exponents: Exponents, is_tone: Array) -> tuple[list[Estimate], Exponents]:
    """And the other modes, which stay as they are. Of tones that the errors cannot tell apart, the strongest stays."""
    while True:
        tones, solution, modes = _measured(problem, exponents, is_tone)
        doubles = np.array(modes, np.intp)[_spurious(tones, solution, modes) if tones else slice(0)]
        if not len(doubles):
            return tones, solution.exponents[np.setdiff1d(np.arange(len(exponents)), modes)]
        kept = np.setdiff1d(np.arange(len(exponents)), doubles)
        exponents, is_tone = solution.exponents[kept], is_tone[kept]


def _spurious(tones: list[Estimate], solution: Solution, modes: list[int]) -> Array:
    """The weaker of two that are one tone. Failing those, any that may as well last as be gone at once."""
    snapshots, sizes = solution.exponents.snapshots, solution.sizes()[modes]
    log_mu, kinds = np.array([each.log_mu for each in tones]), np.array([each.kind for each in tones])
    errors = np.array([np.hypot(each.angle_std, each.growth_std) for each in tones])
    gaps = np.abs(log_mu - log_mu[:, None])
    alike = (gaps < SIGNIFICANT * np.hypot(errors, errors[:, None])) & (gaps * snapshots < 4 * np.pi)
    doubles = (alike & (sizes > sizes[:, None])).any(axis=1)
    return np.asarray(doubles if doubles.any() else (kinds == "steady") & (np.abs(log_mu.real) * snapshots > 2 * np.pi))


def _measured(problem: Problem, exponents: Exponents, is_tone: Array) -> tuple[list[Estimate], Solution, list[int]]:
    # A step that gains less than this is far smaller than the errors.
    precision = 0.1 / exponents.snapshots
    solution = optimised(problem.at(exponents), precision, ~is_tone, _STEPS)
    exponents, left = solution.exponents, Spectrum.of(solution.residual)
    variances = np.abs(solution.covariance().diagonal()) / (1 if exponents.real else 2)
    modes: list[int] = np.flatnonzero(is_tone & complete_a_cycle(exponents)).tolist()
    noises, crowded = np.array([_noise_near(solution, left, mode) for mode in modes]).reshape(-1, 2).T
    truncation = _shifts_without_the_weakest(solution) if crowded.any() else np.zeros(len(exponents))
    tones = []
    for mode, noise, is_crowded in zip(modes, noises, crowded, strict=True):
        deviations = np.hypot(np.sqrt(noise * variances[exponents.mode_of_row == mode]), is_crowded * truncation[mode])
        log_mu = complex(exponents.log_mu[mode])
        kind = exponential_kind(log_mu.real, deviations[0], exponents.snapshots)
        tones.append(Estimate(kind=kind, log_mu=log_mu, growth_std=deviations[0], angle_std=deviations[-1]))
    return tones, solution, modes


def _noise_near(solution: Solution, left: Spectrum, mode: int) -> tuple[float, bool]:
    """The variance per snapshot in the mode's own pattern, and whether modes crowd there and leave more than noise."""
    centres, half_widths = in_bins(solution.exponents.log_mu, solution.exponents.snapshots)
    near = left.between(centres[mode] - FLANK - half_widths[mode], centres[mode] + FLANK + half_widths[mode])
    values, bins, pattern = left.values[:, near], left.bins[near], solution.pattern(mode)
    # Each mode nearby has taken a bin's worth of noise for its amplitude, and one more for its exponent.
    freedom = max(len(bins) - 2 * ((bins[0] <= centres) & (centres <= bins[-1])).sum(), len(bins) / 4)
    height, power = max(float(squared_norms(pattern)), TINY), np.abs(unit_rows(pattern).conj() @ values) ** 2
    # The pattern is itself fitted to noise, which matters for a faint tone in many components.
    blur = min(float(squared_norms(values.ravel()) / freedom / height), 0.8)
    noise, close = power.sum() / freedom, np.abs(bins - centres[mode]) <= FLANK / 2
    crowded = 4 * (np.abs(centres - centres[mode]) <= FLANK / 2).sum() > close.sum()
    unlike_noise = left.power[near].mean() > 10 * np.median(left.power)
    return float((noise + EXACT**4 * height) / (1 - blur) ** 2), bool(crowded and unlike_noise)


def _shifts_without_the_weakest(solution: Solution) -> Reals:
    """Among crowded modes a term that the model lacks leaves little residual. The last one it has shows its effect."""
    exponents = solution.exponents
    kept = np.arange(len(exponents)) != solution.sizes().argmin()
    fewer, shifts = solution.problem.at(exponents[kept]), np.zeros(len(exponents))
    shifts[kept] = np.abs(fewer.change(fewer.covariance() @ fewer.linearised[1]))
    return np.where(kept, shifts, shifts.max())
