"""Measuring side by side. Needs only the standard library."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

RELGRAPH = (sys.executable, "-m", "relgraph")
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    """What a run took: its time, and the peak memory of its largest process."""

    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def run_process(*command: object) -> Cost:
    """Run a command to its end, without its output."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert process.stderr is not None
        errors = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed:\n{errors}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss * RSS_UNIT / 1e6)


def in_turns(runs: Iterable[Callable[[], Cost]], rounds: int) -> list[Cost]:
    """Each run's median cost. They take turns, so that a slow spell of the machine falls on all alike."""
    runs = list(runs)
    costs = [[run() for run in runs] for _ in range(rounds)]
    return [Cost(*map(statistics.median, zip(*own, strict=True))) for own in zip(*costs, strict=True)]


def data_root() -> Path:
    """The folder of real data."""
    if "RELGRAPH_DATA" not in os.environ:
        raise SystemExit("set RELGRAPH_DATA to the folder that docs/data.md describes")
    return Path(os.environ["RELGRAPH_DATA"])


def print_row(*cells: object, header: bool = False) -> None:
    """A row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |" + ("\n" + "|---" * len(cells) + "|") * header, flush=True)
