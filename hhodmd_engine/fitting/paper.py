"""The paper's HODMD (section II.1), and the authors' iterative form of it for noisy data."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from hhodmd_engine.data.dataset import Dataset
from hhodmd_engine.data.tensor import Tensor
from hhodmd_engine.data.timeline import Timeline
from hhodmd_engine.fitting import hosvd
from hhodmd_engine.fitting.dmd import dmd_d
from hhodmd_engine.fitting.model import Model, Projection
from hhodmd_engine.fitting.settings import Settings
from hhodmd_engine.linalg import Svd, adjoint
from hhodmd_engine.runtime.arrays import Array, Indices, Reals
from hhodmd_engine.runtime.resources import WORKING_COPIES, Resources
from hhodmd_engine.runtime.threads import Workers
from hhodmd_engine.schema.description import Description
from hhodmd_engine.sketch.build import Sketch, build_sketch
from hhodmd_engine.sketch.covariance import ALL, Covariance

MOST_REPEATS = 50


@dataclass(frozen=True)
class PaperFit:
    sketch: Sketch
    workers: Workers
    resources: Resources
    use_hosvd: bool

    def decompose(self, variables: Indices, scales: Reals, snapshots_svd: Svd, settings: Settings) -> Model:
        """A model whose errors are not known yet."""
        model = self._once(variables, scales, snapshots_svd, settings)
        for _ in range(MOST_REPEATS if settings.iterative else 0):
            if not len(model.exponents):
                break
            before, model = model, self._again(model, scales, settings)
            if model.ranks == before.ranks:
                break
        return model

    def with_errors(self, model: Model) -> Model:
        time, basis = self.sketch.time, model.basis()
        if model.projection is None:
            return replace(model, squared_errors=squared_errors(time, model.variables, model.coefficients, basis))
        errors, energies = self._core(model.projection).errors(model.coefficients, basis)
        return replace(model, squared_errors=errors, energies=energies)

    def _core(self, projection: Projection) -> hosvd.Core:
        return hosvd.Core(self.sketch, projection, self.workers, self.resources)

    def _once(self, variables: Indices, scales: Reals, snapshots_svd: Svd, settings: Settings) -> Model:
        kept = self.components(snapshots_svd, settings)
        expansion = dmd_d(kept.reduced, settings, precise=self.sketch.time.precise)
        projection = None
        ranks: list[int] = []
        if self.use_hosvd:
            projection, ranks = hosvd.truncate(self.sketch, variables, scales, settings.svd_tol)
        return Model(
            variables=variables,
            exponents=expansion.exponents,
            coefficients=kept.inverse @ expansion.coefficients,
            squared_errors=np.full(len(variables), np.nan),
            ranks=[*ranks, len(kept.sigma)],
            delay_rank=expansion.delay_rank,
            snapshots_svd=snapshots_svd,
            projection=projection,
        )

    def _again(self, model: Model, scales: Reals, settings: Settings) -> Model:
        """HODMD of the model's own reconstruction, which is small in the coordinates of its factors."""
        dataset = Dataset.from_array(self._reconstruction(model, scales), Description(dt=1, variable_axis=0))
        rebuilt = Tensor(dataset, dataset.names, Timeline.of(dataset.stamps), center=False)
        sketch = build_sketch(
            rebuilt, self.workers, self.resources, precise=self.sketch.time.precise, hosvd=self.use_hosvd
        )
        members, ones = np.arange(len(rebuilt.names)), np.ones(len(rebuilt.names))
        found = sketch.time.svd(members, ones, settings.svd_tol)
        inner = replace(self, sketch=sketch)._once(members, ones, found, settings)
        return replace(
            inner,
            variables=model.variables,
            coefficients=model.coefficients @ (model.basis() @ inner.coefficients),
            snapshots_svd=model.snapshots_svd,
            projection=model.projection and inner.projection and _compose(model.projection, inner.projection, scales),
        )

    def _reconstruction(self, model: Model, scales: Reals) -> Array:
        if model.projection is None:
            return np.asarray((model.snapshots_svd.reduced @ model.coefficients @ model.basis())[np.newaxis])
        core, mixing, basis = self._core(model.projection), model.projection.mixing / scales[:, None], model.basis()
        rebuilt = self.resources.zeros((len(scales), prod(core.space), basis.shape[1]), basis.dtype)
        done = 0
        for block in core.map(lambda modes: np.tensordot(mixing, modes, 1) @ basis, model.coefficients):
            rebuilt[:, done : (done := done + block.shape[1])] = block
        return rebuilt.reshape(len(scales), *core.space, -1)

    def components(self, snapshots_svd: Svd, settings: Settings) -> Svd:
        """Those that DMD-d works on, if their delay matrix fits in memory."""
        kept = snapshots_svd.by_ratio(settings.svd_tol).first(settings.max_components)
        components, snapshots = kept.vh.shape
        rows, columns = settings.d * components, snapshots - settings.d + 1
        entries = rows * columns if self.sketch.time.precise else min(rows, columns) ** 2
        self.resources.require(
            WORKING_COPIES * entries * kept.vh.itemsize,
            f"d={settings.d} on the {components} components above svd_tol={settings.svd_tol:g}",
            "Raise svd_tol, lower d, or leave both out to have them calibrated.",
            "svd_tol",
        )
        return kept


def squared_errors(
    time: Covariance, variables: Indices, coefficients: Array, basis: Array, columns: slice = ALL
) -> Reals:
    """Of each variable X, when X[:, columns] is modelled as X @ coefficients @ basis."""
    orthonormal, factor = np.linalg.qr(adjoint(basis))
    return time.squared_errors(variables, coefficients @ adjoint(factor), adjoint(orthonormal), columns)


def _compose(outer: Projection, inner: Projection, scales: Reals) -> Projection:
    factors = outer.factors | {
        axis: kept @ outer.factors[axis] if axis in outer.factors else kept for axis, kept in inner.factors.items()
    }
    return replace(outer, mixing=(scales[:, None] * inner.mixing / scales) @ outer.mixing, factors=factors)
