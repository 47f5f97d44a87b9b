"""How much an untrusted file may ask for."""

from dataclasses import dataclass

from hhodmd_engine.schema.errors import LimitError

MAX_NESTING = 32  # folders within folders, groups within groups, files that name files
_ALWAYS_ALLOWED = 128 * 2**20  # a small file of mostly zeros may well expand a thousand times


@dataclass(frozen=True, kw_only=True)
class ReadLimits:
    max_bytes: int = 2**40  # of unpacked files, and of converted values
    max_expansion: float = 200  # the same, as a multiple of the source's size
    max_members: int = 200_000  # files in an archive or folder; arrays in a file

    def check_size(self, size: int, source_size: int, name: str) -> None:
        if size > self.max_bytes:
            raise LimitError(
                f"{name} expands to {_amount(size)} or more, and the limit is {_amount(self.max_bytes)}. "
                "Send fewer snapshots or variables."
            )
        if size > max(_ALWAYS_ALLOWED, self.max_expansion * source_size):
            raise LimitError(
                f"{name} expands from {_amount(source_size)} to {_amount(size)} or more, and the limit is "
                f"{self.max_expansion:g} times. Save it without compression."
            )

    def check_members(self, count: int, name: str) -> None:
        if count > self.max_members:
            raise LimitError(
                f"{name} has more than {self.max_members} members, which is the limit. "
                "Leave out what is not needed, or stack the snapshots in one array."
            )


NO_LIMITS = ReadLimits(max_bytes=2**62, max_expansion=2**62, max_members=2**62)


def check_nesting(depth: int, name: str) -> None:
    if depth > MAX_NESTING:
        raise LimitError(f"{name} is nested more than {MAX_NESTING} levels deep, which is the limit. Flatten it.")


def _amount(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 10**5 else f"{size} bytes"
