"""Finds the oscillations of some rows: the tones that stand out, what each really is, and the broad peaks besides."""

from dataclasses import dataclass, replace

import numpy as np

from hhodmd_engine.dmd.exponents import Exponents
from hhodmd_engine.dmd.record import Record
from hhodmd_engine.dmd.varpro import Problem
from hhodmd_engine.oscillations.background import FLANK, Spectrum
from hhodmd_engine.oscillations.error_bars import measured_tones
from hhodmd_engine.oscillations.kinds import FEWEST_BINS, Estimate, Peak
from hhodmd_engine.oscillations.peaks import broad_peaks
from hhodmd_engine.oscillations.resonances import resonances_apart
from hhodmd_engine.oscillations.tones import complete_a_cycle, in_bins, standing_out
from hhodmd_engine.runtime.arrays import Array, Complexes, Indices, Reals
from hhodmd_engine.runtime.linalg import EXACT, adjoint, gram, squared_norms, unit_rows

SAME_PEAK = 3  # bins, beyond their half widths, within which tones may be one oscillation
_WIDEST_BAND = 256  # bins to either side, or 16 half widths
_LASTING = 0.25  # the half width, in bins, of a mode that changes five-fold over the record
_FAINT = 0.05
_FAR_STRONGER = 3
_MOST_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Found:
    estimates: list[Estimate]
    others: Exponents  # the fit's modes that are no oscillation, and that imitate none


def oscillations_in(problem: Problem, fitted: Exponents, floor: float) -> Found:
    """Starting from the exponents of a fit. What has less energy than `floor` does not count."""
    record = problem.record
    estimates: list[Estimate] = []
    # What stands out must be judged anew whenever some tones turn out to be one oscillation of another kind.
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        exponents, is_tone = standing_out(problem.targets, record, fitted, floor)
        search = _Search(problem, exponents, is_tone, np.ones(len(exponents), bool), estimates)
        known = len(estimates)
        search.examine_tones()
        if len(estimates) == known or not rounds_left:
            search.examine_broad_peaks(floor)
            if all(each.kind == "noise-driven" for each in estimates[known:]):
                break
        fitted = exponents[search.in_play]
        # A noise-driven mode stays in the data: it is the background of its neighbours.
        signals = [each.signal for each in estimates if each.signal is not None and each.kind != "noise-driven"]
        # As a limit cycle saturates, the mean shifts with the square of its size.
        signals += [
            np.abs(each.signal) ** 2 + 0j for each in estimates if each.signal is not None and each.kind == "saturating"
        ]
        search.problem = problem = replace(problem, targets=_without(problem.targets, signals, record, beside=fitted))
    return search.concluded()


@dataclass(eq=False)
class _Search:
    problem: Problem
    exponents: Exponents
    is_tone: Array
    in_play: Array  # not replaced by an oscillation of another kind
    estimates: list[Estimate]

    def examine_tones(self) -> None:
        """Strongest first, each run of tones that lie close together."""
        centres, half_widths = self._in_bins
        sizes = self.problem.at(self.exponents).sizes()
        groups = sorted(self._runs_of_tones(), key=lambda group: -sizes[group].max())
        if not groups:
            return
        solution = self.problem.at(self.exponents[self._subtracted])
        left, places = Spectrum.of(solution.residual), np.cumsum(self._subtracted) - 1
        for group in groups:
            group = group[np.argsort(-sizes[group])]
            centre, half_width = centres[group[0]], half_widths[group[0]]
            stronger = self.is_tone & (sizes > sizes[group[0]] / 3) & ~np.isin(np.arange(len(sizes)), group)
            band = self._band(left, centre, half_width, np.append(centres[stronger], self._known_centres))
            if self._imitates_a_known_one(centre, half_width, sizes[group[0]]):
                self.in_play[group] = False
            if not self.in_play[group].all() or band.stop - band.start < FEWEST_BINS:
                continue
            # Short-lived tones nearby may only be imitating this one's changes.
            inside = (left.bins[band][0] <= centres) & (centres <= left.bins[band][-1])
            group = np.append(
                group,
                np.setdiff1d(np.flatnonzero(inside & self.is_tone & self.in_play & (half_widths > _LASTING)), group),
            )
            own = np.isin(solution.exponents.mode_of_row, places[group])
            if len(group) == 1 and not _has_skirt(left, centre, half_width, solution.pattern(places[group[0]])):
                continue
            rows = solution.residual + solution.modes[:, own] @ solution.rows[own]
            self._examine(rows, band, centre, half_width, group, sizes)

    def examine_broad_peaks(self, least_energy: float) -> None:
        rows = self.problem.at(self.exponents[self._subtracted]).residual
        peaks = broad_peaks(spectrum := Spectrum.of(rows), least_energy)
        sizes = self.problem.at(self.exponents).sizes() if peaks else np.zeros(0)
        for place, (centre, half_width) in enumerate(peaks):
            reach = 2 * half_width + SAME_PEAK
            size = np.sqrt(spectrum.power[spectrum.between(centre - reach, centre + reach)].sum())
            # Within a known one's band, a much weaker peak is what its law omits.
            reaches = [
                reach if each.kind == "noise-driven" or size > each.size / 2 > 0 else each.spread
                for each in self.estimates
            ]
            if (np.abs(centre - self._known_centres) < reaches).any():
                continue
            neighbours = np.append(self._known_centres, [other for other, _ in peaks[place + 1 :]])
            band = self._band(spectrum, centre, half_width, neighbours)
            if band.stop - band.start >= FEWEST_BINS:
                known = len(self.estimates)
                self._examine(rows, band, centre, half_width, np.zeros(0, np.intp), sizes)
                if len(self.estimates) > known and self.estimates[-1].kind == "noise-driven":
                    self.estimates[known:] = resonances_apart(rows, spectrum, band, self.estimates[-1])

    def concluded(self) -> Found:
        """The tones that are left, moved to where they fit best beside the fit's other modes, with their errors."""
        exponents, is_tone = self.exponents[self.in_play], self.is_tone[self.in_play]
        if self.estimates:
            modes = zip(
                *in_bins(exponents.log_mu, exponents.snapshots), self.problem.at(exponents).sizes(), strict=True
            )
            is_tone &= ~np.array([self._imitates_a_known_one(*mode) for mode in modes], bool)
        if not is_tone.any():
            return Found(self.estimates, exponents)
        tones, others = measured_tones(self.problem, exponents, is_tone)
        return Found([*self.estimates, *tones], others)

    def _imitates_a_known_one(self, centre: float, half_width: float, size: float) -> bool:
        """It lies on that one's peak, or is short-lived or faint in its band: what a law omits is no oscillation."""
        return any(
            gap < SAME_PEAK + half_width
            or (gap < known.spread and (half_width > _LASTING or size < _FAINT * known.size))
            for gap, known in zip(np.abs(centre - self._known_centres), self.estimates, strict=True)
            if known.kind != "noise-driven" or half_width > _LASTING or (gap < 1 and size < _FAR_STRONGER * known.size)
        )

    @property
    def _known_centres(self) -> Reals:
        return in_bins(np.array([each.log_mu for each in self.estimates], complex), self.exponents.snapshots)[0]

    @property
    def _in_bins(self) -> tuple[Reals, Reals]:
        return in_bins(self.exponents.log_mu, self.exponents.snapshots)

    @property
    def _subtracted(self) -> Array:
        return np.asarray(self.in_play & (self.is_tone | ~complete_a_cycle(self.exponents)))

    def _runs_of_tones(self) -> list[Indices]:
        centres, half_widths = self._in_bins
        tones = np.flatnonzero(self.is_tone)[np.argsort(centres[self.is_tone])]
        gaps = np.diff(centres[tones]) - half_widths[tones][1:] - half_widths[tones][:-1]
        return np.split(tones, np.flatnonzero(gaps > SAME_PEAK) + 1) if len(tones) else []

    def _band(self, spectrum: Spectrum, centre: float, half_width: float, neighbours: Reals) -> slice:
        """Halfway to zero, to the second harmonic and to each neighbour."""
        reach = min(abs(centre) / 2, max(_WIDEST_BAND, 16 * half_width))
        middles = (neighbours + centre) / 2
        low, high = (
            middles[neighbours < centre].max(initial=centre - reach),
            middles[neighbours > centre].min(initial=centre + reach),
        )
        return spectrum.between(low, high)

    def _examine(
        self, rows: Array, band: slice, centre: float, half_width: float, tones: Indices, sizes: Reals
    ) -> None:
        spectrum, (centres, _) = Spectrum.of(rows), self._in_bins
        reach = 2 * half_width + SAME_PEAK
        core = spectrum.between(centre - reach, centre + reach)
        pattern = _leading_pattern(spectrum.values[:, core])
        values = pattern @ spectrum.values
        if not len(tones):
            # A pattern that was fitted to some noise makes a peak of it, so each bin takes the other bins' pattern.
            for first in (0, 1):
                theirs = _leading_pattern(spectrum.values[:, core.start + 1 - first : core.stop : 2])
                own = slice(core.start + first, core.stop, 2)
                values[own] = theirs * np.exp(1j * np.angle(np.vdot(theirs, pattern))) @ spectrum.values[:, own]
        inside = (
            (spectrum.bins[band][0] <= centres)
            & (centres <= spectrum.bins[band][-1])
            & ~self._subtracted
            & self.in_play
        )
        others = np.flatnonzero(inside)[np.argsort(-sizes[inside])]
        log_mu = self.exponents.log_mu
        peak = Peak(pattern @ rows, band, centre, half_width, log_mu[tones], log_mu[others])
        if estimate := peak.explained(Spectrum(values[np.newaxis], spectrum.bins), self.estimates):
            # A resonance may lie under a tone, unless it is as faint as that tone's own jitter would be.
            factor = _FAR_STRONGER ** (1 + (estimate.kind == "noise-driven"))
            beneath = self._subtracted & (np.abs(centres - centre) < reach) & (sizes > factor * estimate.size)
            if not len(tones) and beneath.any():
                return  # it only draws what a much stronger tone leaves
            (found,), (width,) = in_bins(np.array([estimate.exponent]), rows.shape[1])
            if (np.abs(found - self._known_centres) > SAME_PEAK + 2 * width).all():
                self.estimates.append(estimate)
            self.in_play[tones] = self.in_play[others] = False


def _leading_pattern(values: Complexes) -> Complexes:
    """The weights of the components that gather most of these bins' energy."""
    return np.asarray(np.linalg.svd(values, full_matrices=False)[0][:, 0].conj())


def _without(rows: Array, signals: list[Complexes], record: Record, beside: Exponents) -> Array:
    """The rows less their parts along these signals, as fitted together with some exponentials."""
    if not signals:
        return rows
    own = np.array(signals) if np.iscomplexobj(rows) else np.vstack([np.real(signals), np.imag(signals)])
    basis = unit_rows(record.prepared(np.vstack([own, beside.basis()])))
    weights = rows @ adjoint(basis) @ np.linalg.inv(gram(adjoint(basis)) + EXACT * np.eye(len(basis)))
    return np.asarray(rows - weights[:, : len(own)] @ basis[: len(own)])


def _has_skirt(left: Spectrum, centre: float, half_width: float, pattern: Complexes) -> bool:
    """Whether a lone exponential leaves more close beside it than farther out."""
    beside = left.flanks(centre, half_width + FLANK / 4)
    power = np.abs(unit_rows(pattern).conj() @ left.values[:, beside]) ** 2
    close = np.abs(left.bins[beside] - centre) < SAME_PEAK + 1 + half_width
    farther = np.median(power[~close]) if not close.all() else 0
    return bool(close.any() and power[close].mean() > 3 * farther + EXACT**2 * squared_norms(pattern))
