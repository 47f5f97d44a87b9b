"""The whole analysis, step by step: plan, sketch, calibrate, cluster, refine, report."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from numpy.typing import ArrayLike

from hhodmd_engine.calibration import calibrate
from hhodmd_engine.data.dataset import Dataset
from hhodmd_engine.data.plan import make_plan
from hhodmd_engine.data.tensor import Tensor
from hhodmd_engine.fields import FieldMaker, measured
from hhodmd_engine.fitting.fitter import Fitter
from hhodmd_engine.fitting.model import Model
from hhodmd_engine.fitting.settings import Settings
from hhodmd_engine.hierarchy import cluster, stability, with_tolerance_rule
from hhodmd_engine.holdout import Holdout
from hhodmd_engine.results.live_fields import LiveFields
from hhodmd_engine.results.result import Result
from hhodmd_engine.results.summarise import Reporter
from hhodmd_engine.results.warnings import cautions
from hhodmd_engine.runtime.resources import Progress, Resources
from hhodmd_engine.runtime.threads import in_background, start_workers
from hhodmd_engine.schema.description import Description
from hhodmd_engine.schema.errors import SpecError, listing, validated
from hhodmd_engine.schema.spec import Spec, split_options
from hhodmd_engine.schema.summary import Calibration, ResolvedSpec, Summary, Sweep
from hhodmd_engine.sketch.cache import cached_sketch
from hhodmd_engine.sweep import sweep
from hhodmd_engine.version import __version__

# The share of the whole that is done when each stage starts and ends.
_STAGES = {
    "sketching": (0.0, 0.6),
    "calibrating": (0.6, 0.7),
    "sweeping": (0.7, 0.8),
    "clustering": (0.8, 0.9),
    "checking stability": (0.9, 1.0),
}


def analyze(
    data: ArrayLike | Dataset,
    spec: Spec | None = None,
    *,
    progress: Progress | None = None,
    resources: Resources | None = None,
    **options: Any,
) -> Result:
    """HODMD or h-HODMD of an array, which may be a memmap, or of a dataset from `read`.

    `options` are the fields of `Spec` and, for an array, of `Description`:

        analyze(array, dt=1e-3, names=["T", "OH"], scaling="range", d=10, svd_tol=6e-4)

    The result forms its modes from the data when they are asked for, so save it before changing them.
    """
    dataset, spec = _understand(data, spec, options)
    resources = resources or Resources()
    plan = make_plan(dataset, spec, resources)
    origin = in_background(lambda: dataset.source)

    def stage(name: str, done: float) -> None:
        if progress:
            start, end = _STAGES[name]
            progress(name, start + done * (end - start))

    tensor = Tensor(dataset, plan.names, plan.timeline, center=spec.center)
    with start_workers(resources.threads, large_matrices=plan.large_matrices) as workers:
        stage("sketching", 0)
        sketch = cached_sketch(
            tensor, workers, resources, precise=plan.precise, hosvd=spec.uses_hosvd, report=partial(stage, "sketching")
        )
        with closing(Fitter(sketch, spec, workers, resources)) as fitter:
            summary, models = _fit(fitter, dataset, stage)
    summary.source = origin.result()
    stage("checking stability", 1)
    source = LiveFields(FieldMaker(tensor, sketch.statistics, resources), models)
    return Result(summary, plan.names, [model.exponents for model in models], source, dataset.geometry)


def _understand(data: ArrayLike | Dataset, spec: Spec | None, options: dict[str, Any]) -> tuple[Dataset, Spec]:
    spec, described = split_options(spec, options)
    if not isinstance(data, Dataset):
        weights = described.pop("weights", None)  # an array as large as the grid: too slow to validate as a list
        return Dataset.from_array(data, validated(Description, described), weights=weights), spec
    if described:
        raise SpecError(
            f"A dataset is already described. Give {listing(described)} to read() instead.", next(iter(described))
        )
    return data, spec


def _fit(fitter: Fitter, dataset: Dataset, stage: Progress) -> tuple[Summary, list[Model]]:
    sketch, spec = fitter.sketch, fitter.spec
    settings = Settings(
        scaling=spec.scalings[0],
        d=spec.delays[0] or 1,
        svd_tol=spec.svd_tols[0] or 1e-3,
        given_mode_tol=spec.mode_tol,
        max_modes=spec.max_modes,
        iterative=spec.iterative,
    )
    calibration, swept, forecast = None, None, None
    if len(fitter.variables):
        holdout = Holdout(fitter)
        settings, calibration, swept = _choose(fitter, holdout, settings, stage)
        forecast = holdout.forecast_errors(settings)

    def with_true_errors(model: Model) -> Model:
        stage("clustering", 0)
        return measured(model, sketch, fitter.workers, fitter.resources)

    hierarchy = cluster(fitter, settings, with_true_errors)
    levels = hierarchy.levels
    stage("checking stability", 0)
    stabilities = stability(fitter, settings, levels)

    reporter, tensor = Reporter(fitter, settings.scaling), sketch.tensor
    ranked = list(fitter.workers.map(reporter.ranked, hierarchy.models))
    variables = reporter.variables(hierarchy, ranked, dataset.units)
    summary = Summary(
        spec=_resolved(fitter, settings, dataset),
        clusters=[reporter.cluster(*each) for each in zip(levels, ranked, stabilities, strict=True)],
        iterations=[reporter.iteration(level) for level in levels],
        variables=variables,
        constant_variables=[name for name in tensor.names if name not in variables],
        masked_cells=sketch.masked_cells,
        forecast_error=None if forecast is None else forecast.mean(),
        reduction=reporter.reduction(hierarchy.models),
        time_unit=dataset.time_unit,
        calibration=calibration,
        sweep=swept,
        warnings=[*dataset.warnings, *tensor.timeline.notes],
    )
    summary.warnings.extend(cautions(summary, spec, hierarchy.models, forecast, tensor.timeline.longest_step))
    return summary, [each.model for each in ranked]


def _choose(
    fitter: Fitter, holdout: Holdout, base: Settings, stage: Progress
) -> tuple[Settings, Calibration | None, Sweep | None]:
    """The settings to deliver: as given, calibrated where left out, and the best of a sweep."""
    spec, choices = fitter.spec, []
    combinations = list(product(spec.scalings, spec.delays, spec.svd_tols))
    for done, (scaling, d, svd_tol) in enumerate(combinations):
        stage("calibrating", done / len(combinations))
        choices.append(calibrate(fitter, holdout, replace(base, scaling=scaling), d, svd_tol))
    if not spec.is_sweep:
        return *choices[0], None
    swept = sweep(fitter, holdout, [settings for settings, _ in choices], partial(stage, "sweeping"))
    return *choices[swept.best], swept


def _resolved(fitter: Fitter, settings: Settings, dataset: Dataset) -> ResolvedSpec:
    spec, tensor = with_tolerance_rule(fitter.spec, len(fitter.variables)), fitter.sketch.tensor
    filled = {
        "reduction": None if spec.refine else spec.reduction or "hosvd",
        "scaling": settings.scaling,
        "d": settings.d,
        "svd_tol": settings.svd_tol,
        "mode_tol": settings.mode_tol,
    }
    return ResolvedSpec(
        **(dict(spec) | filled),
        engine_version=__version__,
        shape=[len(tensor.names), *dataset.space, tensor.count],
        dt=tensor.timeline.dt,
        t0=tensor.timeline.t0,
    )
