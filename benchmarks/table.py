"""The table that the benchmarks print, in Markdown."""

from importlib import import_module

from benchmarks.harness import Bench, Row

HEADER = "| Interface | Work | Measured | Target | Seconds | Peak MB |\n|---|---|---|---|---|---|"


def print_rows(name: str, bench: Bench) -> None:
    for row in import_module(f"benchmarks.{name}").rows(bench):
        print(line(row), flush=True)


def line(row: Row) -> str:
    def judged(text: str, value: float, target: float | None) -> str:
        return f"**{text}**" if target is not None and value > target else text

    ratio = judged(f"{row.value:.3g} {row.unit}", row.value, row.target)
    target = "" if row.target is None else f"{row.target:g}"
    seconds = "" if row.seconds is None else f"{row.seconds:.3g}"
    memory = "" if row.memory is None else judged(f"{row.memory / 1e6:.0f}", row.memory, row.memory_target)
    return f"| {row.interface} | {row.work} | {ratio} | {target} | {seconds} | {memory} |"
