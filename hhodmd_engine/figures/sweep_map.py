"""A sweep at a glance: the error of every setting, and what the settings agree on."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from hhodmd_engine.figures.labels import with_unit
from hhodmd_engine.figures.palette import INK, MASKED, SEQUENTIAL, colour
from hhodmd_engine.figures.scene import Scene
from hhodmd_engine.figures.style import PAGE_WIDTH, literal, name_ticks, sheet
from hhodmd_engine.schema.summary import Sweep

_MOST_TICKS = 8
_MOST_NUMBERED = 20  # columns over all maps; more leave no room to print each error


def sweep(scene: Scene) -> Figure:
    swept = scene.summary.sweep
    assert swept is not None
    has_pairs = len(swept.together) > 2
    heights = (2.1, 4.2 if len(swept.together) > 20 else 2.6 if has_pairs else 1.7)
    figure = sheet(PAGE_WIDTH, sum(heights))
    upper, lower = figure.subfigures(2, squeeze=False, height_ratios=heights)[:, 0]
    _error_maps(upper, swept)
    left, *right = lower.subplots(1, 1 + has_pairs, squeeze=False, width_ratios=(1, 2)[: 1 + has_pairs])[0]
    _persistent_frequencies(left, swept, literal(with_unit("Frequency", scene.clock.frequency_unit)))
    if has_pairs:
        order = [name for cluster in scene.summary.clusters for name in cluster.variables]
        _together(right[0], swept, order, heights[1] - 0.9)
    return figure


def _error_maps(figure: SubFigure, swept: Sweep) -> None:
    scalings = list(dict.fromkeys(row.scaling for row in swept.rows))
    delays, tolerances = sorted({row.d for row in swept.rows}), sorted({row.svd_tol for row in swept.rows})
    places = [(scalings.index(row.scaling), tolerances.index(row.svd_tol), delays.index(row.d)) for row in swept.rows]
    errors = np.full((len(scalings), len(tolerances), len(delays)), np.nan)
    errors[tuple(np.transpose(places))] = [max(100 * row.rrmse_mean, 1e-14) for row in swept.rows]
    norm = LogNorm(np.nanmin(errors), 1.001 * np.nanmax(errors))
    numbered = len(scalings) * len(delays) <= _MOST_NUMBERED and len(tolerances) <= _MOST_TICKS
    maps = figure.subplots(1, len(scalings), sharey=True, squeeze=False)[0]
    for axes, scaling, grid in zip(maps, scalings, errors, strict=True):
        image = axes.imshow(grid, cmap=SEQUENTIAL, norm=norm, origin="lower", aspect="auto", interpolation="nearest")
        axes.set(title=f"Scaling: {scaling}", xlabel="Delays $d$", facecolor=MASKED)
        for axis, values in ((axes.xaxis, delays), (axes.yaxis, tolerances)):
            step = -(-len(values) // _MOST_TICKS)
            axis.set_ticks(range(len(values))[::step], [f"{value:.4g}" for value in values[::step]])
        for row, column in np.argwhere(numbered & np.isfinite(grid)):
            ink = "white" if norm(grid[row, column]) < 0.6 else INK
            axes.text(
                column, row, f"{float(f'{grid[row, column]:.2g}'):g}", ha="center", va="center", color=ink, size=6.5
            )
    panel, row, column = places[swept.best]
    outline = Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, color=colour(1), lw=1.8, clip_on=False, zorder=3)
    maps[panel].add_patch(outline)
    maps[0].set_ylabel("svd_tol")
    figure.colorbar(image, ax=maps, label="Mean error [%]\n(best setting outlined)", pad=0.02, aspect=16)


def _persistent_frequencies(axes: Axes, swept: Sweep, label: str) -> None:
    frequencies, shares = [each.frequency for each in swept.frequencies], [each.share for each in swept.frequencies]
    axes.vlines(frequencies, 0, shares, color=colour(0), linewidth=0.7)
    axes.plot(frequencies, shares, "o", color=colour(0), markersize=3)
    axes.update_datalim([(0, 0)])
    axes.set(title="Settings that find a frequency", xlabel=label, ylim=(0, 1.04))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")


def _together(axes: Axes, swept: Sweep, names: list[str], inches: float) -> None:
    place_of = {name: place for place, name in enumerate(swept.variables)}
    order = [place_of[name] for name in names]
    shares = np.array(swept.together)[np.ix_(order, order)]
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    axes.set_title("Settings that put two variables in one cluster")
    axes.spines[:].set_visible(True)
    for axis in (axes.xaxis, axes.yaxis):
        name_ticks(axis, names, inches)
    axes.figure.colorbar(image, cax=axes.inset_axes((1.02, 0, 0.03, 1)), format=PercentFormatter(1))
