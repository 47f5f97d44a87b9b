"""One HODMD of any subset of the variables, by the paper's method or by ours."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from hhodmd_engine.arrays import Array, Indices, Reals
from hhodmd_engine.fitting.decimation import decimated
from hhodmd_engine.fitting.dmd import delay_svd, exponents_of
from hhodmd_engine.fitting.least_squares import fit_modes, select
from hhodmd_engine.fitting.model import Model
from hhodmd_engine.fitting.paper import PaperFit
from hhodmd_engine.fitting.refinement import EXACT, refine
from hhodmd_engine.fitting.settings import Settings
from hhodmd_engine.linalg import Svd
from hhodmd_engine.resources import Resources
from hhodmd_engine.sketch.build import Sketch
from hhodmd_engine.spec import Scaling, Spec
from hhodmd_engine.workers import Workers


class Fitter:
    def __init__(self, sketch: Sketch, spec: Spec, workers: Workers, resources: Resources) -> None:
        self.sketch = sketch
        self.spec = spec
        self.workers = workers
        self.resources = resources
        self.variables = sketch.statistics.varying(sketch.tensor)
        self.squared_norms = sketch.statistics.squared_norms(sketch.tensor.count)
        self._paper = PaperFit(sketch, workers, resources, spec.uses_hosvd)
        self._flat = replace(self._paper, use_hosvd=False)
        # Half the smallest tolerance, which is what the test of stability asks for.
        self._tol = min(tol or EXACT for tol in spec.svd_tols) / 2
        self._svd = lru_cache(maxsize=16)(self._svd_uncached)
        self._fit = lru_cache(maxsize=32)(self._fit_uncached)

    def close(self) -> None:
        """The caches refer back to this object, and would keep the sketch alive until a garbage collection."""
        del self._svd, self._fit

    def scales(self, scaling: Scaling, variables: Indices) -> Reals:
        return self.sketch.statistics.scales(scaling, self.sketch.tensor, variables)

    def snapshots_svd(self, scaling: Scaling, variables: Indices, max_components: int | None) -> Svd:
        return self._svd(scaling, tuple(variables), max_components)

    def delayed(self, reduced: Array, settings: Settings) -> Svd:
        """Of our method's delay matrix."""
        precise, offset = self.sketch.time.precise, self.sketch.tensor.center
        return delay_svd(
            reduced, settings.d, settings.svd_tol, precise=precise, max_rank=settings.max_rank, offset=offset
        )

    def errors(self, model: Model) -> Reals:
        """Equation 12."""
        return np.sqrt(model.squared_errors / self.squared_norms[model.variables])

    def fit(self, variables: Indices, settings: Settings) -> Model:
        return (
            self._by_the_paper(self._paper, variables, settings)
            if self.spec.uses_hosvd
            else self.flat_fit(variables, settings)
        )

    def flat_fit(self, variables: Indices, settings: Settings) -> Model:
        """With no HOSVD, and so no pass over the data."""
        return self._fit(tuple(variables), settings)

    def refined(self, model: Model) -> Model:
        """The model to deliver."""
        return refine(self.sketch, model) if self.spec.refine else model

    def _fit_uncached(self, members: tuple[int, ...], settings: Settings) -> Model:
        variables = np.array(members)
        return (
            self._by_least_squares(variables, settings)
            if self.spec.refine
            else self._by_the_paper(self._flat, variables, settings)
        )

    def _by_the_paper(self, paper: PaperFit, variables: Indices, settings: Settings) -> Model:
        found = self.snapshots_svd(settings.scaling, variables, settings.max_components)
        return paper.with_errors(paper.decompose(variables, self.scales(settings.scaling, variables), found, settings))

    def _by_least_squares(self, variables: Indices, settings: Settings) -> Model:
        found = self.snapshots_svd(settings.scaling, variables, settings.max_components)
        tensor, kept = self.sketch.tensor, self._flat.components(found, settings)
        sampled = replace(kept, vh=decimated(kept.vh, settings.stride))
        if settings.iterative:
            denoised = self._flat.decompose(variables, self.scales(settings.scaling, variables), sampled, settings)
            exponents, delay_rank = denoised.exponents, denoised.delay_rank
        else:
            delayed = self.delayed(sampled.reduced, settings).by_energy(settings.svd_tol)
            exponents, delay_rank = exponents_of(delayed, tensor.count, offset=tensor.center), len(delayed.sigma)
        exponents = select(exponents, kept.reduced, settings, offset=tensor.center)
        coefficients, errors = fit_modes(self.sketch.time, variables, exponents, offset=tensor.center)
        return Model(
            variables=variables,
            exponents=exponents,
            coefficients=coefficients,
            squared_errors=errors,
            ranks=[len(kept.sigma)],
            delay_rank=delay_rank,
            snapshots_svd=found,
        )

    def _svd_uncached(self, scaling: Scaling, members: tuple[int, ...], max_components: int | None) -> Svd:
        variables = np.array(members)
        return self.sketch.time.svd(variables, self.scales(scaling, variables), self._tol, max_components)
