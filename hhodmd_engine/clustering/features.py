"""Feature selection: the variables from which the others are best recovered, point by point (principal variables)."""

import numpy as np

from hhodmd_engine.dmd.record import Record
from hhodmd_engine.runtime.arrays import Array, Indices
from hhodmd_engine.runtime.linalg import GRAM_PRECISION, TINY, adjoint, gram, squared_norms, unit_rows

MOST_FEATURES = 64


def principal_variables(sample: Array, variables: Indices, record: Record) -> list[tuple[int, float]]:
    """Greedily, each with the error left: the RMS, over all variables, of the share of each one's fluctuation."""
    rows = unit_rows(record.prepared(sample[variables]).reshape(len(variables), -1)).astype(
        np.promote_types(sample.dtype, float)
    )
    samples = rows.shape[1]
    if len(rows) < samples:  # any rows with the same products will do
        values, vectors = np.linalg.eigh(gram(adjoint(rows)))
        rows = vectors * np.sqrt(np.maximum(values, 0))
    # The squared norm of each variable's products with all the others, kept up to date as the rows shrink.
    reach = np.vecdot(rows, rows @ gram(rows)).real
    chosen: list[tuple[int, float]] = []
    left, energies = np.ones(len(rows), bool), squared_norms(rows)
    while len(chosen) < min(len(rows), MOST_FEATURES, max(samples // 4, 1)):
        gains = np.where(energies > GRAM_PRECISION**2, np.maximum(reach / np.maximum(energies, TINY), energies), 0)
        best = int(np.where(left, np.round(gains, 9), -1).argmax())
        direction = unit_rows(rows[best])
        along = rows @ direction.conj()
        reach += np.abs(along) ** 2 * squared_norms(along) - 2 * (along.conj() * (rows @ (adjoint(rows) @ along))).real
        rows -= np.outer(along, direction)
        left[best], energies = False, squared_norms(rows)
        # A regression fits its own sample a little better than it would other points.
        chosen.append(
            (
                int(variables[best]),
                float(np.sqrt(energies[left].sum() / len(rows) * samples / max(samples - len(chosen), 1))),
            )
        )
    return chosen
