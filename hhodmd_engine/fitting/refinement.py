"""The last step of our method: fit a cluster's exponents to its own variables, and shed the modes it has no use for."""

from dataclasses import dataclass, replace

import numpy as np

from hhodmd_engine.arrays import Array, Reals
from hhodmd_engine.fitting import varpro
from hhodmd_engine.fitting.exponents import Exponents
from hhodmd_engine.fitting.least_squares import fit_modes, select
from hhodmd_engine.fitting.model import Model
from hhodmd_engine.fitting.settings import Settings
from hhodmd_engine.sketch.build import Sketch

EXACT = 1e-6  # errors below this count as equal
_ALLOWED_LOSS = 1.1  # for any one variable
_SPARE_COMPONENTS = 20  # beyond the mode count; weaker ones are nearly all residual, wherever the modes go
_NEGLIGIBLE_MODE = 1e-4


def refine(sketch: Sketch, model: Model, settings: Settings) -> Model:
    """No variable ends more than 10 % worse than in `model`, which is returned itself if nothing improves."""
    if not len(model.exponents):
        return model
    cluster = _Cluster(sketch, model)
    own = cluster.reduced(cluster.fluctuations)
    best = model
    if (model.squared_errors > cluster.exact).any():
        # Equal weights serve the mean error best. Where they would sacrifice a variable, weigh each by its error.
        best = cluster.moved(own) or cluster.moved(cluster.reduced(cluster.limits)) or model
    # Far below the error that is left, so that dropping such a mode costs nothing.
    negligible = max(float(np.sqrt((best.squared_errors / cluster.fluctuations).min())) / 10, _NEGLIGIBLE_MODE)
    most = 2 if cluster.is_noise(best) else None
    needed = select(
        best.exponents, own, replace(settings, given_mode_tol=negligible, max_modes=most), offset=cluster.offset
    )
    return best if len(needed) == len(best.exponents) else cluster.if_no_worse(needed) or best


@dataclass(frozen=True)
class _Cluster:
    sketch: Sketch
    start: Model

    @property
    def offset(self) -> bool:
        return self.sketch.tensor.center

    @property
    def fluctuations(self) -> Reals:
        return self.sketch.statistics.fluctuation[self.start.variables]

    @property
    def exact(self) -> Reals:
        return EXACT**2 * self.fluctuations

    @property
    def limits(self) -> Reals:
        return np.maximum(_ALLOWED_LOSS**2 * self.start.squared_errors, self.exact)

    def reduced(self, squared_scales: Reals) -> Array:
        rank = self.start.exponents.mode_count + _SPARE_COMPONENTS
        return self.sketch.time.svd(self.start.variables, np.sqrt(squared_scales), EXACT, rank).reduced

    def moved(self, reduced: Array) -> Model | None:
        return self.if_no_worse(varpro.optimise(self.start.exponents, reduced, offset=self.offset))

    def if_no_worse(self, exponents: Exponents) -> Model | None:
        coefficients, errors = fit_modes(self.sketch.time, self.start.variables, exponents, offset=self.offset)
        if (errors > self.limits).any():
            return None
        return replace(self.start, exponents=exponents, coefficients=coefficients, squared_errors=errors)

    def is_noise(self, model: Model) -> bool:
        """Any M modes explain about M / K of white noise, and these explain hardly more."""
        explained = 1 - model.squared_errors / self.fluctuations
        return bool(explained.max() < min(2 * model.exponents.mode_count / self.sketch.tensor.count, 0.5))
