"""Time and memory of linking long recordings, through Python and through the command line.

Run from the repository's root: ``python -m benchmarks.linking [--minutes 6 60]``. Needs no data.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.scaling import RATE, walkers
from benchmarks.timing import RELGRAPH, print_row, run_process
from relgraph.data.boxfile import write_tracks
from relgraph.data.table import BoxTable

PEOPLE = 50


def broken(minutes: float) -> BoxTable:
    """Walkers who are each lost for half a second in every four, and come back under a new identity."""
    table = walkers(round(60 * RATE * minutes), PEOPLE)
    parts, phase = divmod(table.frames + 37 * table.ids, 4 * RATE)
    return replace(table, ids=4 * table.ids + parts % 4)[phase >= RATE // 2]


def in_python(minutes: float, file: Path) -> tuple[int, float]:
    """Write the tracks, and link them. Returns their number of boxes and the seconds that it took."""
    from relgraph import link_tracks

    write_tracks(file, tracks := broken(minutes))
    link_tracks(broken(0.1), RATE)
    start = time.perf_counter()
    link_tracks(tracks, RATE)
    return len(tracks), time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", nargs="+", type=float, default=[6, 60])
    print_row("minutes", "boxes", "`link_tracks`", "`relgraph link`", header=True)
    for minutes in parser.parse_args().minutes:
        with TemporaryDirectory() as folder:
            file = Path(folder, "tracks.txt")
            with ProcessPoolExecutor(1, get_context("spawn")) as worker:  # or the command would inherit its memory
                boxes, seconds = worker.submit(in_python, minutes, file).result()
            command = run_process(*RELGRAPH, "link", file, "--fps", RATE, "--out", Path(folder, "out"))
        print_row(f"{minutes:g}", f"{boxes:,}", f"{seconds:.1f} s", command)


if __name__ == "__main__":
    main()
