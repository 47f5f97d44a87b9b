"""How variables relate to each other and travel in space, and how well their means are known."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from hhodmd_engine.schema.description import FROM_NUMPY, MAX_AXES, Name

SHORTEST_CURVE_WINDOW = 16
FEWEST_LENGTHS = 4  # of a window in the record: seven windows, for three coefficients and the noise
COHERENT, TOLERANCE = 0.9, 0.05  # above that coherence, a point of a curve is good to this share
FAIRLY_COHERENT = 0.5  # below that, a point is not drawn and tells no delay
Measure = Literal["weights", "coordinates", "points"]
Place = Annotated[list[int], Field(max_length=MAX_AXES), FROM_NUMPY]


class CurveOptions(BaseModel):
    """These options say what a transfer curve is taken against. Figures and exports have them too."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    reference: Name | None = Field(
        None, description="What gain and phase are taken against (default: a lone signal, or else the pressure)."
    )
    point: Place | None = Field(None, description="A probe's index on each axis (default: the mean over space).")
    reference_point: Place | None = Field(None, description="Where the reference is taken (default: as the variable).")
    window: int | None = Field(
        None,
        ge=SHORTEST_CURVE_WINDOW,
        le=10**9,
        description="Snapshots in a transfer curve's longest window (default: an eighth of the record).",
    )


class CurveDocument(BaseModel):
    """One variable against another, over frequency. Standard errors are one standard deviation."""

    variable: str
    reference: str
    window: int = Field(description="The snapshots in the longest window.")
    frequencies: list[float] = Field(description="Cycles per unit time, rising.")
    gain: list[float]
    phase: list[float] = Field(description="Degrees from -180 to 180, negative for a lag.")
    coherence: list[float] = Field(
        description="From 0 to 1: Welch's, but held below 0.9 wherever the gain and phase are not good to 5 %."
    )
    gain_std: list[float | None] = Field(description="null where the reference has no power of its own.")
    gain_high: list[float | None] = Field(
        description="The gain if all the noise lay in the reference. The true gain lies between the two."
    )
    phase_std: list[float]
    delay: float | None = Field(description="From the slope of the phase; null with under two coherent frequencies.")
    delay_std: float | None


class RayleighDocument(BaseModel):
    """The mean product of two variables in one oscillation, integrated over space."""

    variable: str
    reference: str
    oscillation: int = Field(description="Index into the summary's oscillations.")
    frequency: float
    integral: float = Field(description="Positive where the two are in phase on the whole.")
    measure: Measure = Field(description="The cell volumes, or else the grid's coordinates, or else 1 for each point.")


class Wave(BaseModel):
    """A wave describes how one variable's part in an oscillation travels along an axis."""

    variable: str
    oscillation: int = Field(description="Index into the summary's oscillations.")
    frequency: float
    axis: int
    wavenumber: float = Field(description="Radians per unit length: k in cos(2 pi f t - k x).")
    wavelength: float
    speed: float = Field(description="Of its phase, positive towards rising coordinates.")
    share: float = Field(description="From 0 to 1: how well that one wave number fits the phase over space.")
    length_unit: str | None = Field(description='"point" where the data have no coordinates.')


class Statistics(BaseModel):
    """The statistics say how well the means over time are known."""

    settled: bool = Field(description="The start-up is over, and every uncertainty is within the share asked for.")
    start: float = Field(description="The time at which the start-up is cut off. Average from here on.")
    uncertainties: dict[str, float] = Field(
        description="Of each variable's mean at 95 % confidence, over its fluctuation; both as an RMS over space."
    )
    changing: list[str] = Field(description="The variables whose fluctuation still grows or fades.")
