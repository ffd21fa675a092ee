"""Time ``relgraph eval`` beside TrackEval, each as a whole process, on MPNTrack's results for MOT17.

Run from the repository's root: ``python -m benchmarks.evaluation [--rival COMMAND ...]``.
"""

import argparse
import sys
from functools import partial

from benchmarks.timing import RELGRAPH, data_root, in_turns, print_row, run_process

TRACKEVAL = """
import os, sys, trackeval
truth, results = sys.argv[1:]
names = dict.fromkeys(os.listdir(truth))
dataset = trackeval.datasets.MotChallenge2DBox(dict(
    GT_FOLDER=truth, SEQ_INFO=names, SKIP_SPLIT_FOL=True,
    TRACKERS_FOLDER=results, TRACKERS_TO_EVAL=["."], TRACKER_SUB_FOLDER=""
))
metrics = trackeval.metrics.HOTA(), trackeval.metrics.CLEAR(), trackeval.metrics.Identity()
for name in names:
    data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data(".", name), "pedestrian")
    print(name, [len(metric.eval_sequence(data)) for metric in metrics])
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rival", nargs="+", help="another scorer, to which the two folders are passed")
    parser.add_argument("--rounds", type=int, default=5)
    options, root = parser.parse_args(), data_root()
    commands = (*RELGRAPH, "eval"), options.rival or (sys.executable, "-c", TRACKEVAL)
    runs = (partial(run_process, *command, root / "MOT17/train", root / "golden/MPNTrack") for command in commands)
    ours, rival = in_turns(runs, options.rounds)
    print_row("relgraph eval", "baseline", "speed-up", header=True)
    print_row(ours, rival, f"{rival.seconds / ours.seconds:.1f}x")


if __name__ == "__main__":
    main()
