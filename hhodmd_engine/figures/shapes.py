"""Figures of fields: the modes, a snapshot beside its reconstruction, and a mode in motion."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from hhodmd_engine.figures.colour_scale import ColourScale
from hhodmd_engine.figures.history import mode_histories
from hhodmd_engine.figures.options import Part
from hhodmd_engine.figures.palette import GREY, colour
from hhodmd_engine.figures.panels import Panel, Panels
from hhodmd_engine.figures.scene import Scene, at_peak, part_of
from hhodmd_engine.figures.style import literal
from hhodmd_engine.schema.errors import SpecError

_FRAMES = 24


def modes(scene: Scene) -> Figure:
    """A row for each variable and a column for each mode (the paper's figure 8)."""
    if len(scene.section.cells) == 1:
        return mode_histories(scene)
    chosen = {name: scene.chosen_modes(name) for name in scene.variables}
    panels = Panels(scene.section, len(chosen), max(1, *map(len, chosen.values())), _moment(scene, chosen))
    for row, (name, indices) in enumerate(chosen.items()):
        for column, index in enumerate(indices):
            panels.show(row, column, _mode_panel(scene, name, index, scene.options.part))
    return panels.figure


def reconstruction(scene: Scene) -> Figure:
    """A row for each variable: the original, its reconstruction and their difference (the paper's figure 7)."""
    snapshots = {name: scene.snapshot(name) for name in scene.variables}
    first, is_line = snapshots[scene.variables[0]], scene.section.pixels is None
    columns = 1 if first.original is None else 2 if is_line else 3
    panels = Panels(scene.section, len(snapshots), columns, caption=scene.clock.time(first.time))
    for row, (name, snapshot) in enumerate(snapshots.items()):
        model, original, title, unit = (
            snapshot.model,
            snapshot.original,
            literal(scene.quantity(name)),
            scene.unit(name),
        )
        scale = ColourScale.spanning(model, original)
        if original is None:
            panels.show(row, 0, Panel(title=f"{title}, reconstructed", values=model, scale=scale, unit=unit))
            continue
        if is_line:
            axes = panels.axes[row, 0]
            panels.line(axes, original, color=GREY, label="Original")
            panels.line(axes, model, color=colour(1), linestyle="--", label="Reconstructed")
            axes.set(title=title, ylabel=literal(unit or ""))
        else:
            panels.show(row, 0, Panel(title=f"{title}, original", values=original, scale=scale, unit=unit))
            panels.show(row, 1, Panel(title="Reconstructed", values=model, scale=scale, unit=unit))
        miss = model - original
        panels.show(row, -1, Panel(title="Difference", values=miss, scale=ColourScale.centred(miss), unit=unit))
    if columns == 2:
        panels.figure.legend(handles=panels.axes[0, 0].get_lines(), loc="lower center", ncols=2, borderaxespad=0)
    return panels.figure


def animation(scene: Scene) -> Iterator[Figure]:
    """The frames of one period, without growth or decay so that they loop. The same figure is changed for each."""
    names = scene.variables
    chosen = {name: [_oscillating_mode(scene, name)] for name in names}
    panels = Panels(scene.section, len(names), 1, _moment(scene, chosen))
    moving = []
    for row, name in enumerate(names):
        (index,) = chosen[name]
        replace_values = panels.show(row, 0, _mode_panel(scene, name, index, "peak"))
        moving.append((replace_values, at_peak(scene.mode(name, index)), np.sign(scene.modes_of(name)[index].omega)))
    for phase in np.linspace(0, 2 * np.pi, _FRAMES, endpoint=False):
        for replace_values, mode, direction in moving:
            replace_values((mode * np.exp(1j * direction * phase)).real)
        yield panels.figure


def _moment(scene: Scene, chosen: dict[str, list[int]]) -> str | None:
    """A mode that grows or decays has another size here than in the spectrum, so the figure says when."""
    shown = (mode for name in chosen for index, mode in enumerate(scene.modes_of(name)) if index in chosen[name])
    return None if all(map(scene.clock.is_lasting, shown)) else f"Size at {scene.clock.time(scene.summary.spec.t0)}"


def _mode_panel(scene: Scene, name: str, index: int, part: Part) -> Panel:
    mode = scene.mode(name, index)
    which = "" if part == "peak" else f" ({part})"
    return Panel(
        title=f"{literal(name, 28)}, mode {index}{which}\n{literal(scene.clock.mode(scene.modes_of(name)[index]))}",
        values=part_of(mode, part),
        scale=ColourScale.of_mode(mode, part),
        unit="rad" if part == "phase" else scene.unit(name),
    )


def _oscillating_mode(scene: Scene, name: str) -> int:
    modes = scene.modes_of(name)
    for index in scene.options.modes or [*scene.notable_modes(name), *range(len(modes))]:
        if index >= len(modes) or modes[index].omega:  # reading a mode that is not there gives its own error
            return index
    raise SpecError(
        f"No chosen mode of {name!r} oscillates, so there is no period to animate. Ask for the modes figure.",
        "modes",
    )
