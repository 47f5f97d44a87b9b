"""The gain and phase of one variable against another, in one oscillation."""

import numpy as np

from hhodmd_engine.results.contents import Contents
from hhodmd_engine.runtime.arrays import Complexes
from hhodmd_engine.runtime.linalg import TINY
from hhodmd_engine.schema.errors import DataError, SpecError, listing, unknown_variable
from hhodmd_engine.schema.summary import Summary, Transfer

_NEAR = 0.05  # of the frequency: a typed one may be this far off, or as far as the oscillation's peak is wide


def oscillation_at(summary: Summary, frequency: float | None) -> int:
    """The index of the oscillation at about this frequency, or of the strongest."""
    oscillations = summary.oscillations
    if not oscillations:
        raise DataError(
            "The result has no oscillation, so there is no gain or phase. "
            "If an older hhodmd made it, analyse the data again."
        )
    if frequency is None:
        return 0
    index = min(range(len(oscillations)), key=lambda index: abs(oscillations[index].frequency - frequency))
    nearest, resolution = oscillations[index], 1 / (summary.spec.dt * summary.spec.shape[-1])
    if not abs(nearest.frequency - frequency) <= max(
        _NEAR * abs(nearest.frequency), resolution, abs(nearest.growth_rate) / np.pi
    ):
        raise SpecError(
            f"Nothing oscillates at frequency {frequency:g}, so a phase there would be that of noise. "
            f"Choose from {listing(f'{each.frequency:.5g}' for each in oscillations)}.",
            "frequency",
        )
    return index


def shape_of(contents: Contents, name: str, index: int, field: str = "variable") -> Complexes:
    """(space...): a variable's complex amplitude in an oscillation. All variables share the origin of its phase."""
    summary = contents.summary
    if name not in summary.variables:
        if name in contents.names:
            raise SpecError(f"{name!r} is constant in time, so it has no phase. Choose another variable.", field)
        raise unknown_variable(name, list(summary.variables), field)
    assert contents.shapes is not None
    if index in (stored := contents.shapes.stored.tolist()):
        return np.asarray(contents.source.shapes(name)[stored.index(index)], complex)
    # Any other is a mode of each cluster that has it. The paper's clusters differ a little in its exponent, and
    # agree best midway.
    cluster, (mean, modes) = summary.variables[name].cluster, contents.source.fields(name)
    for place, mode in enumerate(summary.clusters[cluster].modes):
        if mode.oscillation == index:
            exponent = contents.exponents[cluster][np.array([place])]
            midway = exponent.dynamics(np.array([(exponent.snapshots - 1) / 2]))[0, 0]
            return np.asarray(modes[place] * midway * exponent.multiplicity[0])
    if summary.spec.max_error and summary.oscillations[index].amplitudes[name]:
        raise SpecError(
            f"Under max_error={summary.spec.max_error:g} the model of {name!r} has no mode at frequency "
            f"{summary.oscillations[index].frequency:.5g}, so its shape is not kept. Lower max_error, or leave it out.",
            field,
        )
    return np.asarray(0j * mean)


def transfer(
    contents: Contents, name: str, reference: str, frequency: float | None, point: tuple[int, ...] | None
) -> Transfer:
    summary = contents.summary
    index = oscillation_at(summary, frequency)
    response, given = shape_of(contents, name, index), shape_of(contents, reference, index, "reference")
    assert contents.shapes is not None
    weights = 1.0 if contents.shapes.weights is None or point is not None else np.sqrt(contents.shapes.weights)
    response, given = (np.ravel(shape[point or ()] * weights) for shape in (response, given))
    known = np.isfinite(response) & np.isfinite(given)
    sizes = float(np.linalg.norm(response[known])), float(np.linalg.norm(given[known]))
    oscillation = summary.oscillations[index]
    if not sizes[1]:
        raise SpecError(
            f"{reference!r} does not oscillate at {oscillation.frequency:.5g} {'there' if point else 'anywhere'}, "
            "so it is no reference. Choose another.",
            "reference",
        )
    overlap = np.vdot(given[known] / sizes[1], response[known] / max(sizes[0], TINY))
    coherent = contents.shapes.coherent[[list(summary.variables).index(each) for each in (name, reference)], index]
    return Transfer(
        variable=name,
        reference=reference,
        oscillation=index,
        frequency=oscillation.frequency,
        gain=abs(overlap) * sizes[0] / sizes[1],
        phase=np.degrees(np.angle(overlap)) * np.sign(oscillation.frequency),
        coherence=min(abs(overlap) ** 2 * (coherent.prod() if name != reference else 1), 1),
    )
