"""What an analysis found: the document behind `Result.summary()` and GET /v1/jobs/{id}/result."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from hhodmd_engine.schema.description import Origin
from hhodmd_engine.schema.display import as_html
from hhodmd_engine.schema.spec import Scaling, Spec


class ResolvedSpec(Spec):
    """The spec with every default and calibrated value filled in, and the data that it ran on."""

    model_config = ConfigDict(extra="ignore")

    scaling: Scaling = "range"
    d: int
    svd_tol: float
    engine_version: str
    shape: list[int] = Field(description="(variable, space..., time), after subsets and resampling.")
    dt: float
    t0: float


class Mode(BaseModel):
    """One mode. For real data a conjugate pair is listed once, with omega >= 0."""

    frequency: float = Field(description="Cycles per unit time.")
    omega: float = Field(description="Radians per unit time.")
    growth_rate: float = Field(description="Per unit time; negative for a decaying mode.")
    amplitude: float = Field(description="At the first snapshot, in scaled units, for a mode of unit RMS over space.")
    contribution: float = Field(description="The amplitude integrated over the record (the paper's equation 8).")


class Errors(BaseModel):
    """The paper's three measures (equations 14 to 16)."""

    rrmse_scaled: float
    rrmse_original: float
    rrmse_mean: float


class Cluster(Errors):
    """A group of variables with the model delivered for them. Its errors are on its own variables."""

    iteration: int
    tolerance: float | None = Field(description="The error below which variables joined; null for one global HODMD.")
    within_tolerance: bool
    stability: float = Field(description="Share of its pairs that stay together for d +- 2 and svd_tol x 2 or / 2.")
    variables: list[str]
    representative: str = Field(description="The member whose spectrum is most like those of the others.")
    ranks: list[int] = Field(description="Kept along (variable, space..., time) by hosvd; otherwise along time alone.")
    mode_count: int = Field(description="A conjugate pair counts as two.")
    modes: list[Mode] = Field(description="Largest contribution first.")


class Iteration(Errors):
    """The fit that decided a cluster, over all the variables still in play."""

    iteration: int
    variable_count: int
    leading_frequencies: list[float]
    singular_values: list[float] = Field(description="The leading ones of the scaled snapshots, over the largest.")


class Variable(BaseModel):
    cluster: int = Field(description="Index into clusters.")
    rrmse: float = Field(description="Error over the variable's norm (equation 12).")
    rrmse_fluctuation: float = Field(
        description="Error over the norm of its fluctuation; 1 is no better than the mean."
    )
    rrmse_hodmd: float = Field(description="Its rrmse in one global fit with the same spec.")
    improvement: float = Field(description="1 - rrmse / rrmse_hodmd (equation 17).")
    amplitudes: list[float] = Field(description="Physical units, one for each mode of its cluster.")
    unit: str | None = None


class Reduction(BaseModel):
    """Real numbers in the model against real numbers in the data."""

    numbers_stored: int
    numbers_in_data: int
    factor: float


class Trial(BaseModel):
    """One candidate. Errors are geometric means over the variables, but for the worst; 1 is no better than the mean."""

    d: int
    svd_tol: float
    stride: int = Field(description="Exponents were sought in every stride-th snapshot, after a low-pass filter.")
    rank: int
    mode_count: int
    fit_error: float
    forecast_error: float
    worst_forecast_error: float
    refined: bool = Field(False, description="Scored after variable projection.")


class Calibration(BaseModel):
    """How the d and svd_tol of the resolved spec were chosen."""

    goal: Literal["forecast", "spectrum"] = Field(description="spectrum: nothing forecasts, as in turbulent data.")
    stride: int
    max_rank: int | None = Field(description="A cap on the rank of every fit, so that none spends modes on noise.")
    tried: list[Trial]


class SweepRow(BaseModel):
    scaling: Scaling
    d: int
    svd_tol: float
    rrmse_mean: float = Field(description="Mean error of the variables, each in its own cluster.")
    forecast_error: float | None
    mode_counts: list[int]
    clusters: list[list[str]]
    iterations: list[Iteration]
    improvement: dict[str, float]


class PersistentFrequency(BaseModel):
    frequency: float
    share: float = Field(description="Share of the settings that found it.")


class Sweep(BaseModel):
    """Every setting of a sweep. The rest of the summary is that of the best row."""

    rows: list[SweepRow]
    best: int = Field(description="Index into rows: the fewest modes among those that forecast about as well as any.")
    frequencies: list[PersistentFrequency]
    variables: list[str]
    together: list[list[float]] = Field(description="Share of the settings in which two variables share a cluster.")


class Summary(BaseModel):
    spec: ResolvedSpec
    clusters: list[Cluster]
    iterations: list[Iteration]
    variables: dict[str, Variable] = Field(description="Every variable that is not constant.")
    constant_variables: list[str]
    masked_cells: int = Field(description="Points at which some variable is missing at every time.")
    forecast_error: float | None = Field(
        description="Mean error on the last fifth of the record when fitted on the rest; 1 is that of the mean."
    )
    reduction: Reduction
    time_unit: str | None = None
    calibration: Calibration | None = None
    sweep: Sweep | None = None
    source: Origin | None = None
    warnings: list[str]

    def _repr_html_(self) -> str | None:
        return as_html(self)
