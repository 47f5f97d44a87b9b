"""Gains, delays and waves in words, the same in the terminal, the report and the figures."""

from hhodmd_engine.schema.relations import COHERENT, FAIRLY_COHERENT, CurveDocument, RayleighDocument, Wave
from hhodmd_engine.schema.summary import Summary, Transfer
from hhodmd_engine.schema.units import frequency_unit, with_error
from hhodmd_engine.text.overview import Table
from hhodmd_engine.text.wording import gain_unit, quantity

_CURVE_ROWS = 12
_MEASURES = {"weights": "over the cell volumes", "coordinates": "over the coordinates", "points": "a sum over points"}


def delay_text(summary: Summary, curve: CurveDocument) -> str:
    if curve.delay is None or curve.delay_std is None:
        return "No delay is fitted, since too few frequencies are coherent."
    return f"The delay is {with_error(curve.delay, curve.delay_std)} {summary.time_unit or ''}".rstrip() + "."


def curve_table(summary: Summary, curve: CurveDocument) -> Table:
    """List a few of the coherent frequencies, spread over all of them."""
    good = [place for place, each in enumerate(curve.coherence) if each > COHERENT]
    unit = gain_unit(summary, curve.variable, curve.reference)
    rows = [
        [
            quantity(curve.frequencies[place], frequency_unit(summary.time_unit)),
            f"{with_error(curve.gain[place], curve.gain_std[place] or 0)} {unit or ''}".rstrip(),
            quantity(curve.gain_high[place] or 0, unit),
            f"{with_error(curve.phase[place], curve.phase_std[place])}°",
            f"{curve.coherence[place]:.2f}",
        ]
        for place in good[:: -(-len(good) // _CURVE_ROWS) or 1]
    ]
    return Table(
        f"Gain and phase of {curve.variable} against {curve.reference}",
        ["Frequency", "Gain", "Up to", "Phase", "Coherence"],
        rows,
        f"The coherence is above {COHERENT} at {len(good)} of {len(curve.coherence)} frequencies. "
        f"{delay_text(summary, curve)} A delay needs a coherence above {FAIRLY_COHERENT}. "
        "A lag is negative. A field counts by its mean, unless a point is given. "
        'Noise in the reference lowers the gain: "Up to" is the gain if all the noise lies there.',
    )


def transfer_table(summary: Summary, transfers: list[Transfer]) -> Table:
    rows = [
        [
            each.variable,
            quantity(each.frequency, frequency_unit(summary.time_unit)),
            quantity(each.gain, gain_unit(summary, each.variable, each.reference)),
            f"{each.phase:z.1f}°",
            f"{each.coherence:.2f}",
        ]
        for each in transfers
    ]
    return Table(
        f"Gain and phase against {transfers[0].reference}",
        ["Variable", "Frequency", "Gain", "Phase", "Coherence"],
        rows,
        "In the leading oscillations. A lag is negative. Where the coherence is low, the two are not locked, or move "
        "in different places: fields are compared point by point.",
    )


def rayleigh_facts(summary: Summary, index: RayleighDocument) -> dict[str, str]:
    effect = "in phase, so it drives" if index.integral > 0 else "out of phase, so it damps"
    return {
        "Oscillation": f"{index.oscillation}, at {quantity(index.frequency, frequency_unit(summary.time_unit), 6)}",
        "Integral": f"{quantity(index.integral)} ({_MEASURES.get(index.measure, index.measure)})",
        "On the whole": f"{index.variable} and {index.reference} are {effect} the oscillation",
    }


def wave_facts(summary: Summary, wave: Wave) -> dict[str, str]:
    length, time = wave.length_unit, summary.time_unit
    return {
        "Oscillation": f"{wave.oscillation}, at {quantity(wave.frequency, frequency_unit(time), 6)}",
        "Wave number": quantity(wave.wavenumber, f"rad per {length or 'unit length'}"),
        "Wavelength": quantity(wave.wavelength, length),
        "Speed": quantity(wave.speed, length and f"{length} per {time or 'unit time'}"),
        "Share": f"{wave.share:.3f}",
    }
