"""One HODMD of any subset of the variables, by the paper's method or by ours."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from hhodmd_engine.fields import direct_errors
from hhodmd_engine.fitting.decimation import decimated
from hhodmd_engine.fitting.dmd import delay_svd, exponents_of
from hhodmd_engine.fitting.exponents import Exponents
from hhodmd_engine.fitting.least_squares import fit_modes, inverse, select
from hhodmd_engine.fitting.model import Model, basis_of
from hhodmd_engine.fitting.paper import MOST_REPEATS, PaperFit
from hhodmd_engine.fitting.refinement import EXACT, refine
from hhodmd_engine.fitting.settings import Settings
from hhodmd_engine.linalg import Svd, adjoint, svd
from hhodmd_engine.runtime.arrays import Array, Indices, Reals
from hhodmd_engine.runtime.resources import Resources
from hhodmd_engine.runtime.threads import Workers
from hhodmd_engine.schema.spec import Scaling, Spec
from hhodmd_engine.sketch.build import Sketch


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

    def components(self, variables: Indices, settings: Settings) -> Svd:
        return self._flat.components(self.snapshots_svd(settings.scaling, variables, settings.max_components), settings)

    def delayed(self, reduced: Array, settings: Settings) -> Svd:
        """Of our method's delay matrix."""
        precise, offset = self.sketch.time.precise, self.sketch.tensor.center
        return delay_svd(
            reduced, settings.d, settings.svd_tol, precise=precise, max_rank=settings.max_rank, offset=offset
        )

    def exponents(self, reduced: Array, settings: Settings) -> tuple[Exponents, int, int]:
        """By our method, with the ranks of the delay matrix and of the snapshots."""
        offset, tol = self.sketch.tensor.center, settings.svd_tol
        rank = None
        for _ in range(MOST_REPEATS):
            delayed = self.delayed(decimated(reduced, settings.stride), settings).by_energy(tol)
            exponents = select(exponents_of(delayed, reduced.shape[1], offset=offset), reduced, settings, offset=offset)
            if rank == (rank := len(reduced)) or not (settings.iterative and len(exponents)):
                break
            span = inverse(basis_of(exponents, offset=offset))[1]
            reduced = svd(reduced @ adjoint(span), tol, precise=True).by_ratio(tol).reduced @ span
        return exponents, len(delayed.sigma), len(reduced)

    def errors(self, model: Model) -> Reals:
        """Equation 12."""
        return np.sqrt(model.squared_errors / self.squared_norms[model.variables])

    def fit(self, variables: Indices, settings: Settings) -> Model:
        if not self.spec.uses_hosvd:
            return self.flat_fit(variables, settings)
        model = self._by_the_paper(self._paper, variables, settings)
        if self.sketch.has_holes:  # the projection leaks into them, and the core would count that as error
            return replace(model, squared_errors=direct_errors(model, self.sketch, self.workers, self.resources))
        return model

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
        exponents, delay_rank, rank = self.exponents(self.components(variables, settings).reduced, settings)
        coefficients, errors = fit_modes(self.sketch.time, variables, exponents, offset=self.sketch.tensor.center)
        return Model(
            variables=variables,
            exponents=exponents,
            coefficients=coefficients,
            squared_errors=errors,
            ranks=[rank],
            delay_rank=delay_rank,
            snapshots_svd=self.snapshots_svd(settings.scaling, variables, settings.max_components),
        )

    def _svd_uncached(self, scaling: Scaling, members: tuple[int, ...], max_components: int | None) -> Svd:
        variables = np.array(members)
        return self.sketch.time.svd(variables, self.scales(scaling, variables), self._tol, max_components)
