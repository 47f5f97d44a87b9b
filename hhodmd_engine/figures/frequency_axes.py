"""What the figures against frequency share: the measured spectra, and their axes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator

from hhodmd_engine.figures.labels import with_unit
from hhodmd_engine.figures.scene import Scene
from hhodmd_engine.figures.style import literal

WEAKEST_SHOWN = 1e-8  # of the strongest amplitude
_ROOM = 1.4  # beyond the highest frequency that was found


def amplitude_axis(axes: Axes, low: float, high: float) -> None:
    """Logarithmic, with plain labels and no minor ticks, either of which would double the time to draw."""
    axes.set_yscale("log")
    axes.set_ylim(low, high)
    axes.yaxis.set_major_locator(LogLocator(numticks=6))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(lambda value, _: f"{value:g}")
    axes.grid(axis="y")


def frequency_axis(axes: Axes, scene: Scene) -> None:
    """As far as anything was found, since the time step of a simulation resolves far more than happens in it."""
    summary = scene.summary
    found = [mode.frequency for cluster in summary.clusters for mode in cluster.modes]
    found += [each.frequency for each in summary.oscillations]
    highest = 0.5 / summary.spec.dt
    reach = min(_ROOM * np.abs(found).max(initial=0) or highest, highest)
    spectra = scene.contents.spectra
    two_sided = min(found, default=0) < 0 or (spectra is not None and spectra.frequencies.min() < 0)
    axes.set_xlim(-reach * (1.02 if two_sided else 0.02), 1.02 * reach)
    axes.set_xlabel(literal(with_unit("Frequency f", scene.clock.frequency_unit)))
