"""One HODMD of any subset of the variables, by the paper's method or by ours."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from hhodmd_engine.arrays import Indices, Reals
from hhodmd_engine.fitting.decimation import at_full_rate, decimated
from hhodmd_engine.fitting.dmd import delay_svd, exponents_of
from hhodmd_engine.fitting.least_squares import fit_modes, select
from hhodmd_engine.fitting.model import Model
from hhodmd_engine.fitting.paper import PaperFit
from hhodmd_engine.fitting.refinement import refine
from hhodmd_engine.fitting.settings import Settings
from hhodmd_engine.linalg import GRAM_PRECISION, Svd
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
        self._tol = min(tol or GRAM_PRECISION for tol in spec.svd_tols) / 2
        self._svd = lru_cache(maxsize=16)(self._svd_uncached)

    def scales(self, scaling: Scaling, variables: Indices) -> Reals:
        return self.sketch.statistics.scales(scaling, self.sketch.tensor, variables)

    def snapshots_svd(self, scaling: Scaling, variables: Indices, max_components: int | None) -> Svd:
        return self._svd(scaling, tuple(variables), max_components)

    def errors(self, model: Model) -> Reals:
        """Equation 12."""
        return np.sqrt(model.squared_errors / self.squared_norms[model.variables])

    def fit(self, variables: Indices, settings: Settings, *, flat: bool = False) -> Model:
        """The fit that decides a cluster. `flat` leaves out the HOSVD, and so needs no pass over the data."""
        scales = self.scales(settings.scaling, variables)
        found = self.snapshots_svd(settings.scaling, variables, settings.max_components)
        if not self.spec.refine:
            paper = self._flat if flat else self._paper
            return paper.with_errors(paper.decompose(variables, scales, found, settings))
        tensor, kept = self.sketch.tensor, self._flat.components(found, settings)
        sampled = replace(kept, vh=decimated(kept.vh, settings.stride))
        if settings.iterative:
            denoised = self._flat.decompose(variables, scales, sampled, settings)
            exponents, delay_rank = denoised.exponents, denoised.delay_rank
        else:
            delayed = delay_svd(
                sampled.reduced,
                settings.d,
                settings.svd_tol,
                precise=self.sketch.time.precise,
                max_rank=settings.max_rank,
                offset=tensor.center,
            ).by_energy(settings.svd_tol)
            exponents, delay_rank = exponents_of(delayed, tensor.count, offset=tensor.center), len(delayed.sigma)
        exponents = at_full_rate(exponents, settings.stride, tensor.count)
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

    def refined(self, model: Model, settings: Settings) -> Model:
        """The model to deliver."""
        return refine(self.sketch, model, settings) if self.spec.refine else model

    def _svd_uncached(self, scaling: Scaling, members: tuple[int, ...], max_components: int | None) -> Svd:
        variables = np.array(members)
        return self.sketch.time.svd(variables, self.scales(scaling, variables), self._tol, max_components)
