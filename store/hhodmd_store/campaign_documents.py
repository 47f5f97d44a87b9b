"""A campaign over HTTP: the jobs that share a tag, seen together. The client imports this."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from itertools import chain

from pydantic import BaseModel, Field

from hhodmd_engine.schema.critical import Critical
from hhodmd_engine.schema.summary import Kind
from hhodmd_store.documents import JobStatus
from hhodmd_store.labels import Value, spelled

MAX_RUNS = 5000
MOST_VARIABLES = 100  # in a run's amplitudes, and in a group
MOST_GROUPS = 100


class Headline(BaseModel):
    """A result in one row: its leading oscillation and its errors. What is not known is null, and note says why."""

    kind: Kind | None = None
    frequency: float | None = None
    frequency_std: float | None = None
    growth_rate: float | None = None
    growth_rate_std: float | None = None
    linear_growth_rate: float | None = Field(None, description="For a stability map; null if the run cannot tell it.")
    linear_growth_rate_std: float | None = None
    share: float | None = Field(None, description="The oscillation's share of the fluctuation energy.")
    amplitudes: dict[str, float] = Field({}, description=f"In each of the first {MOST_VARIABLES} variables.")
    settled_at: float | None = None
    time_unit: str | None = None
    rrmse_mean: float | None = Field(None, description="The mean of the variables' rrmse.")
    rrmse_fluctuation: float | None = Field(None, description="The mean of the variables' rrmse_fluctuation.")
    forecast_error: float | None = None
    cluster_count: int | None = None
    mode_count: int | None = None
    warning_count: int | None = None
    note: str | None = Field(None, description="Why the run has no frequency.")


class _Job(BaseModel):
    job: str = Field(description="The job's id.")
    name: str = Field(description="The job's name or, if it has none, its dataset's filename.")
    owner: str
    status: JobStatus
    created_at: datetime
    tags: list[str]
    parameters: dict[str, Value]


class Run(Headline, _Job):
    """One job of a campaign, with its leading oscillation and its errors. If it has no frequency, note says why."""


class Group(BaseModel):
    """Variables that are in the same runs, and share a cluster in every one."""

    variables: list[str] = Field(description=f"The first {MOST_VARIABLES} of them.")
    size: int
    runs: int = Field(description="How many runs have them.")


class Together(BaseModel):
    """This document says which variables stay clustered together across the runs."""

    runs: int = Field(description="How many runs clustered two or more variables. Only those count.")
    groups: list[Group] = Field(description=f"The largest {MOST_GROUPS}, largest first.")
    shares: list[list[float | None]] = Field(
        description="For two groups: of the runs that have both, the share in which they are in one cluster; "
        "null if no run has both."
    )
    omitted: int = Field(description="Variables in further groups.")


class Campaign(BaseModel):
    items: list[Run] = Field(description="Oldest first.")
    together: Together
    critical: Critical | None = Field(
        None, description="If it was asked for. The labels of its runs are their jobs' ids."
    )

    @property
    def parameter_names(self) -> list[str]:
        return _keys(run.parameters for run in self.items)

    @property
    def namesakes(self) -> set[str]:
        """Return the jobs whose name and parameters are also another's, as a rerun's are."""
        labels = {run.job: (run.name, *spelled(run.parameters)) for run in self.items}
        uses = Counter(labels.values())
        return {job for job, label in labels.items() if uses[label] > 1}

    @property
    def amplitude_names(self) -> list[str]:
        return _keys(run.amplitudes for run in self.items)[:MOST_VARIABLES]


class TagCount(BaseModel):
    tag: str
    count: int = Field(description="Of the jobs that you can see.")


class TagList(BaseModel):
    items: list[TagCount] = Field(description="The tag with the newest job first.")
    more: bool = Field(description="Whether the limit left some out.")


def _keys(mappings: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(mappings)))
