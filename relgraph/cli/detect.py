"""``relgraph detect``: save a detector's boxes, to track or score them later."""

import argparse

from relgraph.data.boxfile import write_detections
from relgraph.data.sequence import open_sequences
from relgraph.errors import InputError
from relgraph.pipeline.config import load_config, refuse_others
from relgraph.pipeline.outputs import protect_inputs, protect_other_kind, working_on
from relgraph.pipeline.parts import Toolkit
from relgraph.tracking.run import read_frames


def main(args: argparse.Namespace) -> None:
    """Write ``<name>.txt`` for each sequence of the source."""
    config = load_config(args.overrides)
    refuse_others(args.overrides, "detect", ("detector",))
    sequences = open_sequences(args.source, args.fps)
    if blind := [sequence.name for sequence in sequences if sequence.footage is None]:
        raise InputError(f"{blind[0]} has no images to find people in")
    outputs = [args.out / f"{sequence.name}.txt" for sequence in sequences]
    protect_inputs(outputs, args.source)
    protect_other_kind(outputs, detections=True)
    detector = Toolkit(config).detector
    for sequence in sequences:
        name = f"{sequence.name}.txt"
        with working_on(sequence, args.out) as work:
            found = work.collect(read_frames(sequence, detector))
            write_detections(work.folder / name, found)
        print(f"{args.out / name}: {len(found):,} boxes in {work.frames:,} frames, at {sequence.frame_rate:g} a second")
