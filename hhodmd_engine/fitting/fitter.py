"""One HODMD of any subset of the variables, by the paper's method or by ours."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from hhodmd_engine.arrays import Indices, Reals
from hhodmd_engine.fitting import varpro
from hhodmd_engine.fitting.decimation import at_full_rate, decimated
from hhodmd_engine.fitting.least_squares import fit_modes, without_ghosts
from hhodmd_engine.fitting.model import Model
from hhodmd_engine.fitting.paper import PaperFit
from hhodmd_engine.fitting.settings import Settings
from hhodmd_engine.linalg import GRAM_PRECISION, Svd
from hhodmd_engine.resources import Resources
from hhodmd_engine.sketch.build import Sketch
from hhodmd_engine.spec import Scaling, Spec
from hhodmd_engine.workers import Workers

EXACT = 1e-6  # errors below this count as equal
_ALLOWED_LOSS = 1.1  # of any one variable, when its cluster is refined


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
        return np.sqrt(model.squared_errors / self.squared_norms[model.variables])  # type: ignore[no-any-return]

    def fit(self, variables: Indices, settings: Settings, *, flat: bool = False) -> Model:
        """The fit that decides a cluster. `flat` leaves out the HOSVD, and so needs no pass over the data."""
        scales = self.scales(settings.scaling, variables)
        found = self.snapshots_svd(settings.scaling, variables, settings.max_components)
        if not self.spec.refine:
            paper = self._flat if flat else self._paper
            return paper.with_errors(paper.decompose(variables, scales, found, settings))
        tensor = self.sketch.tensor
        sampled = replace(found, vh=decimated(found.vh, settings.stride))
        model = self._flat.decompose(variables, scales, sampled, settings)
        exponents = at_full_rate(model.exponents, settings.stride, tensor.count)
        exponents = without_ghosts(exponents, found.first(model.ranks[-1]).reduced, offset=tensor.center)
        return self._refit(replace(model, exponents=exponents, snapshots_svd=found))

    def refined(self, model: Model) -> Model:
        """The model to deliver: its exponents moved to suit its own variables, each counting equally."""
        fluctuations = self.sketch.statistics.fluctuation[model.variables]
        errors = np.sqrt(model.squared_errors / fluctuations)
        if not self.spec.refine or not len(model.exponents) or errors.max() < EXACT:
            return model
        enough = model.exponents.mode_count + 20  # weaker components are nearly all residual, wherever the modes go
        own = self.sketch.time.svd(model.variables, np.sqrt(fluctuations), GRAM_PRECISION / 10, enough)
        moved = varpro.optimise(model.exponents, own.reduced, offset=self.sketch.tensor.center)
        candidate = self._refit(replace(model, exponents=moved))
        allowed = np.maximum(_ALLOWED_LOSS * errors, EXACT) ** 2 * fluctuations
        return candidate if (candidate.squared_errors <= allowed).all() else model

    def _refit(self, model: Model) -> Model:
        sketch = self.sketch
        coefficients, errors = fit_modes(sketch.time, model.variables, model.exponents, offset=sketch.tensor.center)
        return replace(model, coefficients=coefficients, squared_errors=errors)

    def _svd_uncached(self, scaling: Scaling, members: tuple[int, ...], max_components: int | None) -> Svd:
        variables = np.array(members)
        return self.sketch.time.svd(variables, self.scales(scaling, variables), self._tol, max_components)
