"""Given the exponents, the best modes for each variable: its projection on their dynamics."""

from dataclasses import replace

import numpy as np

from hhodmd_engine.dmd.exponents import Exponents
from hhodmd_engine.dmd.record import Record
from hhodmd_engine.runtime.arrays import Array, Indices, Reals
from hhodmd_engine.runtime.linalg import EXACT, adjoint, gram, squared_norms
from hhodmd_engine.sketch.covariance import Covariance

_RIDGE = 0.1  # times the relative error: a mode as large as the data then costs a hundredth of the residual
_LARGEST_RIDGE = 0.01  # which shrinks a lone mode by a part in 10,000


def ridge_for(error: float) -> float:
    """The penalty on each mode's norm that keeps nearly equal exponents from large amplitudes that cancel."""
    return float(np.clip(_RIDGE * error, EXACT, _LARGEST_RIDGE))


def row_lengths(exponents: Exponents, prepared: Array) -> Reals:
    """(row, 1) of the basis. A pair's two rows share one, so that the penalty does not depend on its phase."""
    energies = (exponents.per_mode(squared_norms(prepared)) / exponents.multiplicity)[exponents.mode_of_row]
    return np.sqrt(np.maximum(energies, np.finfo(float).eps))[:, None]


def least_squares(exponents: Exponents, record: Record, snapshots: int, ridge: float = EXACT) -> Array:
    """(snapshots, mode_count): takes data to their coefficients on the basis, and then on the constant, if any."""
    basis = exponents.basis()
    coefficients = np.zeros((snapshots, len(basis) + record.has_constant), basis.dtype)
    rows = record.prepared(basis)
    rows /= (lengths := row_lengths(exponents, rows))
    normal = gram(adjoint(rows)) + ridge**2 * np.eye(len(rows))
    coefficients[: record.length, : len(basis)] = adjoint(record.prepared(np.linalg.solve(normal, rows) / lengths))
    if record.has_constant:
        coefficients[record.columns, -1] = 1 / record.count
        coefficients[:, -1] -= coefficients[:, :-1] @ basis[:, record.columns].mean(axis=1)
    return coefficients


def fitted(
    time: Covariance, variables: Indices, exponents: Exponents, record: Record, ridge: float = EXACT
) -> tuple[Array, Reals]:
    """The coefficients, and each variable's squared error on the record."""
    coefficients = least_squares(exponents, record, time.columns, ridge)
    basis = exponents.basis_with(record.has_constant)[:, record.columns]
    return coefficients, time.squared_errors(variables, coefficients, basis, record.columns)


def fluctuations(time: Covariance, variables: Indices, record: Record) -> Reals:
    """Each variable's squared distance from its mean, on the record."""
    return fitted(time, variables, Exponents.none(time.real, record.length), replace(record, has_constant=True))[1]
