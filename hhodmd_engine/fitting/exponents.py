"""The time dependence of a set of modes."""

from dataclasses import dataclass

import numpy as np

from hhodmd_engine.arrays import Array, Complexes, Indices, Reals


@dataclass(frozen=True, eq=False)
class Exponents:
    """ln mu = (growth rate + i omega) dt of each mode. For real data a conjugate pair is listed once, omega >= 0."""

    log_mu: Complexes
    real: bool
    snapshots: int

    def __len__(self) -> int:
        return len(self.log_mu)

    def __getitem__(self, chosen: Array) -> "Exponents":
        return Exponents(self.log_mu[chosen], self.real, self.snapshots)

    @property
    def paired(self) -> Array:
        return self.real & (self.log_mu.imag > 0) & (self.log_mu.imag < np.pi)

    @property
    def multiplicity(self) -> Indices:
        return 1 + self.paired  # type: ignore[no-any-return]

    @property
    def mode_count(self) -> int:
        return int(self.multiplicity.sum())

    @property
    def peaks(self) -> Reals:
        """The snapshot at which each mode is largest. Powers are taken from there, so that none overflows."""
        return np.where(self.log_mu.real > 0, self.snapshots - 1.0, 0.0)

    def dynamics(self, steps: Array | None = None, *, grow: bool = False) -> Complexes:
        """(mode, step), of modulus 1 at each mode's peak. Without `grow`, none exceeds that outside the record."""
        since_peak = (np.arange(self.snapshots) if steps is None else steps) - self.peaks[:, None]
        exponent = self.log_mu[:, None] * since_peak
        if not grow:
            np.minimum(exponent.real, 0, out=exponent.real)
        return np.exp(exponent)  # type: ignore[no-any-return]

    def envelopes(self) -> Reals:
        """(mode, snapshot): the modulus of the dynamics."""
        return np.exp(self.log_mu.real[:, None] * (np.arange(self.snapshots) - self.peaks[:, None]))  # type: ignore[no-any-return]

    def basis(self, steps: Array | None = None, *, grow: bool = False) -> Array:
        """(mode_count, step): the dynamics in the data's own arithmetic, so two real rows for a pair."""
        dynamics = self.dynamics(steps, grow=grow)
        return np.vstack([dynamics.real, -dynamics[self.paired].imag]) if self.real else dynamics

    def to_coefficients(self, modes: Complexes) -> Array:
        """From complex modes (..., mode) to their coefficients (..., mode_count) on the basis."""
        if not self.real:
            return modes
        return np.concatenate([modes.real * self.multiplicity, 2 * modes[..., self.paired].imag], axis=-1)

    def to_modes(self, coefficients: Array) -> Complexes:
        """The inverse of `to_coefficients`."""
        modes = coefficients[..., : len(self)].astype(complex)
        modes[..., self.paired] += 1j * coefficients[..., len(self) : self.mode_count]
        return modes / self.multiplicity

    def mode_norms(self, energies: Reals) -> Reals:
        """Each mode's norm, from the squared norms of its coefficients."""
        return np.abs(self.to_modes(np.sqrt(energies)))
