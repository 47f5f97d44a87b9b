"""h-HODMD (sections II.3 and IV.1): fit, set aside the variables that fit well, and fit the rest again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import ceil, floor

import numpy as np

from hhodmd_engine.fitting.fitter import Fitter
from hhodmd_engine.fitting.model import Model
from hhodmd_engine.fitting.refinement import EXACT
from hhodmd_engine.fitting.rescue import rescued
from hhodmd_engine.fitting.settings import Settings
from hhodmd_engine.runtime.arrays import Array, Indices, Reals
from hhodmd_engine.schema.spec import Spec

_PAPER_TOLERANCE_STEP = 0.02
_PAPER_FIRST_CLUSTER = 6
_MOST_SWAY = 3

Finish = Callable[[Model], Model]


@dataclass(frozen=True, kw_only=True, eq=False)
class Level:
    """An iteration that took some variables."""

    iteration: int
    tolerance: float | None
    within_tolerance: bool
    model: Model  # of all the variables still in play
    taken: Array  # which of them form the cluster

    @property
    def members(self) -> Indices:
        return self.model.variables[self.taken]


@dataclass(frozen=True, kw_only=True, eq=False)
class Hierarchy:
    levels: list[Level]
    models: list[Model]  # the one delivered for each level's cluster
    single: Model | None  # one global fit, to measure what the hierarchy adds


def with_tolerance_rule(spec: Spec, variable_count: int) -> Spec:
    if spec.method == "hodmd" or spec.tolerance_step is not None or spec.first_cluster_size is not None:
        return spec
    if not spec.refine:
        return spec.model_copy(update={"tolerance_step": _PAPER_TOLERANCE_STEP})
    return spec.model_copy(update={"first_cluster_size": max(1, min(_PAPER_FIRST_CLUSTER, variable_count // 3))})


def nearby(fitter: Fitter, settings: Settings) -> list[Settings]:
    """With d two more or less, and with the tolerance halved or doubled."""
    longest = fitter.sketch.tensor.count // settings.stride - 1
    others = [replace(settings, d=min(max(settings.d + change, 1), longest)) for change in (-2, 2)]
    return others + [
        replace(settings, svd_tol=min(settings.svd_tol * factor, (1 + settings.svd_tol) / 2)) for factor in (0.5, 2)
    ]


def cluster(fitter: Fitter, settings: Settings, finish: Finish = lambda model: model) -> Hierarchy:
    """`finish` has the last word on each model that is reported."""

    def judge(left: Indices) -> tuple[Model, Reals]:
        if not fitter.spec.refine or fitter.spec.method == "hodmd" or len(left) == 1:
            model = finish(fitter.fit(left, settings))
            return model, fitter.errors(model)
        # One fit's errors jump whenever a mode comes or goes. The median of five nearby fits is much steadier.
        fitter.snapshots_svd(settings.scaling, left, settings.max_components)  # once, before the threads all want it
        models = list(fitter.workers.map(partial(fitter.flat_fit, left), [settings, *nearby(fitter, settings)]))
        own, *others = (fitter.errors(model) for model in models)
        # But where nearby settings break down altogether, they say nothing of the variable.
        return finish(models[0]), np.clip(np.median([own, *others], axis=0), own / _MOST_SWAY, own * _MOST_SWAY)

    levels = _split(fitter, judge)
    judged = [level.model.only(level.taken) for level in levels]
    overall = [levels[0].model] if len(levels) > 1 else []
    starts = [*(rescued(fitter, model, levels[0].model, settings) for model in judged), *overall]
    # The last is the largest, so it starts first.
    refined = list(fitter.workers.map(fitter.refined, reversed(starts)))[::-1]
    final = [new if new is old else finish(new) for old, new in zip([*judged, *overall], refined, strict=True)]
    return Hierarchy(levels=levels, models=final[: len(levels)], single=final[-1] if final else None)


def _split(fitter: Fitter, judge: Callable[[Indices], tuple[Model, Reals]]) -> list[Level]:
    """Deal the variables into clusters, by the errors that `judge` gives for those still in play."""
    spec = with_tolerance_rule(fitter.spec, len(fitter.variables))
    left, step, iteration = fitter.variables, spec.tolerance_step, 0
    levels: list[Level] = []
    while len(left):
        model, errors = judge(left)
        if spec.method == "hodmd":
            return [Level(iteration=1, tolerance=None, within_tolerance=True, model=model, taken=left >= 0)]
        errors = np.maximum(errors, EXACT if spec.refine else np.finfo(float).eps)
        if step is None:
            step = float(np.sort(errors)[: spec.first_cluster_size][-1])
        # An iteration that takes nothing would repeat the same fit, so jump to the first that takes something.
        inclusive = spec.first_cluster_size is not None
        steps_needed = errors.min() / step
        iteration = max(iteration + 1, ceil(steps_needed) if inclusive else floor(steps_needed) + 1)
        iteration = min(iteration, spec.max_iterations or iteration)
        within = errors / step <= iteration if inclusive else errors / step < iteration
        taken = within | (iteration == spec.max_iterations) | (not within.any())
        levels.append(
            Level(
                iteration=iteration,
                tolerance=step * iteration,
                within_tolerance=bool(within[taken].all()),
                model=model,
                taken=taken,
            )
        )
        left = left[~taken]
    return levels


def labels(levels: list[Level], variables: Indices) -> Indices:
    """The cluster of each variable."""
    found = np.zeros(len(variables), dtype=np.intp)
    for label, level in enumerate(levels):
        found[np.searchsorted(variables, level.members)] = label
    return found


def stability(fitter: Fitter, settings: Settings, levels: list[Level]) -> Reals:
    """For each cluster, the share of its pairs that stay together when d or the tolerance is nudged."""
    if fitter.spec.method == "hodmd" or all(len(level.members) == 1 for level in levels):
        return np.ones(len(levels))

    def shares(other: Settings) -> list[float]:
        def judge(left: Indices) -> tuple[Model, Reals]:
            model = fitter.flat_fit(left, other)
            return model, fitter.errors(model)

        theirs = labels(_split(fitter, judge), fitter.variables)
        return [_share_together(theirs[np.searchsorted(fitter.variables, level.members)]) for level in levels]

    others = [other for other in nearby(fitter, settings) if other != settings]
    # Variables that are fitted exactly belong together, even if a shorter delay could not hold their modes.
    exact = [fitter.errors(level.model)[level.taken].max() < EXACT for level in levels]
    return np.where(exact, 1.0, np.mean(list(fitter.workers.map(shares, others)), axis=0))


def _share_together(labels: Indices) -> float:
    sizes, total = np.bincount(labels), len(labels)
    return float(sizes @ (sizes - 1)) / (total * (total - 1)) if total > 1 else 1.0
