"""How time and memory grow with the frames and with the people, through Python and through the command line.

Run from the repository's root: ``python -m benchmarks.scaling [--only python commands others]``. Needs no data.
"""

import argparse
import timeit
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.timing import RELGRAPH, print_row, run_process
from relgraph.data.boxfile import read_boxes, write_tracks
from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable

SIZES = ((300, 30), (3000, 30), (300, 300))  # frames and people
RATE, VISIT = 30, 240  # frames a second, and frames that a person stays


def walkers(frames: int, people: int) -> BoxTable:
    """People who come, walk straight and go, 30 to a 1080p frame's area, seen with jitter and misses."""
    random = np.random.default_rng(0)
    frame, place = np.divmod(np.arange(frames * people), people)
    visit, age = np.divmod(frame + random.integers(VISIT, size=people)[place], VISIT)
    ids = 1 + visit * people + place
    start = random.uniform(0, np.array([1920, 1080]) * (people / 30) ** 0.5, (ids.max() + 1, 2))
    corner = start[ids] + random.normal(0, (1, 0.3), start.shape)[ids] * (age[:, None] - VISIT / 2)
    boxes = np.hstack([corner, corner + np.array([50, 130])]) + random.normal(0, 1.5, (len(ids), 4))
    return BoxTable.of(frame + 1, boxes, ids, random.uniform(0.6, 1, len(ids)))[random.random(len(ids)) < 0.95]


def through_python(folder: Path) -> None:
    from relgraph import RelationTracker
    from relgraph.relations import RelationObserver, find_groups
    from relgraph.tracking.flow import FlowTracker
    from relgraph.tracking.run import track_sequence
    from relgraph.tracking.sort import SortTracker

    def track(kind: Any, table: BoxTable) -> BoxTable:
        return track_sequence(kind(RATE), Sequence("walkers", RATE, range(1, table.frames.max() + 1), detections=table))

    calls: dict[str, Callable[[BoxTable], object]] = {
        "`RelationTracker`": partial(track, RelationTracker),
        "`SortTracker`": partial(track, SortTracker),
        "`FlowTracker`": lambda table: FlowTracker(RATE).track(table),
        "`RelationObserver`": lambda table: deque(RelationObserver(RATE).replay(table), maxlen=0),
        "`find_groups`": lambda table: find_groups(table, RATE),
    }
    for name, call in calls.items():
        call(walkers(30, 30))
        print_row(name, *(f"{timeit.timeit(partial(call, walkers(*size)), number=1):.2f} s" for size in SIZES))


def through_commands(folder: Path) -> None:
    files = [folder / f"{frames}x{people}.txt" for frames, people in SIZES]
    for file, size in zip(files, SIZES, strict=True):
        write_tracks(file, walkers(*size))
    for words in ("track", "track tracker=sort", "track tracker=flow", "track --render", "relations"):
        costs = (run_process(*RELGRAPH, *words.split(), file, "--fps", RATE, "--out", folder / "out") for file in files)
        print_row(f"`relgraph {words}`", *costs)
    print_row("`relgraph eval`", *(run_process(*RELGRAPH, "eval", file, file) for file in files))


def others(folder: Path) -> None:
    write_tracks(folder / "million.txt", walkers(10_600, 100)[:1_000_000])
    print_row(
        "`read_boxes`, a million rows", f"{timeit.timeit(lambda: read_boxes(folder / 'million.txt'), number=1):.2f} s"
    )
    print_row("`relgraph --help`", f"{run_process(*RELGRAPH, '--help').seconds:.2f} s")
    print_row("`relgraph demo`", run_process(*RELGRAPH, "demo", "--out", folder))
    sweep = "run -m experiment=d_th model.d_th=5,40 hydra/launcher=joblib"
    for name in ("a sweep of two points under joblib", "the same, already finished"):
        print_row(name, run_process(*RELGRAPH, *sweep.split(), f"hydra.sweep.dir={folder / 'sweep'}"))


def main() -> None:
    parts = {"commands": through_commands, "others": others, "python": through_python}  # children inherit our memory
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    names = parser.parse_args().only
    print_row("what", *(f"{frames:,} frames of {people} people" for frames, people in SIZES), header=True)
    with TemporaryDirectory() as folder:
        for name in filter(names.__contains__, parts):
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
