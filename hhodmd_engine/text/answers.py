"""The first three questions about a run, answered in words: what oscillates, is it stable, and has it settled."""

from dataclasses import dataclass
from typing import Literal

from hhodmd_engine.schema.summary import Oscillation, Summary
from hhodmd_engine.schema.units import frequency_unit, rate_unit, with_error
from hhodmd_engine.text import wording
from hhodmd_engine.text.verdict import verdict_of

Mood = Literal["calm", "alert", "neutral"]
_SURE = 2  # standard errors, as far as the error bars of the figures reach
_INITIAL = "That is the initial rate, at small amplitude; the growth has since slowed or ended."


@dataclass(frozen=True)
class Answer:
    question: str
    verdict: str
    detail: str
    mood: Mood = "neutral"


def answers(summary: Summary) -> list[Answer]:
    """Answer what the summary can. A prediction has no history, so only its oscillations are told."""
    if not summary.variables or not wording.has_findings(summary):
        return []
    if summary.prediction:
        error = wording.quantity(100 * summary.prediction.error, digits=2)
        detail = "Of the fluctuation, by leaving out each run nearby."
        return [_oscillation(summary), Answer("Prediction error", f"{error}%", detail)]
    is_stable = [Answer("Stability", *stability(summary))] if summary.oscillations else []
    return [_oscillation(summary), *is_stable, _settling(summary)]


def _oscillation(summary: Summary) -> Answer:
    question, every = "What oscillates", summary.oscillations
    shares = f" The fluctuation is {wording.budget(summary.budget)}." if summary.budget else ""
    if not every:
        return Answer(question, "No tone", f"None stands out from the background.{shares}")
    harmonics = sum(each.harmonic_of == 0 for each in every)
    counts = {"harmonic": harmonics, "other oscillation": len(every) - 1 - harmonics}
    more = " and ".join(f"{count} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count)
    verdict = f"{_frequency(summary, every[0].frequency)}, {every[0].kind}"
    return Answer(question, verdict, (f"With {more}." if more else "It is the only oscillation.") + shares)


def stability(summary: Summary) -> tuple[str, str, Mood]:
    """Call the run unstable if any oscillation is, however weak, and stable only if all are damped."""
    own = [each for each in summary.oscillations if each.harmonic_of is None] or summary.oscillations
    if unstable := [each for each in own if _sign(each) > 0]:
        worst = max(unstable, key=lambda each: _rate(each)[0])
        if worst.linear_growth_rate is None:
            verdict, tail = "Growing", " The record cannot tell an instability from a forcing that sets in."
        else:
            verdict, tail = "Unstable", ""
        if worst.kind == "saturating":
            return f"{verdict}, then saturating", f"{_rate_text(summary, worst)} {_INITIAL}{tail}", "alert"
        held = "" if worst.kind == "growing" else " That holds at small amplitude; it no longer grows."
        return verdict, f"{_rate_text(summary, worst)}{held}{tail}", "alert"
    if (undamped := next((each for each in own if _sign(each) == 0), None)) is None:
        weakest = max(own, key=lambda each: _rate(each)[0])
        verdict = "Stable" if all(each.linear_growth_rate is not None for each in own) else "Decaying"
        return verdict, f"Every oscillation is damped. {_rate_text(summary, weakest)}", "calm"
    if undamped.linear_growth_rate is not None:
        return "Marginal", f"{_rate_text(summary, undamped)} That cannot be told from zero.", "neutral"
    at = f"The oscillation at {_frequency(summary, undamped.frequency)}"
    if undamped.kind == "steady":
        return "Sustained", f"{at} neither grows nor decays, as in a limit cycle or under forcing.", "neutral"
    return "Unknown", f"{at} is {undamped.kind}, and the record cannot tell its linear growth rate.", "neutral"


def _rate(oscillation: Oscillation) -> tuple[float, float]:
    """Return the linear growth rate with its standard error, or the observed one where that is unknown."""
    if oscillation.linear_growth_rate is None:
        return oscillation.growth_rate, oscillation.growth_rate_std
    return oscillation.linear_growth_rate, oscillation.linear_growth_rate_std or 0


def _sign(oscillation: Oscillation) -> int:
    """Return 1 if it grows, -1 if it is damped, and 0 if the record shows neither. A peak's width is no damping."""
    if oscillation.linear_growth_rate is None:
        return {"growing": 1, "saturating": 1, "decaying": -1}.get(oscillation.kind, 0)
    rate, std = _rate(oscillation)
    return (rate > _SURE * std) - (rate < -_SURE * std)


def _rate_text(summary: Summary, oscillation: Oscillation) -> str:
    name = "growth rate" if oscillation.linear_growth_rate is None else "linear growth rate"
    rate = f"{with_error(*_rate(oscillation))} {rate_unit(summary.time_unit) or ''}".rstrip()
    return f"At {_frequency(summary, oscillation.frequency)} the {name} is {rate}."


def _settling(summary: Summary) -> Answer:
    verdict, budget = verdict_of(summary), summary.budget
    if verdict.settled:
        return Answer("Settled", "Yes", verdict.detail, "calm")
    is_broadband = budget and budget.broadband > max(budget.oscillations, budget.trend)
    if is_broadband and not summary.statistics and all(each.kind != "growing" for each in summary.oscillations):
        advice = "The run is mostly broadband. The statistics option tells whether its means have converged."
        return Answer("Settled", "Not periodic", advice)
    return Answer("Settled", "No", verdict.detail, "alert")


def _frequency(summary: Summary, frequency: float) -> str:
    unit = frequency_unit(summary.time_unit)
    return wording.quantity(frequency, unit) if unit else f"f = {wording.quantity(frequency)}"
