"""``relgraph track``: follow people through a video or a file of detections."""

import argparse

import numpy as np

from relgraph.pipeline.tracking import Result, track


def main(args: argparse.Namespace) -> None:
    """Write ``<name>.txt``, and if asked ``<name>.mp4``, for each sequence of the source."""
    track(args.source, args.out, args.overrides, args.fps, args.render, print_summary)


def print_summary(result: Result) -> None:
    """Print one line that counts a result's tracks, and the detections that took no part."""
    tracks, of = result.boxes, f"of {result.given:,} detections"
    print(
        f"{result.files[0]}{' and .mp4' if result.files[1:] else ''}: {len(result.info.frames):,} frames, "
        f"{len(np.unique(tracks.ids)):,} identities, {len(tracks):,} boxes of which "
        f"{(tracks.visibility == 0).sum():,} predicted{'' if result.info.online else ' (offline)'}"
        + (f"; {result.dropped:,} {of} dropped for a NaN or having no area" if result.dropped else "")
        + (f"; {result.ignored:,} {of} ignored for a score under tracker.min_score" if result.ignored else "")
    )
