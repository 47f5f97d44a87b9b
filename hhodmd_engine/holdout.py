"""Scores settings by how well they forecast the last fifth of the record from the rest."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hhodmd_engine.fitting import varpro
from hhodmd_engine.fitting.decimation import decimated
from hhodmd_engine.fitting.dmd import dmd_d, exponents_of
from hhodmd_engine.fitting.exponents import Exponents
from hhodmd_engine.fitting.fitter import Fitter
from hhodmd_engine.fitting.least_squares import inverse, select
from hhodmd_engine.fitting.model import basis_of
from hhodmd_engine.fitting.paper import squared_errors
from hhodmd_engine.fitting.settings import Settings
from hhodmd_engine.linalg import adjoint
from hhodmd_engine.runtime.arrays import Array, Indices, Reals
from hhodmd_engine.schema.summary import Trial

_SHORTEST_RECORD = 10
_SMALLEST_SCORE = 1e-4
_WORTH_REFINING = 0.1


class Candidate(NamedTuple):
    svd_tol: float
    rank: int
    exponents: Exponents
    reduced: Array  # what they were fitted to


class Attempt(NamedTuple):
    trial: Trial
    candidate: Candidate


class Holdout:
    """A record too short to hold anything out is scored on itself."""

    def __init__(self, fitter: Fitter) -> None:
        self._fitter = fitter
        self._tensor = fitter.sketch.tensor
        count = self._tensor.count
        self.held_out = count // 5 if count >= _SHORTEST_RECORD else 0
        self.length = count - self.held_out
        self.no_skill = 0.5 if self.held_out < 100 else 0.8  # a longer test can tell a smaller gain from luck
        self._scored = slice(self.length if self.held_out else 0, count)
        self._steps = np.arange(count)[self._scored]
        self._fluctuations = fitter.sketch.statistics.fluctuation[fitter.variables]
        nothing = Exponents(np.zeros(0, complex), self._tensor.dtype.kind == "f", self.length)
        # A variable that rests at its mean in the last fifth is judged against a tenth of its usual fluctuation.
        usual = self._fluctuations * (count - self._scored.start) / count
        self._mean_errors = np.maximum(self._squared_errors(nothing, offset=True)[1], 0.01 * usual)

    def forecast_errors(self, settings: Settings) -> Reals | None:
        """Each variable's, over that of its mean, with growing modes held as `reconstruct` holds them."""
        fitter = self._fitter
        if not self.held_out or settings.d >= self.length:
            return None
        if not fitter.spec.refine:
            return self._by_the_paper(settings)
        errors = self._by_least_squares(fitter.variables, settings, refine=False)
        # The clusters' own, refined models may well forecast what this one quick fit does not.
        if (poor := errors > _WORTH_REFINING).any():
            second = self._by_least_squares(fitter.variables[poor], settings, refine=True)
            errors[poor] = np.minimum(errors, second)[poor]
        return errors

    def _by_the_paper(self, settings: Settings) -> Reals:
        time, variables = self._fitter.sketch.time, self._fitter.variables
        kept = self._fitter.components(variables, settings)
        expansion = dmd_d(kept.reduced[:, : self.length], settings, precise=time.precise)
        coefficients, basis = kept.inverse @ expansion.coefficients, expansion.exponents.basis(self._steps)
        return np.sqrt(squared_errors(time, variables, coefficients, basis, self._scored) / self._mean_errors)

    def _by_least_squares(self, variables: Indices, settings: Settings, *, refine: bool) -> Reals:
        """The errors of all the variables, with exponents from some."""
        reduced, offset = self._fitter.components(variables, settings).reduced[:, : self.length], self._tensor.center
        exponents = self._fitter.exponents(reduced, settings)[0]
        if refine and len(exponents) and not exponents.crowded:
            fit = self._squared_errors(exponents, offset=offset)[0] / self._fluctuations
            ridge = varpro.ridge_for(_typical(fit[np.searchsorted(self._fitter.variables, variables)]))
            exponents = varpro.optimise(exponents, reduced, offset=offset, ridge=ridge)
        return np.sqrt(self._squared_errors(exponents, offset=offset, may_grow=False)[1] / self._mean_errors)

    def attempts(self, settings: Settings, tolerances: tuple[float, ...]) -> Iterator[Attempt]:
        """One for each of some falling tolerances, but for those that change nothing."""
        for candidate in self._candidates(settings, tolerances):
            trial = Trial(
                d=settings.d,
                svd_tol=candidate.svd_tol,
                stride=settings.stride,
                rank=candidate.rank,
                mode_count=candidate.exponents.mode_count,
                **self._scores(candidate.exponents),
            )
            yield Attempt(trial, candidate)

    def _candidates(self, settings: Settings, tolerances: tuple[float, ...]) -> Iterator[Candidate]:
        found = self._fitter.snapshots_svd(settings.scaling, self._fitter.variables, settings.max_components)
        reduced = found.reduced[:, : self.length]
        sampled = decimated(reduced, settings.stride)
        if settings.d >= sampled.shape[1]:
            return
        offset, components, last = self._tensor.center, 0, None
        for tol in tolerances:
            if components != (components := found.ratio_rank(tol)):
                whole = self._fitter.delayed(sampled[:components], replace(settings, svd_tol=tolerances[-1]))
            delayed = whole.by_energy(tol)
            exponents = exponents_of(delayed, self.length, offset=offset)
            exponents = select(exponents, reduced[:components], replace(settings, svd_tol=tol), offset=offset)
            if last != (last := (components, len(delayed.sigma), exponents.mode_count)):
                yield Candidate(tol, max(components, len(delayed.sigma)), exponents, reduced[:components])

    def refined(self, attempt: Attempt) -> Trial:
        """Scored after variable projection, as the delivered model would be."""
        candidate, ridge = attempt.candidate, varpro.ridge_for(attempt.trial.fit_error)
        moved = varpro.optimise(candidate.exponents, candidate.reduced, offset=self._tensor.center, ridge=ridge)
        return attempt.trial.model_copy(update={"refined": True, **self._scores(moved)})

    def _scores(self, exponents: Exponents) -> dict[str, Any]:
        fit, forecast = self._squared_errors(exponents, offset=self._tensor.center)
        ratios = forecast / self._mean_errors
        return {
            "fit_error": _typical(fit / self._fluctuations),
            "forecast_error": _typical(ratios),
            "worst_forecast_error": float(np.sqrt(ratios.max())),
        }

    def _squared_errors(self, exponents: Exponents, *, offset: bool, may_grow: bool = True) -> tuple[Reals, Reals]:
        """On the snapshots that were fitted, and on those that are scored."""
        time, variables = self._fitter.sketch.time, self._fitter.variables
        coefficients, span = inverse(basis_of(exponents, offset=offset))
        unseen = [(0, self.held_out), (0, 0)]
        fit = time.squared_errors(variables, np.pad(adjoint(span), unseen), span, slice(self.length))
        # Growing modes are held, as in a forecast, or left to grow, as an instability does: whichever is better.
        growth = exponents.log_mu.real.max(initial=0) * self.held_out
        coefficients = np.pad(coefficients, unseen)
        bases = [
            basis_of(exponents, self._steps, offset=offset, grow=grow)
            for grow in {False, may_grow and 0.1 < growth < 20}
        ]
        return fit, np.min(
            [squared_errors(time, variables, coefficients, each, self._scored) for each in bases], axis=0
        )


def _typical(squared_ratios: Reals) -> float:
    """The geometric mean over the variables, so that one of pure noise does not hide how the others fare."""
    return float(np.exp(np.log(np.maximum(np.sqrt(squared_ratios), _SMALLEST_SCORE)).mean()))
