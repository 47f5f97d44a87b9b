"""Which exponentials stand out from the background, of the fit's modes and the spectrum's sharp peaks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from hhodmd_engine.dmd.exponents import Exponents
from hhodmd_engine.dmd.record import Record
from hhodmd_engine.dmd.varpro import Problem, optimised
from hhodmd_engine.oscillations.background import FLANK, Spectrum, prominence
from hhodmd_engine.runtime.arrays import Array, Complexes, Reals
from hhodmd_engine.runtime.linalg import EXACT, TINY, adjoint, squared_norms, unit_rows
from hhodmd_engine.sketch.spectra import running_median

_PEAKS_TRIED = 4  # in each round
# Two close modes whose growth differs by more e-folds than this only imitate one tone that drifts.
_SAME_GROWTH = 0.5
_MOST_TONES = 60


def in_bins(log_mu: Complexes, snapshots: int) -> tuple[Reals, Reals]:
    """Each mode's frequency, and the half width of its peak."""
    return log_mu.imag * snapshots / (2 * np.pi), np.abs(log_mu.real) * snapshots / (2 * np.pi)


def unresolved(log_mu: Complexes, others: Complexes, snapshots: int) -> Array:
    """(mode, other): pairs that both last, and that drift apart by less than a cycle over the record."""
    gaps = np.abs(log_mu[:, None] - others) * snapshots
    return np.asarray((gaps < 2 * np.pi) & (np.abs(log_mu[:, None].real) * snapshots < np.pi))


def complete_a_cycle(exponents: Exponents) -> Array:
    """The modes that do so both within the record and before they change by a factor of e^pi."""
    centres, half_widths = in_bins(exponents.log_mu, exponents.snapshots)
    return np.asarray(np.abs(centres) >= np.maximum(1, 2 * half_widths))


def oscillating(exponents: Exponents) -> Array:
    """The modes that may be oscillations.

    A chain of short-lived modes whose peaks overlap is left out: together they draw a transient, such as a start-up,
    and other exponents would draw it as well.
    """
    centres, half_widths = in_bins(exponents.log_mu, exponents.snapshots)
    short_lived = half_widths > 0.5
    overlapping = (np.abs(centres - centres[:, None]) < half_widths + half_widths[:, None]) & short_lived
    chained = short_lived & (overlapping & (overlapping.sum(axis=1) > 2)).any(axis=1)
    return np.asarray(complete_a_cycle(exponents) & ~chained)


def standing_out(rows: Array, record: Record, fitted: Exponents, floor: float) -> tuple[Exponents, Array]:
    """The fitted exponents and any further tones; and which of them stand out. Energy below `floor` does not count.

    Each is judged on what the tones before it leave, so that a strong one does not hide its neighbours.
    """
    tones = _Tones(rows, record, fitted, floor)
    while tones.accepted.sum() < _MOST_TONES and (tones.take_modes() or tones.take_peaks()):
        pass
    found, accepted = tones.found, tones.accepted
    kept = accepted | ~unresolved(found, found[accepted], record.length).any(axis=1)
    return replace(fitted, log_mu=found[kept]), accepted[kept]


class _Tones:
    """The fit's modes come first in `found`, and then the peaks that were added."""

    def __init__(self, rows: Array, record: Record, fitted: Exponents, floor: float) -> None:
        self.found, self.accepted = fitted.log_mu.copy(), np.zeros(len(fitted), bool)
        self._fitted, candidates = fitted, oscillating(fitted)
        solution = Problem(rows, record, EXACT**0.5).at(fitted)
        order = np.argsort(-solution.sizes())
        self._candidates = order[candidates[order]]
        self._twins = unresolved(fitted.log_mu, fitted.log_mu, record.length) & candidates
        np.fill_diagonal(self._twins, False)
        for mode, twin in np.argwhere(self._twins):  # modes of other places or variables are no halves of one tone
            overlap = np.vdot(unit_rows(solution.pattern(mode)), unit_rows(solution.pattern(twin)))
            self._twins[mode, twin] = abs(overlap) ** 2 > 0.5
        self._remainder = partial(_Remainder, rows, record, floor)
        self._rest = fitted[~candidates]
        self._left = self._remainder(self._rest)

    def take_modes(self) -> bool:
        return any([self._take(mode) for mode in self._candidates if not self.accepted[mode]])  # noqa: C419 (try all)

    def take_peaks(self) -> bool:
        tones = list(self._left.sharp_peaks(replace(self._fitted, log_mu=self.found[self.accepted])))
        taken = [tone.log_mu[0] for tone in tones if self._left.take(tone)]
        # One that grows or decays has a skirt, which passes for its noise while it is taken as steady.
        if tones and not taken and self._left.take(changing := self._left.moved(tones[0])):
            taken = [changing.log_mu[0]]
        self.found, self.accepted = np.append(self.found, taken), np.append(self.accepted, np.ones(len(taken), bool))
        return bool(taken)

    def _take(self, mode: int) -> bool:
        """The fit may have split one tone in two. The first then stands for both, until the second proves itself."""
        fitted, twins = self._fitted, self._twins[mode]
        tone, firsts = fitted[np.array([mode])], np.flatnonzero(twins & self.accepted[: len(fitted)])
        if not len(firsts):
            tone = self._left.moved(tone) if twins.any() else tone
            if self._left.take(tone):
                self.accepted[mode], self.found[mode] = True, tone.log_mu[0]
        elif (np.abs(fitted.log_mu[firsts].real - tone.log_mu.real) * fitted.snapshots < _SAME_GROWTH).all():
            apart = self.found.copy()
            apart[firsts] = fitted.log_mu[firsts]
            trial = self._remainder(self._rest.joined(apart[self.accepted]))
            if trial.take(tone, owed=trial.energy - self._left.energy):
                self.accepted[mode], self.found, self._left = True, apart, trial
        return bool(self.accepted[mode])


class _Remainder:
    """The data less their projection on the modes taken so far."""

    def __init__(self, rows: Array, record: Record, floor: float, removed: Exponents) -> None:
        self._rows, self._record, self._floor = rows, record, floor
        self._span = rows[:0]
        self._spectrum = Spectrum.of(rows)
        self._taken = np.zeros(len(self._spectrum.bins))  # the share of each bin's noise that has gone with the modes
        directions = self._new_directions(removed)
        self._subtract(directions, self._rows @ adjoint(directions), Spectrum.of(directions))

    def moved(self, mode: Exponents) -> Exponents:
        moved = optimised(Problem(self._rows, self._record, EXACT).at(mode), EXACT**0.5).exponents
        return moved if oscillating(moved).all() else mode

    @property
    def energy(self) -> float:
        return float(squared_norms(self._rows.ravel()))

    def take(self, mode: Exponents, owed: float = 0) -> bool:
        """Remove the mode if its peak stands out, once some energy that it `owed` is taken off."""
        directions = self._new_directions(mode)
        weights, spectrum = self._rows @ adjoint(directions), self._spectrum
        energy = float(squared_norms(weights.ravel())) - owed
        if energy <= self._floor:
            return False
        (centre,), (half_width,) = in_bins(mode.log_mu, mode.snapshots)
        own, near = Spectrum.of(directions), spectrum.flanks(centre, half_width)
        free = 1 - self._taken[near] - own.power[near]
        if not (beside := free > 0.5).any():
            return False
        flanks = (spectrum.values[:, near] - weights @ own.values[:, near])[:, beside] / np.sqrt(free[beside])
        # The height of the peak, not its area: a start-up transient is broad, and large only in sum.
        height = energy / len(directions) / max(1, np.pi * half_width)
        pattern = unit_rows(weights @ own.values[:, own.power.argmax()]) * np.sqrt(height)
        if prominence(pattern, centre, flanks, spectrum.bins[near][beside], spectrum.surprise) <= 1:
            return False
        self._subtract(directions, weights, own)
        return True

    def _subtract(self, directions: Array, weights: Array, own: Spectrum) -> None:
        self._rows, self._span = self._rows - weights @ directions, np.vstack([self._span, directions])
        self._spectrum = Spectrum(self._spectrum.values - weights @ own.values, own.bins)
        self._taken += own.power

    def sharp_peaks(self, known: Exponents) -> Iterator[Exponents]:
        """Steady tones at the highest points of the periodogram over its background, away from the known modes."""
        snapshots, spectrum = self._record.length, self._spectrum
        excess = spectrum.power / (running_median(spectrum.power, FLANK) + self._floor + TINY)
        for centre in in_bins(known.log_mu, snapshots)[0]:
            excess[spectrum.between(centre - 1, centre + 1)] = 0
        excess[np.abs(spectrum.bins) < 2] = 0
        for _ in range(_PEAKS_TRIED):
            if excess.max(initial=0) <= 1:
                return
            centre = spectrum.bins[excess.argmax()]
            excess[spectrum.between(centre - 2, centre + 2)] = 0
            yield Exponents(np.array([2j * np.pi * self._summit(centre) / snapshots]), known.real, snapshots)

    def _summit(self, centre: float) -> float:
        """Between the bins, where a steady tone fits best: the transform there follows from the bins nearby."""
        spectrum, snapshots = self._spectrum, self._record.length
        near = spectrum.between(centre - FLANK, centre + FLANK)
        trials = centre + np.linspace(-0.6, 0.6, 25)
        offsets = trials - spectrum.bins[near, None]
        kernel = np.sinc(offsets) * np.exp(-1j * np.pi * offsets * (snapshots - 1) / snapshots)
        best = float(trials[squared_norms((spectrum.values[:, near] @ kernel).T).argmax()])
        return min(best, snapshots / 2 - 0.1)

    def _new_directions(self, exponents: Exponents) -> Array:
        """Orthonormal rows for what the modes add to the span."""
        rows = unit_rows(self._record.prepared(exponents.basis()))
        rows = rows - rows @ adjoint(self._span) @ self._span
        values, vectors = np.linalg.eigh(rows @ adjoint(rows))
        kept = values > EXACT**2
        return np.asarray(adjoint(vectors[:, kept] / np.sqrt(values[kept])) @ rows)
