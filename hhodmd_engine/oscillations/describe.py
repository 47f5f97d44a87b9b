"""What an envelope tells: every kind is a regime of da = (rate - kappa |a|^2) a dt + noise."""

from typing import NamedTuple

import numpy as np

from hhodmd_engine.oscillations import rates
from hhodmd_engine.oscillations.band import Band
from hhodmd_engine.oscillations.envelope import OVERLAP, Envelope
from hhodmd_engine.oscillations.estimate import (
    FAINTEST,
    NEGLIGIBLE_CHANGE,
    SIGNIFICANT,
    Estimate,
    Figure,
    kind_of_growth,
)
from hhodmd_engine.oscillations.passage import find_fall, linear_regime
from hhodmd_engine.oscillations.resonance import independent_values, linear_rate_of, rate_from_jitter, resonance_of
from hhodmd_engine.schema.summary import Kind

# The standard deviation of the size over its mean. That of a linear oscillator under noise is Rayleigh's.
LEVEL, _RAYLEIGH, _BURSTY = 0.2, np.sqrt(4 / np.pi - 1), 0.8
_SLOWED = 0.6  # of the linear rate: growth that has slowed to this is saturating


class _Reading(NamedTuple):
    kind: Kind
    angle: Figure
    growth: Figure
    linear_growth: Figure | None
    stretch: Envelope
    size: float  # where the amplitude is quoted
    beyond: tuple[float, float] = (0, 0)  # the rates of growth before the first window and after the last
    struck: tuple[int, float] | None = None  # the snapshot of a blow, and the middle of the first window clear of it


def describe(band: Band) -> Estimate:
    """Estimate a band's oscillation. An initial fall is a start-up, if a rise or a steady oscillation follows it."""
    envelope = band.envelope()
    read, rest = _reading(band, envelope), _after_initial_fall(envelope)
    if read.kind in ("decaying", "intermittent") and len(rest) >= 4 * OVERLAP:
        later, level = _reading(band, rest), rest.sizes[-1] / envelope.sizes.max()
        stays = later.kind == "steady" and (level > 1 / 4 or read.linear_growth is None)
        read = later if level > FAINTEST and (stays or later.kind in ("growing", "saturating")) else read
    first, last = read.stretch.steps[[0, -1]] + np.array([-1, 1]) * envelope.window / 4
    struck, clear = read.struck or (0, 0)
    course = envelope[int(np.searchsorted(envelope.steps, clear)) :].course(struck, read.beyond, read.size)
    return Estimate(*read[:4], stretch=(first, last), course=course, window=envelope.window)


def _after_initial_fall(envelope: Envelope) -> Envelope:
    """Return the envelope from the first trough after an early maximum, or none of it if it begins with no fall."""
    sizes = envelope.sizes
    peak, later = int(sizes[: len(sizes) // 2 + 1].argmax()), np.cumsum(sizes[::-1]) / np.arange(1, len(sizes) + 1)
    down = peak + int((sizes[peak:] <= later[::-1][peak:]).argmax())
    trough = down + int(np.argmax(np.diff(sizes[down:], append=np.inf) > 0))
    return envelope[trough:] if peak < len(sizes) // 4 and trough else envelope[:0]


def _reading(band: Band, envelope: Envelope) -> _Reading:
    sizes = envelope.sizes
    # A blow may come within the record, so a fall is sought from where the size first comes near its largest.
    onset, top = (int((sizes > share * sizes.max()).argmax()) for share in (0.25, 0.95))
    rise, fall, read = find_fall(sizes[::-1]), find_fall(sizes[top:]), None
    if rise:
        read = _rise(envelope[len(sizes) - rise.ends :], rise.ends - rise.leaves, band.snapshots)
    elif fall and top - onset <= (fall.arrives - fall.leaves) / 2:
        held = fall.leaves * (fall.leaves > (fall.arrives - fall.leaves) / 2)  # as by a forcing that then stops
        read = _ringdown(envelope[top + held : top + fall.ends], band, envelope[top : top + held])
    # A window draws a step out over less than half its length.
    gradual = read and (passage := rise or fall) and passage.arrives - passage.leaves > OVERLAP / 2
    if read and gradual and read.growth.value * (1 if rise else -1) > read.growth.std * (1 + (read.kind == "growing")):
        return read
    spread, least = sizes.std() / sizes.mean(), np.quantile(sizes, NEGLIGIBLE_CHANGE) / sizes.max()
    if spread > _BURSTY or (read and least < 3 / 4) or (least < 1 / 4 and fall and find_fall(sizes[top::-1])):
        return _intermittent(envelope)
    if spread < max(LEVEL, _RAYLEIGH * np.exp(-SIGNIFICANT / np.sqrt(independent_values(sizes)))):
        return _steady(envelope, band.snapshots)
    pole = resonance_of(band)
    if (abs(pole.growth.value) + 2 * pole.growth.std) * band.snapshots < 1:  # coherent throughout: a tone in noise
        return _steady(envelope, band.snapshots)
    return _Reading(
        "noise-driven", pole.angle, pole.growth, linear_rate_of(pole, band, envelope), envelope, envelope.rms
    )


def _rise(envelope: Envelope, reaches: int, snapshots: int) -> _Reading:
    rate, stretch = linear_regime(envelope[: reaches + 1])
    last = envelope[-max(reaches // 8, OVERLAP // 2, (len(envelope) - reaches) // 2) :]
    size = last.rms * np.exp(max(last.trend, 0) * (snapshots - 1 - last.steps.mean()))
    # A rate that depends much on the law assumed belongs to no exponential stretch.
    linear, beyond = rate if rate.exceeds() else None, (max(rate.value, 0), last.trend)
    if last.trend < _SLOWED * min(rate.value, envelope[: reaches // 2 + 2].trend):
        return _Reading("saturating", rates.angle(last), rate, linear, stretch, size, beyond)
    return _Reading("growing", rates.angle(stretch), rate, linear, stretch, size, beyond)


def _ringdown(envelope: Envelope, band: Band, held: Envelope) -> _Reading:
    clear = envelope[min(len(envelope) // 4, OVERLAP) :]  # of the blow itself
    (rate, stretch), early = linear_regime(clear), clear[: max(len(clear) // 8, 2)]
    figures = rates.angle(stretch), rates.growth(clear), rate if rate.exceeds() else None
    if len(held):
        return _Reading("decaying", *figures, stretch, held.rms, (0, min(rate.value, 0)))
    # The blow came where an exponential that starts there, and joins the first clear window, fits the signal best.
    first, ago = min(early.trend, 0), np.arange(int(min(clear.steps[0], 3 * clear.window)) + 1)
    back = np.exp(-ago * (first + 1j * (clear.carrier + clear.turning[0])))
    gains = np.abs(np.cumsum(band.signal[int(clear.steps[0]) - ago] * back.conj())) ** 2 / np.cumsum(np.abs(back) ** 2)
    size, struck = clear.sizes[0] * abs(back[gains.argmax()]), int(clear.steps[0]) - int(gains.argmax())
    return _Reading("decaying", *figures, stretch, size, (first, min(rate.value, 0)), (struck, clear.steps[0]))


def _intermittent(envelope: Envelope) -> _Reading:
    """Read a rate only where it is one and the same for most of the time, as in free decays between blows."""
    sizes = envelope.sizes
    loud = np.flatnonzero(sizes[1:] >= min(max(sizes.max() / 30, 3 * np.quantile(sizes, 0.1)), sizes.max() / 2))
    if len(loud) < OVERLAP:  # one window's worth tells nothing finer than the window
        unknown = Figure(0, np.pi / envelope.window)
        return _Reading("intermittent", Figure(envelope.carrier, unknown.std), unknown, None, envelope, sizes.max())
    turning, weights = envelope.turning[loud], sizes[loud] ** 2
    centre = float(np.quantile(turning, 0.5, weights=weights, method="inverted_cdf"))
    count = max(weights.sum() ** 2 / (weights @ weights) / OVERLAP, 1)
    angle = Figure(envelope.carrier + centre, np.sqrt(np.average((turning - centre) ** 2, weights=weights) / count))
    slopes, half = np.sort(np.diff(np.log(sizes))[loud]) / envelope.hop, len(loud) // 2
    densest = slopes[int((slopes[half:] - slopes[: len(slopes) - half]).argmin()) :][: half + 1]
    deviation = float(np.ptp(densest)) / 2
    rate = Figure(float(np.median(densest)), deviation * max(3 / np.sqrt(len(loud) / OVERLAP), 0.5))
    linear = rate if deviation < -rate.value / 3 else None
    return _Reading("intermittent", angle, rate, linear, envelope[loud[0] : loud[-1] + 2], sizes.max())


def _steady(envelope: Envelope, snapshots: int) -> _Reading:
    growth = rates.slope(envelope.levelled, np.log(envelope.sizes))
    kind, angle = kind_of_growth(growth, snapshots), rates.angle(envelope.levelled)
    if kind == "steady":
        return _Reading(kind, angle, growth, rate_from_jitter(envelope), envelope, envelope.rms)
    return _Reading(kind, angle, growth, None, envelope, envelope.rms * np.exp(abs(growth.value) * snapshots / 2))
