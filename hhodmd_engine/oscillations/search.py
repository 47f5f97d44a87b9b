"""Find every oscillation, and then describe each. Describing neither adds nor removes one."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np

from hhodmd_engine.dmd.exponents import Exponents
from hhodmd_engine.dmd.record import Record
from hhodmd_engine.dmd.varpro import Problem, optimised
from hhodmd_engine.oscillations.background import FLANK, Spectrum, stands_out
from hhodmd_engine.oscillations.band import bands_of, one_wandering_tone
from hhodmd_engine.oscillations.chirp import REMNANT, Chirp, find_chirps, without_chirps
from hhodmd_engine.oscillations.describe import describe
from hhodmd_engine.oscillations.envelope import CYCLES
from hhodmd_engine.oscillations.estimate import FAINTEST, Estimate, Figure
from hhodmd_engine.oscillations.lines import CORE, SLOW_ENVELOPE, Lines, find_lines
from hhodmd_engine.oscillations.peaks import Peak, welch_peaks
from hhodmd_engine.runtime.arrays import Array, Indices
from hhodmd_engine.runtime.linalg import EXACT, TINY, squared_norms, unit_rows

_JITTER = 0.1  # of a line's energy
_WOBBLE = 0.01  # of the stronger one's energy: close lines that leave more are one random or changing oscillation
_MOST_TURNS = 8  # of fitting chirps and tones
_PARTS = 16  # of the record. A start-up lasts while one has a sixteenth of the loudest's power


@dataclass(frozen=True, eq=False)
class Found:
    oscillations: list[tuple[Peak, Estimate]]
    transients: Exponents  # the fit's modes that draw trends and start-ups
    rows: Array  # the data, with the fit in place of their outliers


def oscillations_in(problem: Problem, fitted: Exponents, least_energy: float) -> Found:
    """Search the rows of a fit, and again after a start-up or a blow. Less than `least_energy` does not count."""
    problem, fitted = _without_gaps(problem, fitted)
    if chirps := find_chirps(problem.targets, least_energy):
        return _beside_chirps(chirps, problem, fitted, least_energy)
    return _in_two_searches(problem, fitted, least_energy)


def _beside_chirps(chirps: list[Chirp], problem: Problem, fitted: Exponents, least_energy: float) -> Found:
    """Search what the chirps leave. They and the tones are fitted in turn, or they would take a piece of each."""
    rows, tones = problem.targets, np.zeros(())
    for _ in range(_MOST_TURNS):
        swept, left = without_chirps(chirps, rows - tones)
        rest = replace(problem, targets=problem.record.prepared(left + tones))
        lines, before = find_lines(rest, fitted, least_energy), tones
        # Those that hardly change are held steady, or the missing piece would pass for growth.
        fitted, lasting = lines.exponents, lines.is_line & (lines.places[1] < 1 / np.pi)
        held = replace(fitted, log_mu=np.where(lasting, 1j * fitted.log_mu.imag, fitted.log_mu))
        tones = replace(lines, solution=rest.at(held)).part(lines.is_line)
        if np.linalg.norm(tones - before) <= FAINTEST * np.linalg.norm(tones):
            break
        chirps = find_chirps(rows - tones, least_energy) or chirps

    def is_remnant(estimate: Estimate) -> bool:
        centre, lasts = estimate.angle.value * fitted.snapshots / (2 * np.pi), estimate.kind == "steady"
        # Along its course, since a peak's own energy is under a taper, which hides what grows at the end.
        energy = 2 * squared_norms(rest.targets @ unit_rows(estimate.in_time(fitted.snapshots)).conj())
        return not lasts and any(wide.covers(centre) and energy < REMNANT * wide.energy for wide, _ in swept)

    found = _in_two_searches(rest, fitted, least_energy)
    return Found([*swept, *(each for each in found.oscillations if not is_remnant(each[1]))], found.transients, rows)


def _in_two_searches(problem: Problem, fitted: Exponents, least_energy: float) -> Found:
    found, (start, is_blow) = _searched(problem, fitted, least_energy), _later_start(problem.targets)
    if not start:
        return found
    record, rates = Record(fitted.snapshots - start, has_constant=True), fitted.log_mu * fitted.snapshots
    first = replace(fitted[(np.abs(rates.imag) < 2 * np.pi) & (np.abs(rates) < _PARTS)], snapshots=record.length)
    rest = Problem(record.prepared(problem.targets[:, start:]), record, problem.ridge)
    if is_blow:  # no exponential from the first snapshot draws its ringing, so the fit has no guess of it
        spectrum = Spectrum.of(rest.targets)
        power = spectrum.total_power()
        guess = 2 * np.pi * (1j * spectrum.bins[power.argmax()] - (power > power.max() / 2).sum() / 2) / record.length
        first = optimised(rest.at(first.joined(np.array([guess]))), FAINTEST).exponents
    known, stretched = [peak for peak, _ in found.oscillations], fitted.snapshots / record.length
    for peak, estimate in _searched(rest, first, least_energy).oscillations:
        if not any(map(Peak(peak.centre * stretched, peak.half_width * stretched, 0).meets, known)):
            found.oscillations.append((peak, _delayed(estimate, start, record.length)))
    return found


def _searched(problem: Problem, fitted: Exponents, least_energy: float) -> Found:
    lines = find_lines(problem, fitted, least_energy)
    places = [Peak(*each) for each in zip(*lines.places, lines.energies, strict=True)]
    exact, changing = _exact_and_changing(lines)
    rows = problem.targets - lines.part(exact)
    peaks = [
        peak
        for peak in welch_peaks(problem.targets if lines.is_comb else rows, least_energy)
        # A line's own jitter is no other oscillation.
        if not any(
            peak.covers(places[mode].centre) and (lines.is_comb or peak.energy < _JITTER * places[mode].energy)
            for mode in exact
        )
    ]
    for mode in changing:
        peaks += [] if any(map(places[mode].meets, peaks)) else [places[mode]]
    if wandering := one_wandering_tone(problem.targets, [*peaks, *(places[mode] for mode in exact)]):
        exact = exact[[not wandering.covers(places[mode].centre) for mode in exact]] if len(exact) else exact
        peaks = [wandering, *(peak for peak in peaks if not wandering.covers(peak.centre))]
        rows = problem.targets - lines.part(exact)

    # A mode of the fit that lies within a peak draws a part of that oscillation, and is no transient.
    within = [
        any(peak.covers(each.centre) and each.half_width < 2 * peak.half_width for peak in peaks) for each in places
    ]
    slow = np.abs(lines.places[0]) < 1
    transient = ~lines.is_line & (~np.array(within, bool) | slow)
    found = [(places[mode], lines.described(mode, CORE if _skirt(lines, mode) else FLANK)) for mode in exact]
    refitted, exponents = lines.joined(transient | lines.is_line, np.zeros(0)), lines.exponents
    start_up = refitted.part(~refitted.is_line)
    del lines  # with its spectra
    # Transients also draw a blow or the edge of a burst, so they go only where they bury the peak.
    buried = _buried(peaks, rows, start_up) if peaks and transient.any() else [False] * len(peaks)

    @cache
    def cleared(of_start_up: bool) -> Array:
        return np.asarray(
            rows - start_up if of_start_up else replace(problem, targets=rows).at(exponents[slow]).residual
        )

    for peak, is_buried in zip(peaks, buried, strict=True):
        found += [(peak, each) for each in _described(cleared(is_buried), peak, peaks)]
    return Found(found, exponents[transient], problem.targets)


def _buried(peaks: list[Peak], rows: Array, start_up: Array) -> list[bool]:
    def near_each(spectrum: Spectrum) -> Array:
        power = spectrum.total_power()
        return np.array([power[spectrum.around(peak.centre, abs(peak.centre) / 4)].sum() for peak in peaks])

    return list(near_each(Spectrum.of(start_up)) > near_each(Spectrum.of(rows - start_up)))


def _exact_and_changing(lines: Lines) -> tuple[Indices, Indices]:
    """Part the lines that explain their band from those that need an envelope.

    A line with too few cycles has no envelope. Close neighbours on both sides are how exponentials draw one swell.
    """
    modes = np.flatnonzero(lines.is_line)
    centres, half_widths = (each[modes] for each in lines.places)
    offsets, strengths = centres - centres[:, None], lines.energies[modes]
    close, weaker = np.abs(offsets) < CORE, strengths < strengths[:, None]
    swells = ((offsets > 0) & (offsets < 2) & weaker).any(axis=1) & ((offsets < 0) & (offsets > -2) & weaker).any(
        axis=1
    )
    allowed = np.where(close.sum(axis=1) == 1, FAINTEST**2, np.where((close & weaker.T).any(axis=1), np.inf, _WOBBLE))
    skirted = np.array([_skirt(lines, mode) for mode in modes.tolist()]) > allowed
    changes = (np.abs(centres) >= SLOW_ENVELOPE * np.maximum(half_widths, 1)) & (skirted | swells)
    # Lines on the skirt of one that changes draw that change together.
    together = np.abs(offsets) < CORE + 4 * np.minimum(half_widths + half_widths[:, None], CORE)
    changes = (together & changes).any(axis=1)
    leading = ~(together & changes & weaker.T).any(axis=1)
    return modes[~changes], modes[changes & leading][np.argsort(-strengths[changes & leading])]


def _later_start(rows: Array) -> tuple[int, bool]:
    """Return where a start-up has ended or a lone blow comes, or else 0; and whether it is a blow."""
    parts = np.array_split(rows, min(_PARTS, max(rows.shape[1] // _PARTS, 1)), axis=1)
    powers = np.array([part.var(axis=1).sum() for part in parts])
    loud = np.flatnonzero(powers >= powers.max() / _PARTS)
    if loud[0] > 0 and loud[-1] - loud[0] <= 2 and loud[-1] < len(parts) - 1:
        sizes = squared_norms(rows.T)
        blow = int((sizes > sizes.max() / 4).argmax())
        return blow * (blow < rows.shape[1] - _PARTS), True
    ended = min(2 * loud[-1] + 2, len(parts) // 2) * (loud[-1] < len(parts) / 2)
    return sum(part.shape[1] for part in parts[:ended]), False


def _delayed(estimate: Estimate, start: int, length: int) -> Estimate:
    first, last = estimate.stretch or (0, length - 1)

    def course(steps: Array) -> Array:
        return np.asarray(estimate.in_time(length, np.maximum(steps - start, 0)) * (steps >= start))

    window = estimate.window or round(min(CYCLES * 2 * np.pi / abs(estimate.angle.value), length / 2))
    return replace(estimate, course=course, window=window, stretch=(start + first, start + last))


def _without_gaps(problem: Problem, fitted: Exponents) -> tuple[Problem, Exponents]:
    """Fill the outliers in from the fit, and take the mean off the rows also where the fit keeps it as a mode."""
    record, rows = problem.record, problem.targets
    if len(record.outliers):
        solution, rows = problem.at(fitted), rows.copy()
        basis = solution.basis - record.has_constant * solution.basis[:, record.columns].mean(axis=1, keepdims=True)
        rows[:, record.outliers] = solution.modes @ basis[:, record.outliers]
    whole = Record(record.length, has_constant=True)
    rows = rows if record.has_constant and not len(record.outliers) else whole.prepared(rows)
    return Problem(rows, whole, min(problem.ridge, EXACT**0.75)), replace(fitted, centred=True)


def _skirt(lines: Lines, mode: int) -> float:
    """Return the share of its energy that a line leaves close beside it, or 0 if that is no more than noise.

    What the transients draw beside a short-lived one counts too, unless they bury it so that no envelope could be read.
    """
    half_width = lines.places[1][mode]
    distances, values = lines.beside(mode, with_transients=half_width > 1)
    power, core = np.abs(values) ** 2, np.abs(distances) < CORE + half_width
    share, free = float(power[core].sum() / lines.energies[mode]), max(core.sum() - 2, 1)
    level = np.median(power[~core]) / np.log(2) + TINY if not core.all() else np.inf
    beyond_noise = stands_out(power[core].sum() / free / level, free, (~core).sum() / 2, 10)
    return share * (beyond_noise or lines.loudness(mode, values) > 1) * (half_width <= 1 or share < 1)


def _described(rows: Array, peak: Peak, peaks: list[Peak]) -> list[Estimate]:
    """Describe a peak as one oscillation, or as a few resonances if each has its own pattern and frequency."""
    leading, parts = bands_of(rows, peak, peaks)
    if (whole := describe(leading)).kind != "noise-driven" or not parts:
        return [whole]
    apart = sorted(map(describe, parts), key=lambda each: each.angle.value)
    # The patterns were chosen to part the frequencies, so chance parts them further than usual.
    gaps = [Figure(b.angle.value - a.angle.value, 2 * np.hypot(a.angle.std, b.angle.std)) for a, b in pairwise(apart)]
    return apart if all(gap.exceeds() for gap in gaps) and all(each.linear_growth for each in apart) else [whole]
