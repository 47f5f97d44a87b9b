"""The last step of our method: fit a cluster's exponents to its own variables, and shed the modes it has no use for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hhodmd_engine.fitting import varpro
from hhodmd_engine.fitting.exponents import Exponents
from hhodmd_engine.fitting.least_squares import SLOW, refitted
from hhodmd_engine.fitting.model import Model
from hhodmd_engine.fitting.pruning import merge_closest, prune
from hhodmd_engine.linalg import squared_norms
from hhodmd_engine.runtime.arrays import Array, Reals
from hhodmd_engine.sketch.build import Sketch

EXACT = 1e-6  # errors below this count as equal
_ALLOWED_LOSS = 1.1  # for any one variable
_SPARE_COMPONENTS = 20  # beyond the mode count; weaker ones are nearly all residual, wherever the modes go
_MOST_RETRIES = 4
_MOST_CANCELLATION = 1.5
_GHOSTLY = 3


def refine(sketch: Sketch, model: Model) -> Model:
    """Returns `model` itself if nothing improves."""
    if not len(model.exponents) or model.exponents.crowded:
        return model
    cluster = _Cluster(sketch, model)
    own = cluster.reduced(cluster.fluctuations)
    best = (cluster.moved(own) or model) if (model.squared_errors > cluster.exact).any() else model
    # Each variable over its own error, so that a noisy one does not drown the weak modes of a clean one.
    whitened = cluster.reduced(np.maximum(best.squared_errors, cluster.exact))
    needed = prune(best.exponents, whitened, len(model.variables), offset=cluster.offset)
    if len(needed) < len(best.exponents):
        best = cluster.if_no_worse(needed) or best
    while merged := cluster.with_twins_merged(best, whitened):
        best = merged
    best = cluster.with_drift_decaying(best) or best
    if _cancellation(best, own) > _MOST_CANCELLATION:
        tamed = (cluster.if_no_worse(best.exponents, cluster.ridge * factor) for factor in (3, 1, 1 / 3))
        best = next(filter(None, tamed), best)
    if _cancellation(best, own) > _GHOSTLY:
        best = cluster.without_ghosts(best, own) or best
    return best


def _cancellation(model: Model, reduced: Array) -> float:
    """The norm of the modes taken one by one, over that of the data: near 1, unless ghosts cancel each other."""
    energies = squared_norms((reduced @ model.coefficients).T)[: model.exponents.mode_count]
    return float(np.sqrt(energies @ model.exponents.row_energies() / squared_norms(reduced).sum()))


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

    @property
    def ridge(self) -> float:
        return varpro.ridge_for(np.sqrt(np.mean(self.start.squared_errors / self.fluctuations)))

    def reduced(self, squared_scales: Reals) -> Array:
        rank = self.start.exponents.mode_count + _SPARE_COMPONENTS
        return self.sketch.time.svd(self.start.variables, np.sqrt(squared_scales), EXACT, rank).reduced

    def moved(self, reduced: Array) -> Model | None:
        """By variable projection."""
        return next(filter(self._is_no_worse, self._searches(reduced)), None)

    def if_no_worse(self, exponents: Exponents, ridge: float = 0) -> Model | None:
        model = self._refit(exponents, ridge)
        return model if self._is_no_worse(model) else None

    def with_twins_merged(self, model: Model, reduced: Array) -> Model | None:
        """The search may pull a spare exponent onto a tone. The two then share its amplitude, and neither can go."""
        if (fewer := merge_closest(model.exponents)) is None:
            return None
        return self._if_as_good(self._search(replace(model, exponents=fewer), reduced, self.ridge), model)

    def with_drift_decaying(self, model: Model) -> Model | None:
        """A straight drift fits a slight growth as well as a slight decay, but a forecast would hold the growth."""
        log_mu = model.exponents.log_mu
        rising = (log_mu.imag == 0) & (log_mu.real > 0) & (log_mu.real * model.exponents.snapshots < SLOW)
        if not rising.any():
            return None
        return self._if_as_good(self._refit(replace(model.exponents, log_mu=np.where(rising, -log_mu, log_mu))), model)

    def without_ghosts(self, haunted: Model, reduced: Array) -> Model | None:
        """The last resort, in which only the mean error must hold: ghosts that lead would be the greater harm."""
        for factor in (1, 3):
            model = self._search(haunted, reduced, self.ridge * factor)
            before, after = (np.sqrt(each.squared_errors / self.fluctuations).mean() for each in (haunted, model))
            if after <= _ALLOWED_LOSS * before and _cancellation(model, reduced) <= _GHOSTLY:
                return model
        return None

    def _if_as_good(self, model: Model, rival: Model) -> Model | None:
        return model if self._is_no_worse(model) and replace(self, start=rival)._is_no_worse(model) else None

    def _is_no_worse(self, model: Model) -> bool:
        """For each degree of freedom that is left, since every mode takes up its share of mere noise."""
        before, after = (each.exponents.snapshots - each.exponents.mode_count for each in (self.start, model))
        return bool((model.squared_errors / after <= self.limits / before).all())

    def _searches(self, reduced: Array) -> Iterator[Model]:
        """The first may sacrifice well-fitted variables. The others weigh each by its limit, and more if over it."""
        yield self._search(self.start, reduced, self.ridge)
        model, squared_scales = self.start, self.limits
        for retry in range(_MOST_RETRIES):
            yield (model := self._search(model, self.reduced(squared_scales), self.ridge / 2**retry))
            excess = model.squared_errors / self.limits
            squared_scales = squared_scales / np.where(excess > 1, 2 * excess, 1) ** 2

    def _search(self, origin: Model, reduced: Array, ridge: float) -> Model:
        return self._refit(varpro.optimise(origin.exponents, reduced, offset=self.offset, ridge=ridge))

    def _refit(self, exponents: Exponents, ridge: float = 0) -> Model:
        return refitted(self.sketch.time, self.start, exponents, ridge)
