"""The tables of docs/comparison.md. Each part rewrites its own file in results/."""

import argparse
import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from hidden import hidden_overlaps

from relgraph.data.sequence import Sequence, open_sequences
from relgraph.data.simulated_embeddings import simulate_embeddings
from relgraph.data.table import BoxTable
from relgraph.detection.loading import require_faster_rcnn
from relgraph.evaluation.tracking import evaluate
from relgraph.files import replacing
from relgraph.nn.features import NODE, by_name, width
from relgraph.nn.relation_model import SHIPPED, RelationModel
from relgraph.tracking.flow import FlowTracker
from relgraph.tracking.frame_to_frame import GreedyTracker, HungarianTracker
from relgraph.tracking.interpolation import interpolate_gaps
from relgraph.tracking.linking import link_tracks
from relgraph.tracking.relation import RelationTracker
from relgraph.tracking.relation.multi import MultiStreamTracker
from relgraph.tracking.reltracktor import RelTracktor
from relgraph.tracking.run import follow_together, track_sequence
from relgraph.tracking.sight_cache import cached
from relgraph.tracking.sort import SortTracker

SUITES = ("mot17-dpm", "mot17-frcnn", "mot17-sdp", "mot17-yolox", "mot20-public", "mot20-strong", "dance")
OTHERS = ("kitti-cars", "mot17-yolov10", "shaken", "slow")
WITH_PROBABILITIES = ("mot17-frcnn", "mot17-sdp", "mot17-yolox", "mot20-strong", "dance")
WARPS = {"squared": np.square, "square root": np.sqrt, "halved": lambda scores: scores / 2}
COLUMNS = ("HOTA", "DetA", "AssA", "IDF1", "MOTA", "IDSW")


@cache
def suite(name: str) -> list[Sequence]:
    return open_sequences(arguments.data / "test" / name, truth=True)


def summary(sequences: list[Sequence], tracks: dict[str, BoxTable]) -> dict[str, float]:
    row = evaluate(sequences, tracks)["COMBINED"]
    return {column: row[column] for column in COLUMNS}


def score(build: Callable, sequences: list[Sequence]) -> dict[str, float]:
    tracks = {}
    for each in sequences:
        tracker = build(frame_rate=each.frame_rate, image_size=each.image_size)
        tracks[each.name] = track_sequence(tracker, each)
    return summary(sequences, tracks)


def relation_tracks(sequences: list[Sequence], model: RelationModel | str = "default") -> dict[str, BoxTable]:
    tables = {each.name: [] for each in sequences}
    for name, number, tracks in follow_together(MultiStreamTracker(model=model), sequences):
        tables[name].append(tracks.table(number))
    return {name: BoxTable.concatenate(own) for name, own in tables.items()}


def relation(sequences: list[Sequence], model: RelationModel | str = "default") -> dict[str, float]:
    return summary(sequences, relation_tracks(sequences, model))


def every_third(sequence: Sequence) -> Sequence:
    def thin(table):
        kept = table[table.frames % 3 == 1]
        return replace(kept, frames=kept.frames // 3 + 1)

    frames = range(1, len(sequence.frames[::3]) + 1)
    tables = {"detections": thin(sequence.detections), "truth": thin(sequence.truth)}
    return replace(sequence, frame_rate=sequence.frame_rate / 3, frames=frames, **tables)


def boxes() -> dict:
    return {model: {name: relation(suite(name), model) for name in SUITES + OTHERS} for model in SHIPPED}


def classic() -> dict:
    kinds = {"greedy": GreedyTracker, "hungarian": HungarianTracker, "sort": SortTracker, "flow": FlowTracker}
    return {label: {name: score(kind, suite(name)) for name in SUITES + OTHERS} for label, kind in kinds.items()}


def given() -> dict:
    return {
        name: {
            "with": relation(suite(name)),
            "without": relation([replace(each, footage=None) for each in suite(name)]),
        }
        for name in ("frames-given", "frames", "frames-crowd")
    }


def embeddings() -> dict:
    def follow(each: Sequence, identity: float, noise: float) -> BoxTable:
        found, tracker = each.detections, RelationTracker(each.frame_rate, each.image_size)
        looks = simulate_embeddings(found, each.truth, each.frame_rate, np.random.default_rng(0), identity, noise)
        return BoxTable.concatenate(
            tracker.update(found.boxes[rows], found.scores[rows], embeddings=looks[rows]).table(number)
            for number, rows in zip(each.frames, found.rows_by_frame(np.array(each.frames)), strict=True)
        )

    return {
        label: summary(suite("dance"), {each.name: follow(each, *parts) for each in suite("dance")})
        for label, parts in {"telling": (1, 0.5), "useless": (0, 30)}.items()
    }


def frames() -> dict:
    detector = require_faster_rcnn()
    public = [cached(each, detector, arguments.cache) for each in suite("frames")]
    sources = {"public": public, "private": [replace(each, detections=None) for each in public]}
    return {name: score(partial(RelTracktor, detector), found) for name, found in sources.items()}


def scores() -> dict:
    def warped(each: Sequence, warp: Callable) -> Sequence:
        return replace(each, detections=replace(each.detections, scores=warp(each.detections.scores)))

    return {
        label: {name: relation([warped(each, warp) for each in suite(name)]) for name in WITH_PROBABILITIES}
        for label, warp in WARPS.items()
    }


def third() -> dict:
    return {name: relation([*map(every_third, suite(name))]) for name in SUITES}


def peers() -> dict:
    from peers import best_peer

    return {
        "as given": {name: best_peer(suite(name)) for name in (*SUITES, "frames", "compact")},
        "a third of the frame rate": {name: best_peer([*map(every_third, suite(name))]) for name in SUITES},
    }


def offline() -> dict:
    from peers import bot_sort

    sources = {
        "relation": relation_tracks,
        "sort": lambda found: {each.name: track_sequence(SortTracker(each.frame_rate), each) for each in found},
        "BoT-SORT": lambda found: {each.name: bot_sort(each) for each in found},
    }
    menders = {
        "online": lambda tracks, _: tracks,
        "interpolated": interpolate_gaps,
        "linked": link_tracks,
        "linked without edges": partial(link_tracks, model="linker_no_edges"),
    }
    result = {}
    for name, source in product(SUITES + OTHERS, sources):
        if source == "relation" or name in SUITES:
            tracks = sources[source](suite(name))
            for label in [*menders][: None if source == "relation" else -1]:
                mended = {each.name: menders[label](tracks[each.name], each.frame_rate) for each in suite(name)}
                result.setdefault(f"{source}, {label}", {})[name] = summary(suite(name), mended)
    return result


def hidden() -> dict:
    return hidden_overlaps([each for name in ("mot17-frcnn", "mot17-sdp", "mot20-public") for each in suite(name)])


def ablation() -> dict:
    """The shipped model with some weights set to zero."""

    def without(*parts: str) -> RelationModel:
        model = RelationModel.load()
        node_features = by_name(torch.arange(width(NODE)), NODE)
        if "messages" in parts:
            model.encoder.conv.lin_aggregate.weight.data.zero_()
            model.match_conv.lin_aggregate.weight.data.zero_()
        if "camera" in parts:
            model.camera[-1].weight.data.zero_()
            model.camera[-1].bias.data.zero_()
        if "formulas" in parts:
            columns = torch.cat([node_features[name] for name in ("drifts", "duplicate", "hidden_behind")])
            model.encoder.lin_input.weight.data[:, columns] = 0
            model.trunk.weight.data[:, model.channels + columns] = 0
            model.pair_shift.weight.data.zero_()
            for blend in (0, len(model.heads.bias) - model.forecast_channels):  # the drifts as hypotheses
                model.heads.weight.data[blend + 12 : blend + 20] = model.heads.bias.data[blend + 12 : blend + 20] = 0
        return model

    return {
        part: {name: relation(suite(name), without(part)) for name in (*SUITES, "shaken")}
        for part in ("messages", "formulas", "camera")
    }


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (boxes, classic, given, embeddings, frames, scores, third, peers, offline, hidden, ablation)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds test/")
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--cache", type=Path, default=Path("runs/cache"), help="for the detector's features")
    arguments = parser.parse_args()
    for name in arguments.parts:
        result = parts[name]()
        print(name, json.dumps(result), flush=True)
        with replacing(Path(__file__).parent / "results" / f"comparison_{name}.json") as scratch:
            scratch.write_text(json.dumps(result, indent=1) + "\n")
