"""A model's means and modes over space, formed from the data in one pass when they are needed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hhodmd_engine.data.tensor import Tensor, Tile
from hhodmd_engine.dmd.model import Model, Projection
from hhodmd_engine.methods.hosvd import along
from hhodmd_engine.runtime.arrays import Array, Complexes, Indices, Reals
from hhodmd_engine.runtime.linalg import GRAM_PRECISION, squared_norms
from hhodmd_engine.runtime.resources import SPILL_BYTES, Resources
from hhodmd_engine.runtime.threads import Workers
from hhodmd_engine.schema.errors import DataError
from hhodmd_engine.sketch.statistics import Statistics, signature

_SIGNATURE_ROUND_OFF = 1e-13


@dataclass(frozen=True, eq=False)
class Fields:
    """Of one variable, in physical units, with NaN at masked points. Each mode has the amplitude of its peak."""

    mean: Array  # (point,)
    modes: Complexes  # (mode, point)
    shapes: Complexes  # (shape, point)


@dataclass(frozen=True)
class FieldMaker:
    tensor: Tensor
    statistics: Statistics
    resources: Resources
    to_shapes: Complexes | None = None  # (snapshot, shape): further fields to form in the same pass

    def constant(self, variable: int, workers: Workers) -> Fields:
        tensor, chosen = self.tensor, np.array([variable])
        first = np.empty(tensor.points, tensor.dtype)

        def copy(tile: Tile) -> Array:
            block = tensor.read(chosen, tile)
            first[tensor.run_of(tile)] = block[0, :, 0]
            return signature(tensor, tile, block)

        self._refuse_changes(chosen, sum(workers.map(copy, tensor.tiles(1))))
        return Fields(first, *np.zeros((2, 0, tensor.points), complex))

    def of(self, model: Model, workers: Workers) -> Iterator[tuple[int, Fields]]:
        """For each of the model's variables, a few at a time."""
        each = 16 * self.tensor.points * (len(model.exponents) + 1)
        # With a projection every variable draws on all the others, so one pass should serve as many as it can.
        groups = [model.variables] if model.projection else self.tensor.groups(model.variables)
        for group in groups:
            for batch in np.array_split(group, min(len(group), -(-each * len(group) // SPILL_BYTES))):
                part = model.only(np.searchsorted(model.variables, batch))
                yield from zip(batch.tolist(), self._form(part, workers), strict=True)

    def _form(self, model: Model, workers: Workers) -> list[Fields]:
        tensor, exponents, projection = self.tensor, model.exponents, model.projection
        sources = projection.sources if projection else model.variables
        coefficients = tensor.centring(model.coefficients)
        to_mean = np.zeros(tensor.snapshot_count, tensor.dtype)
        if tensor.center:
            to_mean += 1 / tensor.snapshot_count + (coefficients[:, -1] if model.has_offset else 0)
        to_shapes = np.zeros((tensor.snapshot_count, 0)) if self.to_shapes is None else self.to_shapes
        to_fields = np.column_stack([exponents.to_modes(coefficients), to_shapes, to_mean]).astype(complex, order="C")
        means = self.resources.zeros((len(model.variables), tensor.points), tensor.dtype)
        modes = self.resources.zeros((len(model.variables), len(exponents), tensor.points), complex)
        shapes = self.resources.zeros((len(model.variables), to_shapes.shape[1], tensor.points), complex)
        own = np.searchsorted(sources, model.variables)
        shift = tensor.center and self.statistics.mostly_mean[sources].any()

        def multiply(tile: Tile) -> Array:
            block, run = tensor.read(sources, tile), tensor.run_of(tile)
            moving = block - block[..., :1] if shift else block
            # For real data, a real product with the two parts side by side: half the work of a complex one.
            product = (moving @ to_fields.view(float)).view(complex) if exponents.real else moving @ to_fields
            if shift:
                product[..., -1] += block[..., 0]
            means[:, run] = product[own, :, -1].real if exponents.real else product[own, :, -1]
            shapes[:, :, run] = product[own, :, len(exponents) : -1].mT
            if projection:
                product = np.tensordot(projection.mixing, tensor.weighted(product, tile, np.isnan(product[..., -1])), 1)
            modes[:, :, run] = product[..., : len(exponents)].mT
            return signature(tensor, tile, block)

        self._refuse_changes(sources, sum(workers.map(multiply, tensor.tiles(len(sources)))))
        if projection:
            workers.run(lambda index: self._project(modes[index], means[index], projection), range(len(modes)))
        return [Fields(*each) for each in zip(means, modes, shapes, strict=True)]

    def _project(self, modes: Complexes, mean: Array, projection: Projection) -> None:
        """In place: truncate the weighted modes in space, then take the weights off."""
        weights = self.tensor.weights(())
        for mode in modes:
            field = mode.reshape(self.tensor.space)
            for axis, kept in projection.factors.items():
                field = along(axis, kept.T, along(axis, kept.conj(), field, self.resources), self.resources)
            mode[:] = (
                field.ravel() if weights is None else field.ravel() / np.where(weights > 0, np.sqrt(weights), np.inf)
            )
        modes[:, np.isnan(mean)] = np.nan

    def _refuse_changes(self, variables: Indices, signatures: Array | int) -> None:
        entries = self.tensor.points * self.tensor.snapshot_count
        round_off = _SIGNATURE_ROUND_OFF * self.statistics.largest[variables] * np.sqrt(entries)
        changed = ~(np.abs(signatures - self.statistics.signature[variables]) <= round_off)
        if changed.any():
            raise DataError(
                f"The values of {self.tensor.names[variables[changed.argmax()]]!r} have changed since they were "
                "analysed, so its modes would be wrong. Analyse them again, or save a result before changing its data."
            )

    def measured(self, model: Model, energies: Reals, workers: Workers) -> Model:
        """With the errors that are too small for the sketch to resolve taken from the data themselves."""
        if model.measured:
            return model
        unresolved = model.squared_errors < GRAM_PRECISION**2 * energies[model.variables]
        errors = model.squared_errors.copy()
        if unresolved.any():
            errors[unresolved] = self.squared_errors(model.only(unresolved), workers)
        return replace(model, squared_errors=errors, measured=True)

    def squared_errors(self, model: Model, workers: Workers) -> Reals:
        """Each variable's, from its reconstruction."""
        tensor, exponents, basis = self.tensor, model.exponents, model.exponents.basis()

        def miss(variable: int, fields: Fields, tile: Tile) -> float:
            run = tensor.run_of(tile)
            difference = tensor.read(np.array([variable]), tile) - fields.mean[run, None]
            difference -= exponents.to_coefficients(fields.modes[:, run].T) @ basis
            masked = np.isnan(fields.mean[np.newaxis, run])
            return float(squared_norms(tensor.weighted(difference, tile, masked)).sum())

        formed = self.of(model, workers)
        return np.array([sum(workers.map(partial(miss, *each), tensor.tiles(1))) for each in formed])
