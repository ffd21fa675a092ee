"""``relgraph detect``: save a detector's boxes, to track or score them later."""

import argparse

from relgraph.pipeline.tracking import Result, detect


def main(args: argparse.Namespace) -> None:
    """Write ``<name>.txt`` for each sequence of the source."""
    detect(args.source, args.out, args.overrides, args.fps, _print_summary)


def _print_summary(result: Result) -> None:
    boxes, frames, rate = len(result.boxes), len(result.info.frames), result.info.frame_rate
    print(f"{result.files[0]}: {boxes:,} boxes in {frames:,} frames, at {rate:g} a second")
