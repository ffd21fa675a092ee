"""The tables of docs/detectors.md and docs/tracktor.md."""

import argparse
import json
from dataclasses import replace
from itertools import product
from pathlib import Path

import pandas as pd

from relgraph.data.sequence import Sequence, open_sequences
from relgraph.data.table import BoxTable
from relgraph.detection.faster_rcnn import Detector
from relgraph.detection.loading import require_faster_rcnn
from relgraph.evaluation.detection import evaluate_detections
from relgraph.evaluation.tracking import evaluate
from relgraph.files import replacing
from relgraph.tracking.paper import PaperRelTracktor
from relgraph.tracking.run import track_sequence
from relgraph.tracking.sight_cache import cached
from relgraph.tracking.tracktor import Tracktor
from relgraph.training.paper import train_paper

RESULTS = Path(__file__).parent / "results"
LEFT_OUT = "MOT17-02-FRCNN"
MODELS = {"paper_tuned": {"encoder": False}, "paper_no_edges": {"edges": False}, "paper": {}}
COLUMNS = ("HOTA", "DetA", "AssA", "IDF1", "MOTA", "MOTP", "IDSW")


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


def tracking_row(kind: type[Tracktor], detector: Detector, sequences: list[Sequence], **settings) -> dict[str, float]:
    """One tracker's scores. Coasting only adds predicted boxes to the output, so one run gives both settings."""
    coasting = {
        each.name: track_sequence(kind(detector, each.frame_rate, coast=0.5, **settings), each) for each in sequences
    }
    seen = {name: tracks[tracks.visibility != 0] for name, tracks in coasting.items()}
    plain, coasted = (evaluate(sequences, tracks)["COMBINED"] for tracks in (seen, coasting))
    return {column: plain[column] for column in COLUMNS} | {"HOTA, coast=0.5": coasted["HOTA"]}


def seed_table(detector: Detector, fit: list[Sequence], sources: dict[str, list[Sequence]], folder: Path) -> dict:
    """Train each model with three seeds, and give each one's HOTA. Seed 0 makes the shipped weights."""
    table = {}
    for (name, switches), seed in product(MODELS.items(), range(3)):
        model = train_paper(fit, folder / f"{name}-{seed}", detector, seed=seed, **switches)
        table[f"{name}, seed {seed}"] = {
            source: tracking_row(PaperRelTracktor, detector, sequences, model=model)["HOTA"]
            for source, sequences in sources.items()
        }
    return table


def report(name: str, tables: dict[str, dict]) -> None:
    """Save the tables and print them."""
    with replacing(RESULTS / f"{name}.json") as scratch:
        scratch.write_text(json.dumps(tables, indent=1) + "\n")
    for title, table in tables.items():
        print(f"\n{title}\n{pd.DataFrame.from_dict(table, orient='index').round(1)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds fit/frames and test/frames")
    parser.add_argument("--cache", type=Path, required=True, help="where the detector's features are kept")
    parser.add_argument("--train", type=Path, help="score three seeds of each model, trained in this folder")
    arguments, detector = parser.parse_args(), require_faster_rcnn()

    def sights(part: str) -> list[Sequence]:
        return [cached(each, detector, arguments.cache) for each in open_sequences(arguments.data / part, truth=True)]

    public = sights("test/frames")
    sources = {"public": public, "private": [replace(each, detections=None) for each in public]}
    if arguments.train:
        report("tracktor_seeds", {"HOTA": seed_table(detector, sights("fit/frames"), sources, arguments.train)})
        return
    scenes = {LEFT_OUT: sights(f"fit/frames/{LEFT_OUT}"), "test/frames": public}
    tables = {"detector": {name: detection_row(detector, sequences) for name, sequences in scenes.items()}}
    for source, sequences in sources.items():
        tables[source] = {"tracktor": tracking_row(Tracktor, detector, sequences)} | {
            name: tracking_row(PaperRelTracktor, detector, sequences, model=name) for name in MODELS
        }
    report("tracktor", tables)


if __name__ == "__main__":
    main()
