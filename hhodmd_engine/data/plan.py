"""Checks a spec against a dataset without reading its values, so that a job that cannot work is refused at once."""

from collections import Counter
from dataclasses import dataclass
from math import prod

from hhodmd_engine.data.dataset import Dataset
from hhodmd_engine.data.spod_plan import SHORTEST_BY_DEFAULT, SpodPlan, plan_spod
from hhodmd_engine.data.timeline import Timeline
from hhodmd_engine.data.window import chosen_snapshots
from hhodmd_engine.runtime.blocked import HELD_ENTRIES
from hhodmd_engine.runtime.linalg import GRAM_PRECISION
from hhodmd_engine.runtime.resources import SPILL_BYTES, WORKING_COPIES, Resources
from hhodmd_engine.runtime.threads import MOST_HELPERS
from hhodmd_engine.schema.errors import DataError, SpecError, known_variable, listing
from hhodmd_engine.schema.spec import TOLERANCE_PER_ERROR, Spec

_BASE_BYTES = 64 * 2**20
_BYTES_PER_VARIABLE = 30_000  # its signature, its likeness to the others and its part of the summary
_MODEST_RANK = 20  # the true rank is known only after the sketch, and is checked then
_MOST_ROWS = 120
_PATTERN_COPIES = 7  # those of two fits, their residuals and their spectra
_SERIES = 24  # of the record's length: padded spectra, tapers, courses and indices
_MOST_BASIS_ROWS = 400
_BASIS_COPIES = 14  # a basis, its slopes and its residual, for a fit and its trial on each of two threads
_HELPER_COPIES = 4  # of a basis, on each further thread that takes a run of its snapshots
LONGEST_CALIBRATED_DELAY = 400  # by the paper's method, whose delay matrix is decomposed in full
_LARGE_MATRIX = 1000
LOW_RANKS = (32, 128)  # the patterns that a low-rank sketch starts with, and the most it takes
LONG_RECORD = 600  # snapshots, beyond which a low-rank sketch costs less than a Gram matrix


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    names: list[str]
    timeline: Timeline
    precise: bool  # the tolerance is too small for Gram matrices
    low_rank: bool
    large_matrices: bool
    memory_bytes: int
    spod: SpodPlan | None  # None if it is off, or if it is left out and the record or the memory is too small for it


def make_plan(dataset: Dataset, spec: Spec, resources: Resources) -> Plan:
    names = _chosen_names(dataset, spec)
    for name in spec.measurable or ():
        known_variable(name, names, "measurable")
    timeline = Timeline.of(dataset.stamps, chosen_snapshots(spec.snapshots, dataset.stamps))
    if gap := timeline.gap():
        raise DataError(gap, "times")
    count = timeline.count
    longest_delay = max(d or 1 for d in spec.delays)
    if longest_delay >= count:
        raise SpecError(f"d={longest_delay} does not fit {count} snapshots. Choose d from 1 to {count - 1}.", "d")
    if spec.track > count:
        raise SpecError(
            f"track={spec.track} is longer than the {count} snapshots. Choose at most {count}, or true.", "track"
        )
    if (spec.clusters or 0) > len(names):
        raise too_many_clusters(spec.clusters, len(names))
    tolerances = [*spec.svd_tols, spec.max_error and TOLERANCE_PER_ERROR * spec.max_error]
    precise = any(tol is not None and tol < GRAM_PRECISION for tol in tolerances)

    points, number = prod(dataset.space), 16 if dataset.values.dtype.kind == "c" else 8
    linear = spec.refine and not precise and count > LONG_RECORD  # no matrix grows with the square of the snapshots
    low_rank = linear and points > 2 * LOW_RANKS[-1]
    rows = LOW_RANKS[-1] if low_rank else min(points, count)
    side = min(count, len(names) * rows, LONG_RECORD if linear else count)
    snapshot_entries = side * (count if precise else side)
    delay_side, delay_entries = _delay_matrix(spec, side, count, precise=precise)
    # The sketch and its sample, while they are too small to go to a scratch file; and the rows of a fit.
    held = min(len(names) * rows * count * number, SPILL_BYTES) * 2
    held += len(names) * _BYTES_PER_VARIABLE
    if linear:
        working = number * _linear_entries(len(names) * rows, count, resources.threads)
    else:
        working = WORKING_COPIES * number * 2 * min(_MODEST_RANK + side, _MOST_ROWS) * count
    memory = _BASE_BYTES + held + max(working, WORKING_COPIES * number * max(snapshot_entries, delay_entries))
    if WORKING_COPIES * number * delay_entries > max(working, WORKING_COPIES * number * snapshot_entries):
        resources.require(memory, f"d={longest_delay} on {count} snapshots", "Lower d, or use fewer snapshots.", "d")
    resources.require(
        memory,
        f"Analysing {count} snapshots of {prod(dataset.space)} points",
        "Use fewer snapshots, with a step or a shorter range in the snapshots option.",
        "snapshots",
    )
    spod, spod_memory = _spod(spec, count, len(names), points, _BASE_BYTES + held, resources, real=number == 8)
    return Plan(
        names=names,
        timeline=timeline,
        precise=precise,
        low_rank=low_rank,
        large_matrices=max(side, delay_side) > _LARGE_MATRIX,
        memory_bytes=max(memory, spod_memory),
        spod=spod,
    )


def _linear_entries(rows: int, count: int, threads: int) -> int:
    """Count what the default fit of a long record holds, however many modes and oscillations it finds."""
    patterns = _PATTERN_COPIES * min(rows, _MOST_ROWS) + _SERIES
    copies = _BASIS_COPIES + _HELPER_COPIES * min(threads - 1, MOST_HELPERS)
    return patterns * count + copies * min(_MOST_BASIS_ROWS * count, HELD_ENTRIES)


def _spod(
    spec: Spec, count: int, variables: int, points: int, held: int, resources: Resources, *, real: bool
) -> tuple[SpodPlan | None, int]:
    """Return the SPOD's plan, and the job's memory while it runs after the fits."""
    if spec.spod is False or not (spec.asks_for_spod or count >= SHORTEST_BY_DEFAULT):
        return None, 0
    plan = plan_spod(spec.spod or True, spec.spod_rank, count, variables * points, real=real)
    memory = held + plan.memory_bytes(variables, points)
    if spec.asks_for_spod:
        work = f"An SPOD of {plan.windows.count} windows of {plan.windows.length} snapshots"
        resources.require(memory, work, "Choose a longer window, or fewer snapshots or variables.", "spod")
    return (plan, memory) if memory <= resources.memory_limit else (None, 0)


def _delay_matrix(spec: Spec, side: int, count: int, *, precise: bool) -> tuple[int, int]:
    """Return the smaller side of the paper's delay matrix, and the entries held.

    The default method forms no large one.
    """
    if spec.refine:
        return 0, 0
    delay = max(d or min(count // 2, LONGEST_CALIBRATED_DELAY) for d in spec.delays)
    rows = delay * min(side, _MODEST_RANK)
    smaller = min(rows, count - delay + 1)
    return smaller, smaller * (max(rows, count) if precise else smaller)


def too_many_clusters(clusters: int | None, variables: int) -> SpecError:
    return SpecError(
        f"clusters={clusters} is more than the {variables} variable(s) that can be clustered. "
        f"Choose from 1 to {variables}, or leave it out.",
        "clusters",
    )


def _chosen_names(dataset: Dataset, spec: Spec) -> list[str]:
    if spec.variables is None:
        return dataset.names
    uses = Counter(known_variable(name, dataset.rows, "variables") for name in spec.variables)
    if repeated := [name for name, count in uses.items() if count > 1]:
        raise SpecError(f"variables lists {listing(repeated)} more than once. Name each once.", "variables")
    return [name for name in dataset.names if name in uses]
