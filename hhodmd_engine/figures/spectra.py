"""Amplitudes and growth rates against frequency, and singular values."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hhodmd_engine.figures.labels import cluster_name, with_unit
from hhodmd_engine.figures.palette import GREY, colour, marker
from hhodmd_engine.figures.scene import Scene, mean_amplitudes
from hhodmd_engine.figures.style import PAGE_WIDTH, legend_above, literal, sheet
from hhodmd_engine.schema.summary import Mode

_WEAKEST_SHOWN = 1e-12  # of the strongest amplitude


def spectrum(scene: Scene) -> Figure:
    """Of every cluster in scaled units, or of the variables asked for in their own."""
    figure, clock = sheet(PAGE_WIDTH, 4.2), scene.clock
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    series = _series(scene)
    for place, (label, modes, amplitudes) in enumerate(series):
        frequencies = [mode.frequency for mode in modes]
        style = {"color": colour(place), "marker": marker(place), "linestyle": "", "mfc": "none", "mew": 0.9}
        shown = np.maximum(amplitudes, _WEAKEST_SHOWN * max(amplitudes, default=0) or 1e-300)
        upper.semilogy(frequencies, shown, label=label, **style)
        upper.vlines(frequencies, 0, shown, color=colour(place), linewidth=0.5, alpha=0.6 / np.sqrt(len(series)))
        lower.plot(frequencies, [mode.growth_rate for mode in modes], **style)
    # Rates too small to matter over the record must not fill the axis.
    low, high = lower.get_ylim()
    lower.set_ylim(min(low, -0.5 / clock.duration), max(high, 0.5 / clock.duration))
    lower.axhline(0, color=GREY, linewidth=0.6, zorder=1)
    low, high = upper.get_ylim()
    upper.set_ylim(min(low, high / 100), 1.3 * high)
    upper.update_datalim([(0, 1)], updatey=False)
    upper.autoscale(axis="x")
    upper.set_ylabel("Mean amplitude" if scene.options.variables else "Mean amplitude, scaled")
    lower.set_ylabel(literal(with_unit("Growth rate δ", clock.rate_unit)))
    lower.set_xlabel(literal(with_unit("Frequency f", clock.frequency_unit)))
    for axes in (upper, lower):
        axes.grid(axis="y")
    legend_above(figure, list(upper.get_lines()))
    figure.align_ylabels()
    return figure


def singular_values(scene: Scene) -> Figure:
    figure, tolerance = sheet(4.6, 3.1), scene.summary.spec.svd_tol
    axes = figure.subplots()
    for place, iteration in enumerate(scene.summary.iterations):
        values = np.maximum(iteration.singular_values, np.finfo(float).eps)
        count = iteration.variable_count
        label = f"Iteration {iteration.iteration}: {count} variable{'s' * (count > 1)}"
        style = {"color": colour(place), "marker": marker(place), "markersize": 2.2, "linewidth": 0.6}
        axes.semilogy(np.arange(1, len(values) + 1), values, label=label, **style)
    axes.axhline(tolerance, color=GREY, linestyle="--", linewidth=0.8, label=f"Tolerance {tolerance:.3g}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axes.set(xlabel="Index $k$", ylabel=r"Singular value $\sigma_k / \sigma_1$")
    axes.grid(axis="y")
    legend_above(figure, list(axes.get_lines()), columns=2)
    return figure


def _series(scene: Scene) -> list[tuple[str, list[Mode], list[float]]]:
    summary = scene.summary
    if scene.options.variables is None:
        return [
            (literal(cluster_name(index, cluster)), cluster.modes, mean_amplitudes(summary, index))
            for index, cluster in enumerate(summary.clusters)
        ]
    return [
        (
            literal(with_unit(name, scene.unit(name))),
            scene.modes_of(name),
            mean_amplitudes(summary, summary.variables[name].cluster, name),
        )
        for name in scene.options.variables
    ]
