"""The README's picture: python experiments/readme_picture.py

The relation tracker follows a simulated detector's boxes through a simulated crowd. Of all frames, the one is kept
that best shows groups, relations and a person who is followed while hidden.
"""

import argparse
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from relgraph import RelationTracker, Tracks
from relgraph.boxes import iou
from relgraph.data.crowd import IMAGE_SIZE, simulate_crowd
from relgraph.data.simulated_detector import SimulatedDetector
from relgraph.data.table import BoxTable
from relgraph.files import replacing
from relgraph.relations import RelationObserver, Relations
from relgraph.tracking.run import follow
from relgraph.viz.overlay import Overlay

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "crowd.png"
ZOOM = 2  # drawn large and then reduced, for smooth lines


def appeal(tracks: Tracks, relations: Relations, truth: BoxTable) -> float:
    """High for groups and a member who is rightly placed while hidden, low for false boxes and piles of boxes."""
    on_person = iou(tracks.boxes[:, None], truth.boxes) > 0.5
    on_hidden = on_person[:, truth.visibility < 0.3].any(1)
    covered = (iou(tracks.boxes[:, None], tracks.boxes) - np.eye(len(tracks))).max(1, initial=0)
    hidden = (tracks.predicted & on_hidden) * (1 - 2 * covered) * (1 + np.isin(tracks.ids, list(relations.groups)))
    flaws = covered.sum() + 3 * (~on_person.any(1)).sum() + (on_hidden & ~tracks.predicted).sum()
    return 5 * hidden.max(initial=0) + len(set(relations.groups.values())) + 0.2 * len(relations.edges) - flaws


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the crowd")
    seed = parser.parse_args().seed
    sequence = simulate_crowd(seed, frames=200, parties=6).sequence
    truth, frame_rate = sequence.truth, sequence.frame_rate
    detections = SimulatedDetector(truth, IMAGE_SIZE, frame_rate, np.random.default_rng(seed), skill=0.7).detect()
    tracker, observer = RelationTracker(frame_rate, IMAGE_SIZE), RelationObserver(frame_rate, IMAGE_SIZE)
    frames = [
        (tracks, observer.update(tracks.ids, tracks.boxes))
        for _, _, tracks in follow(tracker, replace(sequence, detections=detections))
    ]
    best = np.argmax(
        [appeal(*frame, real) for frame, real in zip(frames, truth.by_frame(sequence.frames), strict=True)]
    )

    overlay, size = Overlay(frame_rate=frame_rate), (ZOOM * IMAGE_SIZE[0], ZOOM * IMAGE_SIZE[1])
    dimmed = Image.fromarray(next(islice(sequence.footage, best, None))).point(lambda value: 0.55 * value)
    image = np.array(dimmed.resize(size, Image.Resampling.BICUBIC))
    for tracks, relations in frames[max(best - 25, 0) : best + 1]:  # the earlier frames leave their trails
        boxes = ZOOM * tracks.boxes
        drawn = overlay.draw(image, tracks.ids, boxes, tracks.predicted, relations.edges, relations.groups)
    picture = Image.fromarray(drawn[size[1] // 5 :]).resize((1200, 540), Image.Resampling.BOX)
    with replacing(PICTURE) as scratch:
        picture.quantize(256, Image.Quantize.MAXCOVERAGE, 3).save(scratch, optimize=True)
    print(f"Wrote frame {best + 1} to {PICTURE}, {PICTURE.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
