"""The tables of docs/relations.md: python experiments/groups.py DATA STAGE...

validate    train twice, each time without one scene of fit/groups and half of fit/groups-cad, and score those
test        score the shipped weights on test/groups, test/groups-cad and simulated crowds
importance  score relation importance as a sign of company, on fit/groups
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from relgraph.boxes import iou, visible_share
from relgraph.data.crowd import simulate_crowd
from relgraph.data.sequence import Sequence, open_sequences
from relgraph.data.simulated_detector import SimulatedDetector
from relgraph.data.table import BoxTable
from relgraph.files import replacing
from relgraph.nn.group_model import GroupModel
from relgraph.nn.relation_model import RelationModel
from relgraph.pipeline.config import load_config
from relgraph.pipeline.job import run_job
from relgraph.relations import RelationObserver, find_groups
from relgraph.relations.groups import LiveGroups
from relgraph.relations.moments import MOMENT, moments_of
from relgraph.tracking.run import track_sequence
from relgraph.tracking.sort import SortTracker
from relgraph.training.camera_simulation import IMAGE_SIZE, Camera, Walks, move_camera
from relgraph.training.group_clips import companion_pairs
from relgraph.training.group_scenes import Scene

RESULTS = Path(__file__).parent / "results" / "groups.json"
CAMERA, FRAME_RATE = Camera(height=7, distance=22), 10  # as the data was drawn
RUNS = Path("runs/groups-validation")

Pairs = set[tuple[int, int]]


@dataclass
class View:
    """Tracks of a scene, and the true person of each identity that is not their own."""

    tracks: BoxTable
    frame_rate: float
    truth: Pairs
    people: dict[int, int]

    @classmethod
    def of(cls, tracks: BoxTable, frame_rate: float, groups: list[list[int]]) -> "View":
        seen = set(tracks.ids.tolist())
        return cls(tracks, frame_rate, companion_pairs([seen.intersection(group) for group in groups]), {})

    def count(self, groups: Iterable[Iterable[int]]) -> np.ndarray:
        """The pairs that are right, that are found, and that are true."""
        found = companion_pairs([[self.people.get(track, track) for track in group] for group in groups])
        return np.array([len(found & self.truth), len(found), len(self.truth)])

    @cached_property
    def measures(self) -> pd.DataFrame:
        """For the rule: each pair's mean offset and relative velocity in body heights, and the time that it shares."""
        rows = pd.concat(
            pd.DataFrame(
                {"moment": number, "id": ids, "x": box[:, ::2].mean(1), "y": box[:, 3], "h": box[:, 3] - box[:, 1]}
            )
            for number, ids, box, _ in moments_of(self.tracks, self.frame_rate)
        ).reset_index(drop=True)
        steps = rows.groupby("id")[["x", "y", "moment"]].diff(2)
        rows[["u", "v"]] = steps[["x", "y"]].div(steps.moment * MOMENT, axis=0)
        rows["life"] = rows.groupby("id").id.transform("size")
        both = rows.merge(rows, on="moment", suffixes=("", "2")).query("id < id2")
        gaps = {name: (both[name] - both[f"{name}2"]).abs() / (both.h + both.h2) * 2 for name in "xyuv"}
        pairs = both.assign(**gaps, life=both.life + both.life2).groupby(["id", "id2"])
        means, shared = pairs[[*"xyuv", "life"]].mean(), pairs.size()
        return means.assign(seconds=shared * MOMENT, share=shared / (means.life - shared)).query("x < 1.5 and y < 1.5")


def f1(counts: np.ndarray) -> float:
    return round(float(2 * counts[0] / (counts[1] + counts[2])), 3)


def views(scene: Walks) -> dict[str, View]:
    """The scene as it is given, through other cameras, and through a detector and a tracker."""
    rng = np.random.default_rng(0)
    statures = rng.normal(1.7, 0.09, len(scene.paths))
    given = scene.project(CAMERA, FRAME_RATE)
    filmed = {
        "as given": (given, FRAME_RATE),
        "turned, 25 fps": (scene.project(CAMERA, 25, np.pi / 2, statures), 25),
        "low camera": (scene.project(Camera(2.5, 20), FRAME_RATE, 0.6, statures), FRAME_RATE),
        "high camera, 5 fps": (scene.project(Camera(18, 18), 5, 2.4, statures), 5),
        "moving camera": (move_camera(scene.project(CAMERA, FRAME_RATE, 0, statures), FRAME_RATE, rng), FRAME_RATE),
    }
    found = {name: View.of(tracks, frame_rate, scene.groups) for name, (tracks, frame_rate) in filmed.items()}
    return found | {"tracker": tracked(View.of(given[given.frames <= 400 * FRAME_RATE], FRAME_RATE, scene.groups), rng)}


def tracked(view: View, rng: np.random.Generator) -> View:
    """SORT's tracks on a simulated detector. Each stands for the person whom it covers most often, if there is one."""
    frames, size = range(1, view.tracks.frames.max() + 1), tuple(IMAGE_SIZE)
    truth = BoxTable.concatenate(
        replace(row, visibility=visible_share(row.boxes)) for row in view.tracks.by_frame(frames)
    )
    detections = SimulatedDetector(truth, size, view.frame_rate, rng, skill=0.75).detect()
    tracks = track_sequence(
        SortTracker(view.frame_rate), Sequence("", view.frame_rate, frames, size, detections=detections)
    )
    tracks, hits = replace(tracks, ids=tracks.ids + truth.ids.max()), []
    for found, real in zip(tracks.by_frame(frames), truth.by_frame(frames), strict=True):
        rows, columns = np.nonzero(iou(found.boxes[:, None], real.boxes) > 0.5)
        hits += zip(found.ids[rows].tolist(), real.ids[columns].tolist(), strict=True)
    return replace(view, tracks=tracks, people=dict(pd.Series(hits).value_counts(ascending=True).index))


def chained(pairs: pd.Index) -> Iterable[np.ndarray]:
    """The connected components of pairs."""
    people, ends = np.unique(np.array(pairs.tolist(), int).reshape(-1, 2).T, return_inverse=True)
    count, labels = connected_components(coo_array((np.ones(len(pairs)), tuple(ends)), (len(people),) * 2), False)
    return (people[labels == label] for label in range(count))


def rule(view: View, depth: float, distance: float, speed: float, seconds: float, share: float) -> np.ndarray:
    """The baseline: chain all pairs that are near, move alike and share enough time."""
    x, y, u, v, _, shared_seconds, shared_part = view.measures.to_numpy().T
    alike = (np.hypot(x, depth * y) < distance) & (np.hypot(u, depth * v) < speed)
    return view.count(chained(view.measures.index[alike & (shared_seconds >= seconds) & (shared_part >= share)]))


def tune_rule(examples: list[View]) -> list[float]:
    """The rule's best settings on these views, one setting at a time until none helps."""
    choices = (
        (1, 1.5, 2, 3, 4.5, 7),
        np.arange(0.4, 1.3, 0.1),
        np.geomspace(0.08, 0.6, 10),
        (1, 2, 3, 5),
        np.arange(0, 0.9, 0.1),
    )
    score = cache(lambda settings: f1(sum(rule(view, *settings) for view in examples)))
    best, before = (3, 0.8, 0.25, 2, 0.4), None
    while best != before:
        before = best
        for place, values in enumerate(choices):
            best = max([best, *((*best[:place], value, *best[place + 1 :]) for value in values)], key=score)
    return list(best)


def hindsight(view: View, model: GroupModel) -> np.ndarray:
    return view.count(ids for _, ids in find_groups(view.tracks, view.frame_rate, model).groupby("group").id)


def live(view: View, model: GroupModel) -> np.ndarray:
    """Counts of pairs, frame by frame, among those who are both in the picture."""
    groups, counts, frames = LiveGroups(model), np.zeros(3), range(1, view.tracks.frames.max() + 1)
    for frame, seen in zip(frames, view.tracks.by_frame(frames), strict=True):
        members = groups.update(seen.ids, seen.boxes, frame / view.frame_rate)
        found = {
            (one, other) for one, other in product(members, repeat=2) if one < other and members[one] == members[other]
        }
        truth = companion_pairs([seen.ids.tolist()]) & view.truth
        counts += len(found & truth), len(found), len(truth)
    return counts


@cache
def scenes(folder: Path) -> dict[str, Scene]:
    return {sequence.name: Scene.read(sequence) for sequence in open_sequences(folder, truth=True)}


@cache
def drawn_views(folder: Path, name: str) -> dict[str, View]:
    return views(scenes(folder)[name].walks(CAMERA))


@cache
def real_view(folder: Path, name: str) -> View:
    return View.of(*vars(scenes(folder)[name]).values())


def gather(part: Path, names: Container[str] | None = None) -> dict[str, list[View]]:
    """The views of each kind, of these scenes of ``fit`` or ``test``, or of all."""
    kinds = defaultdict(list)
    for name in scenes(part / "groups"):
        if names is None or name in names:
            for kind, view in drawn_views(part / "groups", name).items():
                kinds[kind].append(view)
    cad = part / "groups-cad"
    return kinds | {"Social-CAD": [real_view(cad, name) for name in scenes(cad) if names is None or name in names]}


def compare(model: GroupModel, seen: dict[str, list[View]], unseen: dict[str, list[View]]) -> dict[str, dict]:
    """Counts for the model, and for the rule as tuned on the scenes seen: as given, and in the same kind of view."""
    rows, fixed = {}, tune_rule(seen["as given"])
    for kind, examples in unseen.items():
        rows[kind] = {
            "rule": sum(rule(view, *fixed) for view in examples),
            "model": sum(hindsight(view, model) for view in examples),
        }
        if kind in seen:
            settings = fixed if kind == "as given" else tune_rule(seen[kind])
            rows[kind]["rule for the view"] = sum(rule(view, *settings) for view in examples)
        if kind in ("as given", "Social-CAD"):
            rows[kind]["live, by frame"] = sum(live(view, model) for view in examples)
    return rows


def scored(rows: dict[str, dict]) -> dict[str, dict[str, float]]:
    return {kind: {method: f1(counts) for method, counts in row.items()} for kind, row in rows.items()}


def validate(data: Path) -> dict:
    drawn, real = list(scenes(data / "fit/groups")), list(scenes(data / "fit/groups-cad"))
    rows, halves = {}, []
    for fold, left_out in enumerate(drawn):
        held = [left_out, *real[fold :: len(drawn)]]
        config = load_config(["experiment=groups", f"data.root={data}", f"data.hold_out=[{','.join(held)}]"])
        model = GroupModel.load(run_job(config, RUNS / left_out).result["weights"])
        counts = compare(model, gather(data / "fit", {*drawn, *real} - {*held}), gather(data / "fit", held))
        halves.append(counts.pop("Social-CAD"))
        rows |= {f"{left_out}, {kind}": row for kind, row in counts.items()}
    return scored(rows | {"Social-CAD": {method: sum(half[method] for half in halves) for method in halves[0]}})


def test(data: Path) -> dict:
    crowds = [simulate_crowd(seed, frames=450) for seed in range(5)]
    simulated = [View.of(crowd.sequence.truth, crowd.sequence.frame_rate, crowd.groups) for crowd in crowds]
    unseen = gather(data / "test") | {"simulated crowds": simulated}
    return scored(compare(GroupModel.load(), gather(data / "fit"), unseen))


def importance(data: Path) -> dict:
    """The F1 of pairs ranked by their summed importance over their shared time, at the scene's own best threshold."""
    torch.manual_seed(0)
    walks = {name: scene.walks(CAMERA) for name, scene in scenes(data / "fit/groups").items()}
    rows: dict[str, dict[str, float]] = {name: {} for name in walks}
    for (label, model), name in product({"trained": RelationModel.load(), "untrained": RelationModel()}.items(), rows):
        view = View.of(walks[name].project(CAMERA, 2.5), 2.5, walks[name].groups)
        observer, frames, edges = (
            RelationObserver(view.frame_rate, model=model, groups=False),
            np.unique(view.tracks.frames),
            [],
        )
        for frame, seen in zip(frames, view.tracks.by_frame(frames), strict=True):
            relations = observer.update(seen.ids, seen.boxes, timestamp=frame / view.frame_rate)
            edge_index, weights = relations.edge_index, relations.importance
            edges.append(np.column_stack([np.sort(seen.ids[edge_index.T]), weights]))
        sums = pd.DataFrame(np.concatenate(edges)).astype({0: int, 1: int}).groupby([0, 1])[2].sum()
        spans = pd.Series(view.tracks.frames).groupby(view.tracks.ids).agg(["min", "max"])
        one, other = (spans.loc[sums.index.get_level_values(end)].to_numpy() for end in (0, 1))
        shared = np.minimum(one, other)[:, 1] - np.maximum(one, other)[:, 0] + 1
        right = np.cumsum(
            [pair in view.truth for pair in (sums / np.maximum(shared, 8)).sort_values(ascending=False).index]
        )
        rows[name][label] = max(f1(np.array([hits, found, len(view.truth)])) for found, hits in enumerate(right, 1))
    return rows


def main() -> None:
    stages = {stage.__name__: stage for stage in (validate, test, importance)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder with fit and test")
    parser.add_argument("stages", nargs="+", choices=stages)
    args = parser.parse_args()
    for name in args.stages:
        rows = stages[name](args.data)
        print(f"{name}\n{pd.DataFrame(rows).T.to_string(na_rep='')}\n", flush=True)
        results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
        with replacing(RESULTS) as scratch:
            scratch.write_text(json.dumps(results | {name: rows}, indent=1) + "\n")


if __name__ == "__main__":
    main()
