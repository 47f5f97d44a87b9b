"""What a peak is, if it is not simply exponentials: saturating, switched, wandering or noise-driven."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from hhodmd_engine.oscillations.background import Spectrum
from hhodmd_engine.oscillations.band import LARGEST_GROWTH, MISFIT, Band, Fit
from hhodmd_engine.oscillations.envelope import Envelope
from hhodmd_engine.oscillations.tones import in_bins
from hhodmd_engine.runtime.arrays import Array, Complexes, Reals
from hhodmd_engine.runtime.linalg import unit_rows
from hhodmd_engine.schema.summary import Kind
from hhodmd_engine.sketch.spectra import FALSE_ALARM

FEWEST_BINS = 12  # a narrower band cannot tell these models apart
SIGNIFICANT = NormalDist().inv_cdf(1 - FALSE_ALARM / 10)  # standard errors
_NEGLIGIBLE_GROWTH = 0.05  # e-folds over the record
_MOST_INTERMITTENT = 5  # the mean fourth power over the square of the mean square, which is 2 for Gaussian noise


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimate:
    """One oscillation, per snapshot."""

    kind: Kind
    log_mu: complex  # growth + i angle, as reported
    growth_std: float
    angle_std: float
    # Its course in time, of modulus 1 where its amplitude is quoted; None where that is the exponential.
    signal: Complexes | None = None
    spread: float = 0.0  # how far to either side, in bins, the fit's modes only imitate it
    size: float = 0.0  # its norm over the record, where it has a signal

    @property
    def exponent(self) -> complex:
        """That stands for it in a model."""
        return 1j * self.log_mu.imag if self.kind == "saturating" else self.log_mu


def exponential_kind(growth: float, growth_std: float, snapshots: int) -> Kind:
    if abs(growth) <= max(SIGNIFICANT * growth_std, _NEGLIGIBLE_GROWTH / snapshots):
        return "steady"
    return "growing" if growth > 0 else "decaying"


@dataclass(frozen=True, eq=False)
class Peak:
    signal: Array  # the data along its spatial pattern, without the other oscillations
    bins: slice  # of its band, in the signal's spectrum
    centre: float
    half_width: float
    tones: Complexes  # ln mu of the exponentials there that stand out, strongest first
    others: Complexes  # and of the fit's other modes in the band

    def explained(self, spectrum: Spectrum, known: list[Estimate]) -> Estimate | None:
        """None where exponentials, or the background alone, are the likeliest."""
        values, snapshots = spectrum.values[0, self.bins], len(self.signal)
        scale = float(np.linalg.norm(values))
        band = Band(values / scale, spectrum.bins[self.bins], snapshots)
        found = self._harmonic(band, known) or self._likeliest(band, scale, spectrum.surprise)
        return found and replace(found, size=scale)

    def _harmonic(self, band: Band, known: list[Estimate]) -> Estimate | None:
        """A limit cycle's harmonics follow its size and phase, to their power."""
        for cycle in known:
            centre = cycle.log_mu.imag * band.snapshots / (2 * np.pi)
            if cycle.signal is None or cycle.kind == "noise-driven" or (order := round(self.centre / centre)) < 2:
                continue
            signal, core = cycle.signal**order, np.abs(band.bins - self.centre) < 2 * self.half_width + 3
            if abs(np.vdot(unit_rows(band.transformed(signal)[core]), unit_rows(band.values[core]))) ** 2 > 0.5:
                return Estimate(
                    kind=cycle.kind,
                    log_mu=order * cycle.log_mu,
                    growth_std=order * cycle.growth_std,
                    angle_std=order * cycle.angle_std,
                    signal=signal,
                    spread=float(np.abs(band.bins - self.centre).max()),
                )
        return None

    def _likeliest(self, band: Band, scale: float, surprise: float) -> Estimate | None:
        snapshots, skirt = band.snapshots, (self.centre, max(2 * np.pi * self.half_width, 3.0))
        if not len(self.tones) and not self._is_sustained(band.values):
            return self._lawful(band, scale, np.inf)
        driven = band.fit(lambda _: [], [], skirt)
        # The state at the record's ends shows as a free decay, which matters where the decay is slow.
        free_decay = band.exponential(driven.noise[3], -band.decay(driven.noise))
        driven = band.fit(lambda _: [free_decay], [], (driven.noise[3], band.decay(driven.noise)))
        if not len(self.tones):
            # It was sought everywhere, so it must beat a false alarm rather than pay for its five parameters.
            if driven.score - 5 * band.price + 2 * surprise > band.fit(lambda _: [], [], None).score:
                return None
            return self._lawful(band, scale, driven.score) or self._wandering() or self._driven(band, driven)

        sums = self._sums(band)
        start = [self.centre, float(self.tones[0].real * snapshots)]
        with_skirt = band.fit(lambda shape: [band.exponential(*shape)], start, skirt)
        noisy_tone = with_skirt.score
        if other := self._lawful(band, scale, min(*sums[:2], noisy_tone, driven.score)) or (
            sums[0] > min(*sums, noisy_tone, driven.score) and self._wandering()
        ):
            return other
        if len(self.tones) > 1 and (other := self._drifting(band, start, min(*sums, noisy_tone, driven.score))):
            return other
        if len(self.tones) > 1 and noisy_tone < min(*sums, driven.score) and band.is_explained_by(with_skirt):
            (centre, growth), times = with_skirt.shape, np.arange(snapshots) / snapshots  # the others draw its jitter
            return _exponential(band, with_skirt, lambda kind: _course(centre, growth * (kind != "steady"), times))
        return self._driven(band, driven) if driven.score < min(*sums, noisy_tone) else None

    def _sums(self, band: Band) -> list[float]:
        """The scores of the first one, two and more exponentials, on a plain background."""
        log_mu = np.append(self.tones, self.others)[: len(band.bins) // 3]
        centres, growths = in_bins(log_mu, band.snapshots)[0], log_mu.real * band.snapshots
        shapes = [band.exponential(*each) for each in zip(centres, growths, strict=True)]
        counts = sorted({min(count, len(shapes)) for count in (1, 2, len(self.tones) or 1, len(shapes))})
        return [band.fit(lambda _, n=n: shapes[:n], [], None, given=2 * n).score for n in counts]  # type: ignore[misc]

    def _is_sustained(self, values: Complexes) -> bool:
        """It goes on through the record, unlike a start-up or a single burst."""
        energies = np.abs(np.fft.ifft(values)) ** 2
        return bool(np.mean(energies**2) < _MOST_INTERMITTENT * energies.mean() ** 2)

    def _driven(self, band: Band, fit: Fit) -> Estimate | None:
        """If its peak lies within the band, it completes a cycle before it dies, and the record outlasts it."""
        snapshots, centre, decay = band.snapshots, fit.noise[3], band.decay(fit.noise)
        # Wiener's filter gives the oscillator's own course.
        own = np.zeros(snapshots, complex)
        own[band.bins.astype(int)] = band.values * band.resonance(fit.noise) / band.variances(fit.noise)
        if not (
            band.bins[0] < centre < band.bins[-1] and np.pi < decay < np.pi * abs(centre) and self._is_sustained(own)
        ):
            return None
        signal = np.fft.ifft(own)
        return Estimate(
            kind="noise-driven",
            log_mu=(2j * np.pi * fit.noise[3] - decay) / snapshots,
            growth_std=decay * min(fit.errors[4], 10) / snapshots,
            angle_std=2 * np.pi * fit.errors[3] / snapshots,
            signal=signal / np.sqrt(np.mean(np.abs(signal) ** 2)),
            spread=float(np.abs(band.bins - fit.noise[3]).max()),
        )

    def _wandering(self) -> Estimate | None:
        """A limit cycle keeps its size while its phase wanders, at some scale of time."""
        snapshots = len(self.signal)
        angle, reach = 2 * np.pi * self.centre / snapshots, (self.bins.stop - self.bins.start) / 2
        widths = [2 * snapshots / reach * 2**power for power in range(10) if reach / 2**power >= 8]
        envelopes = [Envelope.of(self.signal, angle, width) for width in widths]
        best = max(envelopes, key=Envelope.phase_evidence, default=None)
        if best is None or best.phase_evidence() < SIGNIFICANT or not best.keeps_its_size():
            return None
        (turning, angle_std), steps = best.turning(), np.arange(snapshots)
        phases = angle * steps + best.phases_at(steps)
        # Seen from its own phase, a drifting tone loses nothing to the window.
        inside = slice(int(best.steps[0]), int(best.steps[-1]) + 1)
        growth, growth_std = Envelope.of((self.signal * np.exp(-1j * phases))[inside], 0, best.width).growth()
        kind = exponential_kind(growth, growth_std, snapshots)
        sizes = (kind != "steady") * growth * steps
        return Estimate(
            kind=kind,
            log_mu=growth + 1j * (angle + turning),
            growth_std=growth_std,
            angle_std=angle_std,
            signal=np.exp(sizes - sizes.max() + 1j * phases),
            spread=reach,
        )

    def _drifting(self, band: Band, start: list[float], score_to_beat: float) -> Estimate | None:
        """An exponential whose frequency changes at a steady rate, too little for its envelope to show it."""
        snapshots = band.snapshots
        times = np.arange(snapshots) / snapshots - 0.5

        fit = band.fit(
            lambda shape: [band.transformed(_course(shape[0], shape[1], times, shape[2]))], [*start, 0.0], None
        )
        if fit.score >= score_to_beat or not band.is_explained_by(fit):
            return None
        centre, growth, drift = fit.shape
        return _exponential(band, fit, lambda kind: _course(centre, growth * (kind != "steady"), times, drift))

    def _lawful(self, band: Band, scale: float, score_to_beat: float) -> Estimate | None:
        """The likelier of a switched exponential and a saturating rise, if either beats the score."""
        period = band.snapshots / abs(self.centre)
        envelope = Envelope.of(self.signal, 2 * np.pi * self.centre / band.snapshots, 2 * period, overlap=8)
        switched, score = self._switched(band, envelope) or (None, np.inf)
        saturating = self._saturating(band, envelope, scale, min(score, score_to_beat))
        return saturating or (switched if score < score_to_beat else None)

    def _switched(self, band: Band, envelope: Envelope) -> tuple[Estimate, float] | None:
        """An exponential that is struck or stops within the record, as in a pulse test or a hop between modes."""
        snapshots, sizes = band.snapshots, np.abs(envelope.values)
        first, last = np.flatnonzero(sizes >= sizes.max() / 2)[[0, -1]]
        # Where it fades over many windows, it decays rather than stops.
        sudden = (sizes[last + 8 :] < sizes.max() / 8).all() and last + 8 < len(sizes)
        if not (first or sudden or not len(self.tones)):
            return None
        times = envelope.steps / snapshots
        lasting = max(times[last] - times[first], 1 / abs(self.centre))
        turning = (envelope.phases[last] - envelope.phases[first]) / lasting / (2 * np.pi)
        ends = [times[first] if first else times[0] / 4, *([times[last]] if sudden else [])]

        def shapes(parameters: Reals) -> list[Complexes]:
            return [band.switched(*[*parameters, 1.0][:4])]

        fit = band.fit(shapes, [self.centre + turning, 0.0 if sudden else -np.log(2) / lasting, *ends], None)
        centre, growth, start, stop = [*fit.shape, 1.0][:4]
        start, stop = np.clip([start, stop], 0, 1)
        cycles = abs(centre) * min(stop - start, np.pi / max(abs(growth), 1))
        if not (cycles > 2 and band.is_explained_by(fit)):
            return None
        times = np.arange(snapshots) / snapshots

        def course(kind: Kind) -> Complexes:
            logs = np.where((start <= times) & (times < stop), growth * times * (kind != "steady"), -np.inf)
            return np.asarray(np.exp(logs - logs.max() + 2j * np.pi * centre * times))

        return _exponential(band, fit, course), fit.score

    def _saturating(self, band: Band, envelope: Envelope, scale: float, score_to_beat: float) -> Estimate | None:
        """Stuart and Landau's law, where the record holds both the linear growth and its end."""
        snapshots = band.snapshots
        sizes, times = np.abs(envelope.values), envelope.steps / snapshots
        final = sizes[-max(len(sizes) // 8, 1) :].mean()
        if sizes[: max(len(sizes) // 16, 1)].mean() > final / 2:
            return None
        low, high = (times[np.flatnonzero(np.append(True, sizes[1:] < share * final))[-1]] for share in (0.3, 0.7))
        late = envelope.phases[times >= min(high, times[-2])]
        centre = self.centre + (late[-1] - late[0]) / (times[-1] - times[-len(late)]) / (2 * np.pi)
        start = [centre, 1.14 / max(high - low, times[1] - times[0]), high, 0.0]

        def shapes(parameters: Reals) -> list[Complexes]:
            return [band.transformed(term) for term in _stuart_landau(parameters, snapshots)]

        plain = band.fit(shapes, start, None)
        fit = min(
            plain,
            band.fit(shapes, [*plain.shape], (plain.shape[0], abs(plain.shape[1]) + 3)),
            key=lambda each: each.score,
        )
        centre, growth, middle, _ = fit.shape
        noise = float(band.variances(fit.noise[:2]).sum())
        shows_both = growth * middle > 1 and middle * abs(centre) > 2 and middle < 1
        if not (shows_both and fit.score < score_to_beat and min(plain.misfit, fit.misfit) < MISFIT + 2 * noise):
            return None
        growth, growth_std = growth / snapshots, fit.errors[1] / snapshots
        # The fit heeds the large sizes most. Where the small ones tell of another rate, the law is only rough.
        early = envelope.linear_growth(
            max(final, abs(fit.amplitudes.sum()) * scale * np.sqrt(snapshots)), noise * scale**2 / len(band.bins)
        )
        if early and abs(early[0] - growth) > SIGNIFICANT * early[1]:
            growth, growth_std = early[0], np.hypot(early[1], (early[0] - growth) / 2)
        if growth < growth_std:  # a step shows no rate
            return None
        return Estimate(
            kind="saturating",
            log_mu=growth + 2j * np.pi * centre / snapshots,
            growth_std=growth_std,
            angle_std=2 * np.pi * fit.errors[0] / snapshots,
            signal=fit.amplitudes @ _stuart_landau(fit.shape, snapshots) / fit.amplitudes.sum(),
            spread=float(np.abs(band.bins - centre).max()),
        )


def _course(centre: float, growth: float, times: Reals, drift: float = 0) -> Complexes:
    logs = np.clip(growth, -LARGEST_GROWTH, LARGEST_GROWTH) * times
    return np.asarray(np.exp(logs - logs.max() + 1j * np.pi * (2 * centre + drift * times) * times))


def _exponential(band: Band, fit: Fit, course: Callable[[Kind], Complexes]) -> Estimate:
    """From a fit whose first two parameters are the frequency and the growth."""
    (centre, growth), snapshots = fit.shape[:2], band.snapshots
    kind = exponential_kind(growth / snapshots, fit.errors[1] / snapshots, snapshots)
    return Estimate(
        kind=kind,
        log_mu=(growth + 2j * np.pi * centre) / snapshots,
        growth_std=fit.errors[1] / snapshots,
        angle_std=2 * np.pi * fit.errors[0] / snapshots,
        signal=course(kind),
        spread=float(np.abs(band.bins - centre).max()),
    )


def _stuart_landau(parameters: Reals, snapshots: int) -> Complexes:
    """Of the limit cycle's frequency, the linear growth, the time of half its energy, and the frequency's shift.

    A second, cubic term leaves the linear growth and the limit cycle alone, and takes up what the law omits between.
    """
    centre, growth, middle, shift = parameters
    times = np.arange(snapshots) / snapshots
    log_size = -np.logaddexp(0, -2 * growth * (times - middle)) / 2
    return np.asarray(np.exp((np.array([[1], [3]]) + 1j * shift) * log_size + 2j * np.pi * centre * times))
