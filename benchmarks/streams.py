"""The engine's growth with streams and frames, its first compilation, and the speed of training rollouts.

Run from the repository's root: ``python -m benchmarks.streams``.
"""

import os
import subprocess
import sys
import time
from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import torch

from benchmarks.timing import print_row
from relgraph import MultiStreamTracker
from relgraph.data.crowd import simulate_crowd
from relgraph.tracking.relation.engine import Engine
from relgraph.training.corpus import with_simulated_detections
from relgraph.training.rollout import Rollout

FIRST_USE = """
import time
from relgraph import RelationTracker
tracker, start = RelationTracker(), time.perf_counter()
for left in (0, 2, 4, 90):
    tracker.update([[left, 0, left + 40, 100], [left + 60, 0, left + 100, 100]], [0.9, 0.8])
print(f"{time.perf_counter() - start:.1f}")
"""


def main() -> None:
    torch.set_num_threads(1)
    with TemporaryDirectory() as cache:
        for use in ("first", "second"):
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            seconds = subprocess.check_output(
                [sys.executable, "-W", "ignore", "-c", FIRST_USE], env=environment, text=True
            )
            print(f"the first frames of the {use} process: {seconds.strip()} s")

    crowds = [with_simulated_detections(simulate_crowd(seed, 192).sequence) for seed in range(16)]
    episodes = [replace(crowd, frames=range(193)) for crowd in crowds]
    for _ in range(2):
        start = time.perf_counter()
        Rollout(episodes, Engine()).clips(48)
    print(f"rollouts: {1000 * (time.perf_counter() - start) / 16 / 193:.2f} ms a frame\n")

    feeds = [[(each.boxes, each.scores) for each in crowd.detections.by_frame(crowd.frames)] for crowd in crowds]
    print_row("streams", "ms a stream", header=True)
    for count in (1, 4, 16, 64, 256):
        tracker, start = MultiStreamTracker(15), time.perf_counter()
        for frame in range(192):
            tracker.update({name: feeds[name % 16][frame] for name in range(count)})
        print_row(str(count), f"{1000 * (time.perf_counter() - start) / 192 / count:.2f}")

    print()
    print_row("frames, as streams come and go", "MB", header=True)
    tracker, rng = MultiStreamTracker(15), np.random.default_rng(0)
    for step in range(1, 25_001):
        first = step // 500
        tracker.update({name: feeds[name % 16][step % 192] for name in range(first, first + 4)})
        if first - 1 in tracker.streams and rng.random() < 0.1:
            tracker.remove(first - 1)
        if step % 5000 == 0:
            print_row(f"{4 * step:,}", f"{psutil.Process().memory_info().rss / 1e6:.0f}")


if __name__ == "__main__":
    main()
