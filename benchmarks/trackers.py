"""Time our box trackers beside those of the ``trackers`` package, and the flow tracker on a long, crowded sequence.

Needs the ``peers`` extra, and MOT17 and MOT20 under the folder that RELGRAPH_DATA names.
Run from the repository's root: ``python -m benchmarks.trackers [--only sort flow ...] [--repeats 5] [--cpu-time]``.
"""

import argparse
import os
import resource
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from benchmarks.timing import RSS_UNIT, Cost, data_root, in_turns, print_row
from relgraph.data.sequence import Sequence, open_sequences
from relgraph.tracking.flow import FlowTracker
from relgraph.tracking.frame_to_frame import GreedyTracker, HungarianTracker
from relgraph.tracking.sort import SortTracker

SEQUENCES = ("MOT17/train/MOT17-04-FRCNN", "MOT17/train/MOT17-09-FRCNN", "MOT20/train/MOT20-01")
LONG_SEQUENCE = "MOT20/train/MOT20-02"
ONLINE = ("greedy", "hungarian", "sort", "relation", "streams")
STREAMS = 16
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

Clock = Callable[[], float]


def time_online(folder: Path, names: list[str], repeats: int, clock: Clock) -> dict[str, Cost]:
    """Each tracker's median time a frame, and the peak memory in Python objects and arrays of a round before those."""
    import supervision
    import trackers

    from relgraph import MultiStreamTracker, RelationTracker

    ours = dict(
        zip(ONLINE, (GreedyTracker, HungarianTracker, SortTracker, RelationTracker, MultiStreamTracker), strict=True)
    )
    peers = {"SORT": trackers.SORTTracker, "BoT-SORT": partial(trackers.BoTSORTTracker, enable_cmc=False)}
    (sequence,) = open_sequences(folder)
    arrays = frame_arrays(sequence)
    wrapped = [(supervision.Detections(boxes, confidence=scores),) for boxes, scores in arrays]
    stagger = len(arrays) // STREAMS  # each stream runs through the whole sequence, from its own start
    batches = [({key: arrays[index - key * stagger] for key in range(STREAMS)},) for index in range(len(arrays))]
    entrants = {
        name: (partial(ours[name], image_size=sequence.image_size), batches if name == "streams" else arrays)
        for name in names
    }
    entrants |= {name: (build, wrapped) for name, build in peers.items()}

    def run(build: Any, frames: list[tuple[Any, ...]], traced: bool = False) -> Cost:
        tracker, start = build(frame_rate=sequence.frame_rate), clock()
        if traced:
            tracemalloc.start()
        for arguments in frames:
            tracker.update(*arguments)
        cost = Cost(
            (clock() - start) / len(frames) / (STREAMS if frames is batches else 1),
            tracemalloc.get_traced_memory()[1] / 1e6,
        )
        tracemalloc.stop()
        return cost

    peaks = {name: run(*entrant, traced=True).megabytes for name, entrant in entrants.items()}
    costs = in_turns((partial(run, *entrant) for entrant in entrants.values()), repeats)
    return {name: Cost(cost.seconds, peak) for (name, peak), cost in zip(peaks.items(), costs, strict=True)}


def frame_arrays(sequence: Sequence) -> list[tuple[Any, ...]]:
    """Each frame's boxes and scores. Scores that are only 0 and 1 all become 1, or the peers would skip the zeros."""
    detections = sequence.detections
    assert detections is not None
    if set(detections.scores) <= {0, 1}:
        detections.scores[:] = 1
    return [(frame.boxes, frame.scores) for frame in detections.by_frame(sequence.frames)]


def time_flow(folder: Path, clock: Clock) -> str:
    """The time that ``track`` takes, and the peak memory of the whole process."""
    (sequence,) = open_sequences(folder)
    assert sequence.detections is not None
    start = clock()
    FlowTracker(sequence.frame_rate).track(sequence.detections)
    seconds = clock() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT
    return f"flow on {folder.name}: {len(sequence.detections):,} detections, {seconds:.1f} s, {peak / 1e6:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*ONLINE, "flow"], default=[*ONLINE, "flow"])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--cpu-time", action="store_true", help="count the process's CPU time, for a busy machine")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be 1 or more")
    root, clock = data_root(), time.process_time if options.cpu_time else time.perf_counter
    names = [name for name in ONLINE if name in options.only]

    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))  # libraries read these on import, hence the new process
    with ProcessPoolExecutor(1, get_context("spawn")) as worker:
        if "flow" in options.only:  # first, so that the peak memory is its own
            print(worker.submit(time_flow, root / LONG_SEQUENCE, clock).result(), end="\n\n")
        if names:
            print_row("sequence", "tracker", "ms a frame", "over SORT", "over BoT-SORT", "peak MB", header=True)
            for folder in (root / path for path in SEQUENCES):
                costs = worker.submit(time_online, folder, names, options.repeats, clock).result()
                for name, (seconds, peak) in costs.items():
                    ratios = (f"{costs[peer].seconds / seconds:.2f}x" for peer in ("SORT", "BoT-SORT"))
                    print_row(folder.name, name, f"{1000 * seconds:.3f}", *ratios, f"{peak:.2f}")


if __name__ == "__main__":
    main()
