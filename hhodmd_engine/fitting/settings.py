"""The parameters of one HODMD."""

from dataclasses import dataclass

from hhodmd_engine.schema.spec import Scaling


@dataclass(frozen=True, kw_only=True)
class Settings:
    scaling: Scaling
    d: int
    svd_tol: float
    given_mode_tol: float | None = None
    max_modes: int | None = None
    iterative: bool = False
    # Set by calibration alone: they keep a fit to noise small, and let a short delay span an oversampled record.
    max_components: int | None = None
    max_rank: int | None = None
    stride: int = 1

    @property
    def mode_tol(self) -> float:
        return self.svd_tol if self.given_mode_tol is None else self.given_mode_tol
