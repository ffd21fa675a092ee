"""The tables of docs/comparison.md. Each part rewrites its own file in results/."""

import argparse
import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from hidden import hidden_overlaps

from relgraph.data.sequence import Sequence, open_sequences
from relgraph.detection.loading import require_faster_rcnn
from relgraph.evaluation.tracking import evaluate
from relgraph.files import replacing
from relgraph.nn.relation_model import RelationModel
from relgraph.tracking.flow import FlowTracker
from relgraph.tracking.frame_to_frame import GreedyTracker, HungarianTracker
from relgraph.tracking.relation import RelationTracker
from relgraph.tracking.reltracktor import RelTracktor
from relgraph.tracking.run import track_sequence
from relgraph.tracking.sight_cache import cached
from relgraph.tracking.sort import SortTracker

SUITES = ("mot17-dpm", "mot17-frcnn", "mot17-sdp", "mot17-yolox", "mot20-public", "mot20-strong", "dance")
WITH_PROBABILITIES = ("mot17-frcnn", "mot17-sdp", "mot17-yolox", "mot20-strong", "dance")
WARPS = {"squared": np.square, "square root": np.sqrt, "halved": lambda scores: scores / 2}
COLUMNS = ("HOTA", "DetA", "AssA", "IDF1", "MOTA", "IDSW")


@cache
def suite(name: str) -> list[Sequence]:
    return open_sequences(arguments.data / "test" / name, truth=True)


def score(build: Callable, sequences: list[Sequence]) -> dict[str, float]:
    tracks = {}
    for each in sequences:
        tracker = build(frame_rate=each.frame_rate, image_size=each.image_size)
        tracks[each.name] = track_sequence(tracker, each)
    row = evaluate(sequences, tracks)["COMBINED"]
    return {column: row[column] for column in COLUMNS}


def relation(weights: str | Path = "default") -> Callable:
    return partial(RelationTracker, model=RelationModel.load(weights))


def on_suites(builds: dict[str, Callable]) -> dict:
    return {label: {name: score(build, suite(name)) for name in SUITES} for label, build in builds.items()}


def every_third(sequence: Sequence) -> Sequence:
    def thin(table):
        kept = table[table.frames % 3 == 1]
        return replace(kept, frames=kept.frames // 3 + 1)

    frames = range(1, len(sequence.frames[::3]) + 1)
    tables = {"detections": thin(sequence.detections), "truth": thin(sequence.truth)}
    return replace(sequence, frame_rate=sequence.frame_rate / 3, frames=frames, **tables)


def boxes() -> dict:
    return on_suites({model: relation(model) for model in ("default", "no_edges")})


def classic() -> dict:
    return on_suites({"greedy": GreedyTracker, "hungarian": HungarianTracker, "sort": SortTracker, "flow": FlowTracker})


def frames() -> dict:
    detector = require_faster_rcnn()
    public = [cached(each, detector, arguments.cache) for each in suite("frames")]
    sources = {"public": public, "private": [replace(each, detections=None) for each in public]}
    return {
        model: {name: score(partial(RelTracktor, detector, model=model), found) for name, found in sources.items()}
        for model in ("default", "no_edges")
    }


def scores() -> dict:
    def warped(each: Sequence, warp: Callable) -> Sequence:
        return replace(each, detections=replace(each.detections, scores=warp(each.detections.scores)))

    return {
        label: {name: score(relation(), [warped(each, warp) for each in suite(name)]) for name in WITH_PROBABILITIES}
        for label, warp in WARPS.items()
    }


def third() -> dict:
    return {name: score(relation(), [*map(every_third, suite(name))]) for name in SUITES}


def peers() -> dict:
    from peers import best_peer

    return {
        "as given": {name: best_peer(suite(name)) for name in (*SUITES, "frames", "compact")},
        "a third of the frame rate": {name: best_peer([*map(every_third, suite(name))]) for name in SUITES},
    }


def hidden() -> dict:
    return hidden_overlaps([each for name in ("mot17-frcnn", "mot17-sdp", "mot20-public") for each in suite(name)])


def left_out() -> dict:
    pairs = {"compact": "no_compact", "mot17-sdp": "no_sdp"}
    return {
        name: score(relation(arguments.runs / run / "model.safetensors"), suite(name)) for name, run in pairs.items()
    } | {"compact, shipped": score(relation(), suite("compact"))}


def ablation() -> dict:
    runs = ("both", "edges", "scene", "neither")
    return on_suites({run: relation(arguments.runs / run / "model.safetensors") for run in runs})


if __name__ == "__main__":
    parts = {part.__name__: part for part in (boxes, classic, frames, scores, third, peers, hidden, left_out, ablation)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds test/")
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--cache", type=Path, default=Path("runs/cache"), help="for the detector's features")
    parser.add_argument("--runs", type=Path, default=Path("runs/short"), help="what short_runs.sh trained")
    arguments = parser.parse_args()
    for name in arguments.parts:
        result = parts[name]()
        print(name, json.dumps(result), flush=True)
        with replacing(Path(__file__).parent / "results" / f"comparison_{name}.json") as scratch:
            scratch.write_text(json.dumps(result, indent=1) + "\n")
