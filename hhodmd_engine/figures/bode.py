"""A transfer curve as a Bode figure: gain, phase and coherence over frequency."""

import numpy as np
from matplotlib.figure import Figure

from hhodmd_engine.figures.labels import SPREAD, with_unit
from hhodmd_engine.figures.palette import GREY, colour
from hhodmd_engine.figures.scene import Scene
from hhodmd_engine.figures.style import PAGE_WIDTH, literal, sheet
from hhodmd_engine.results.result import Result
from hhodmd_engine.schema.relations import COHERENT, FAIRLY_COHERENT
from hhodmd_engine.text.relations import delay_text
from hhodmd_engine.text.wording import gain_unit

_MARGIN = 1.25  # of the highest frequency that is drawn


def bode(scene: Scene) -> Figure:
    curve = Result(scene.contents).chosen_curve(scene.options.variables, scene.options, scene.dataset)
    figure = sheet(PAGE_WIDTH, 5.0)
    gains, phases, coherences = figure.subplots(3, sharex=True, height_ratios=[3, 3, 2])
    good, shown = curve.coherence > COHERENT, curve.coherence > FAIRLY_COHERENT
    size = 3.5 if shown.sum() < 100 else 1.8
    for chosen, shade, label in (
        (shown & ~good, GREY, f"{FAIRLY_COHERENT} to {COHERENT}"),
        (good, colour(0), f"above {COHERENT}"),
    ):
        style = {"fmt": "o", "color": shade, "markersize": size, "elinewidth": 0.5, "label": f"Coherence {label}"}
        gains.errorbar(curve.frequencies[chosen], curve.gain[chosen], SPREAD * curve.gain_std[chosen], **style)
        phases.errorbar(curve.frequencies[chosen], curve.phase[chosen], SPREAD * curve.phase_std[chosen], **style)
    label = "Gain if all noise is the reference's"
    gains.plot(curve.frequencies[shown], curve.gain_high[shown], "_", color=colour(1), markersize=size, label=label)
    coherences.plot(curve.frequencies, curve.coherence, color=colour(0), linewidth=0.7)
    coherences.axhline(COHERENT, color=GREY, linewidth=0.6, linestyle="--")
    ends = curve.frequencies[shown] * _MARGIN if shown.any() else curve.frequencies
    limits = np.clip([min(ends.min(), 0), max(ends.max(), 0)], min(curve.frequencies[0], 0), curve.frequencies[-1])
    unit = gain_unit(scene.summary, curve.variable, curve.reference)
    gains.set(ylabel=literal(with_unit("Gain", unit), 28), ylim=(0, None))
    phases.set(ylabel="Phase [deg]", ylim=(-190, 190), yticks=range(-180, 181, 90))
    coherences.set(ylabel="Coherence", ylim=(0, 1.05), xlim=limits)
    coherences.set_xlabel(literal(with_unit("Frequency f", scene.clock.frequency_unit)))
    for axes in figure.axes:
        axes.grid()
    note = (
        f"Bars are ± {SPREAD} standard errors."
        if shown.any()
        else f"The coherence is below {FAIRLY_COHERENT} everywhere."
    )
    pair = f"{literal(curve.variable, 20)} against {literal(curve.reference, 20)}"
    gains.set_title(f"{pair}. {literal(delay_text(scene.summary, curve.document()), 80)} {note}", loc="left")
    figure.legend(*gains.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.align_ylabels()
    return figure
