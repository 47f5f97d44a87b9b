"""What one user may still store. It needs no database, so that a converting child can hold to it too."""

from dataclasses import dataclass

from pydantic import ByteSize

from hhodmd_engine.readers.limits import ReadLimits
from hhodmd_store.problems import refusal

CONVERTED_COPY = "a converted copy, which counts beside the file itself,"


@dataclass(frozen=True)
class Allowance:
    """As of one moment."""

    largest_upload: int
    quota: int | None
    used: int

    def require(self, size: int, what: str = "this") -> None:
        if self.quota is not None and self.used + size > self.quota:
            raise refusal(
                "quota",
                f"You store {readable(self.used)}, and {what} would pass your quota of {readable(self.quota)}. "
                "Delete datasets, jobs or uploads, or ask the server's operator for more.",
            )

    def require_upload(self, size: int) -> None:
        self.require_upload_limit(size)
        self.require(size)

    def require_upload_limit(self, size: int) -> None:
        if size > self.largest_upload:
            raise refusal(
                "too-large",
                f"The upload is larger than this server's limit of {readable(self.largest_upload)}. "
                "Send fewer variables or snapshots, or import the file by path.",
            )

    def read_limits(self) -> ReadLimits:
        return _WithinQuota(max_bytes=self.largest_upload, allowance=self)


@dataclass(frozen=True, kw_only=True)
class _WithinQuota(ReadLimits):
    allowance: Allowance

    def check_size(self, size: int, source_size: int, name: str) -> None:
        super().check_size(size, source_size, name)
        self.allowance.require(size, CONVERTED_COPY)


def readable(size: int) -> str:
    return ByteSize(size).human_readable(decimal=True, separator=" ")
