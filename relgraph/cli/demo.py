"""``relgraph demo``: a simulated crowd through the real detector and RelTracktor."""

import argparse
from dataclasses import replace

from relgraph.cli.track import print_summary
from relgraph.data.boxfile import write_truth
from relgraph.data.crowd import simulate_crowd
from relgraph.evaluation.text import format_table
from relgraph.evaluation.tracking import evaluate
from relgraph.pipeline.config import load_config
from relgraph.pipeline.outputs import OutputFolder
from relgraph.pipeline.parts import Pipeline
from relgraph.pipeline.tracking import track_into

FRAMES = 120


def main(args: argparse.Namespace) -> None:
    """Track the crowd, draw it and print its scores."""
    crowd = replace(simulate_crowd(frames=FRAMES).sequence, name="simulated")
    assert crowd.truth is not None
    print(f"Tracking a simulated crowd for {FRAMES} frames, with the compact detector and RelTracktor.", flush=True)
    folder, pipeline = OutputFolder(args.out), Pipeline(load_config(["tracker=reltracktor"]))
    folder.check(crowd.name, video=True)
    result = track_into(folder, pipeline, replace(crowd, truth=None), render=True, caption="simulated crowd")
    print_summary(result)
    write_truth(args.out / "truth" / f"{crowd.name}.txt", crowd.truth)
    print(f"\n{format_table({crowd.name: evaluate([crowd], {crowd.name: result.boxes})[crowd.name]})}\n")
    print("These scores are for simulated people, and say nothing about real footage.")
