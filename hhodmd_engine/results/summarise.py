"""Turns models into the figures of the summary."""

from dataclasses import dataclass

import numpy as np

from hhodmd_engine.fitting.fitter import Fitter
from hhodmd_engine.fitting.least_squares import ridge_inverse
from hhodmd_engine.fitting.model import Model
from hhodmd_engine.fitting.refinement import EXACT
from hhodmd_engine.hierarchy import Hierarchy, Level
from hhodmd_engine.linalg import squared_norms
from hhodmd_engine.runtime.arrays import Reals
from hhodmd_engine.schema.spec import Scaling
from hhodmd_engine.schema.summary import Cluster, Errors, Iteration, Mode, Reduction, Variable

_SINGULAR_VALUES_SHOWN = 100
_RANKING_RIDGE = 0.03


@dataclass(frozen=True, eq=False)
class Ranked:
    """A model with its modes in order of contribution, and their sizes at their peaks."""

    model: Model
    peak_amplitudes: Reals  # (variable, mode): RMS over space, in physical units
    scaled_peak_amplitudes: Reals  # (mode,): RMS over space and variables, in scaled units


@dataclass(frozen=True)
class Reporter:
    fitter: Fitter
    scaling: Scaling

    def names(self, model: Model) -> list[str]:
        return [self.fitter.sketch.tensor.names[variable] for variable in model.variables]

    def ranked(self, model: Model) -> Ranked:
        sketch = self.fitter.sketch
        energies = model.energies
        if energies is None:
            energies = sketch.time.column_energies(model.variables, model.coefficients)
        norms, volumes = model.exponents.mode_norms(energies), sketch.statistics.volume[model.variables]
        scales = self.fitter.scales(self.scaling, model.variables)
        scaled = np.sqrt(squared_norms(norms.T / scales) / volumes.sum())
        order = np.argsort(-self._contributions(model, scaled), kind="stable")
        return Ranked(model.reordered(order), (norms / np.sqrt(volumes)[:, None])[:, order], scaled[order])

    def cluster(self, level: Level, ranked: Ranked, stability: float) -> Cluster:
        model, tensor = ranked.model, self.fitter.sketch.tensor
        rates = model.exponents.log_mu / tensor.timeline.dt
        amplitudes = ranked.scaled_peak_amplitudes * model.exponents.envelopes()[:, 0]
        contributions = self._contributions(model, ranked.scaled_peak_amplitudes)
        ranks = model.ranks
        if model.projection:
            ranks = [ranks[0], *(ranks[1 + axis] for axis in np.argsort(tensor.axis_order)), ranks[-1]]
        return Cluster(
            **dict(self._errors(model)),
            iteration=level.iteration,
            tolerance=level.tolerance,
            within_tolerance=level.within_tolerance,
            stability=stability,
            variables=self.names(model),
            representative=self.names(model)[self._representative(ranked)],
            ranks=ranks,
            mode_count=model.exponents.mode_count,
            modes=[
                Mode(
                    frequency=rate.imag / (2 * np.pi),
                    omega=rate.imag,
                    growth_rate=rate.real,
                    amplitude=a,
                    contribution=c,
                )
                for rate, a, c in zip(rates, amplitudes, contributions, strict=True)
            ],
        )

    def iteration(self, level: Level) -> Iteration:
        sigma = level.model.snapshots_svd.sigma[:_SINGULAR_VALUES_SHOWN]
        return Iteration(
            **dict(self._errors(level.model)),
            iteration=level.iteration,
            variable_count=len(level.model.variables),
            leading_frequencies=self._frequencies(level.model)[:3].tolist(),
            singular_values=(sigma / sigma[0]).tolist(),
        )

    def improvements(self, hierarchy: Hierarchy) -> dict[str, tuple[float, float]]:
        """For each variable, its error in the one global fit and the improvement on that (equation 17)."""
        if hierarchy.single is None:
            return {}
        single = dict(zip(self.names(hierarchy.single), self.fitter.errors(hierarchy.single).tolist(), strict=True))
        floor = EXACT if self.fitter.spec.refine else np.finfo(float).eps
        return {
            name: (single[name], float(1 - max(error, floor) / max(single[name], floor)))
            for model in hierarchy.models
            for name, error in zip(self.names(model), self.fitter.errors(model), strict=True)
        }

    def variables(self, hierarchy: Hierarchy, clusters: list[Ranked], units: dict[str, str]) -> dict[str, Variable]:
        improvements, found = self.improvements(hierarchy), {}
        for cluster, ranked in enumerate(clusters):
            model = ranked.model
            errors = self.fitter.errors(model)
            fluctuation = np.sqrt(model.squared_errors / self.fitter.sketch.statistics.fluctuation[model.variables])
            amplitudes = ranked.peak_amplitudes * model.exponents.envelopes()[:, 0]
            for member, name in enumerate(self.names(model)):
                found[name] = Variable(
                    cluster=cluster,
                    rrmse=errors[member],
                    rrmse_fluctuation=fluctuation[member],
                    rrmse_hodmd=improvements[name][0],
                    improvement=improvements[name][1],
                    amplitudes=amplitudes[member].tolist(),
                    unit=units.get(name),
                )
        return {name: found[name] for name in self.fitter.sketch.tensor.names if name in found}

    def reduction(self, models: list[Model]) -> Reduction:
        tensor = self.fitter.sketch.tensor
        field = tensor.points * (2 if tensor.dtype.kind == "c" else 1)
        means = len(tensor.names) - (0 if tensor.center else len(self.fitter.variables))
        stored = field * means + sum(
            field * len(model.variables) * model.exponents.mode_count + 2 * len(model.exponents) for model in models
        )
        in_data = field * len(tensor.names) * tensor.count
        return Reduction(numbers_stored=stored, numbers_in_data=in_data, factor=in_data / max(stored, 1))

    def _errors(self, model: Model) -> Errors:
        variables, missed = model.variables, model.squared_errors
        weights = self.fitter.scales(self.scaling, variables) ** -2.0
        return Errors(
            rrmse_scaled=np.sqrt(weights @ missed / (weights @ self.fitter.sketch.time.energies()[variables])),
            rrmse_original=np.sqrt(missed.sum() / self.fitter.squared_norms[variables].sum()),
            rrmse_mean=self.fitter.errors(model).mean(),
        )

    def _frequencies(self, model: Model) -> Reals:
        """By their contribution to all the variables that gave the exponents."""
        exponents, coefficients = model.exponents, model.coefficients
        if self.fitter.spec.refine:  # before its refinement, a least-squares fit may be led by ghosts that cancel
            coefficients = ridge_inverse(exponents, _RANKING_RIDGE, offset=model.has_offset)
        norms = exponents.mode_norms(squared_norms((model.snapshots_svd.reduced @ coefficients).T))
        order = np.argsort(-self._contributions(model, norms), kind="stable")
        return exponents.log_mu.imag[order] / (2 * np.pi * self.fitter.sketch.tensor.timeline.dt)

    def _contributions(self, model: Model, peak_amplitudes: Reals) -> Reals:
        """Equation 8, for modes of unit norm."""
        return np.asarray(
            peak_amplitudes * model.exponents.envelopes().sum(axis=1) * self.fitter.sketch.tensor.timeline.dt
        )

    def _representative(self, ranked: Ranked) -> int:
        """The member whose spectrum has the largest mean cosine with the others'; of equals, the best fitted."""
        spectra = ranked.peak_amplitudes * np.sqrt(squared_norms(ranked.model.exponents.envelopes()))
        spectra /= np.maximum(np.sqrt(squared_norms(spectra)), np.finfo(float).tiny)[:, None]
        likeness = np.round(spectra @ spectra.mean(axis=0), 9)
        return int(np.lexsort((self.fitter.errors(ranked.model), -likeness))[0])
