"""The table of docs/detectors.md."""

import argparse
import json
from pathlib import Path

from relgraph.data.sequence import Sequence, open_sequences
from relgraph.data.table import BoxTable
from relgraph.detection.faster_rcnn import Detector
from relgraph.detection.loading import require_faster_rcnn
from relgraph.evaluation.detection import evaluate_detections
from relgraph.files import replacing
from relgraph.tracking.sight_cache import cached

SCENES = ("fit/frames/MOT17-02-FRCNN", "test/frames")


def detection_row(detector: Detector, sequences: list[Sequence]) -> dict[str, float]:
    """Average precision over all boxes, with the precision and recall of those that score 0.5 or more."""
    found = {}
    for sequence in sequences:
        frames = (detector.detect(sight.features, clip=False) for sight in sequence.footage)
        found[sequence.name] = BoxTable.concatenate(
            BoxTable.of(number, boxes, scores=scores) for number, (boxes, scores) in enumerate(frames, 1)
        )
    confident = {name: table[table.scores >= 0.5] for name, table in found.items()}
    whole, cut = (evaluate_detections(sequences, tables)["COMBINED"] for tables in (found, confident))
    return {"AP": whole["AP"], "AP11": whole["AP11"], "Precision": cut["Precision"], "Recall": cut["Recall"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds fit/frames and test/frames")
    parser.add_argument("--cache", type=Path, default=Path("runs/cache"), help="for the detector's features")
    arguments, detector, table = parser.parse_args(), require_faster_rcnn(), {}
    for scene in SCENES:
        sequences = open_sequences(arguments.data / scene, truth=True)
        table[scene] = detection_row(detector, [cached(each, detector, arguments.cache) for each in sequences])
        print(scene, table[scene])
    with replacing(Path(__file__).parent / "results" / "detector.json") as scratch:
        scratch.write_text(json.dumps(table, indent=1) + "\n")


if __name__ == "__main__":
    main()
