"""Scoring a job's tracker on its validation sequences."""

import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from tqdm import tqdm

from relgraph.data.boxfile import read_boxes, write_detections, write_tracks
from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.detection.loading import require_faster_rcnn
from relgraph.evaluation.tracking import evaluate
from relgraph.graph import relation_edges
from relgraph.pipeline.config import Config
from relgraph.pipeline.detections import with_detections
from relgraph.pipeline.parts import Pipeline
from relgraph.record import checksum
from relgraph.tracking.relation.history import USUAL_HEIGHT
from relgraph.tracking.run import join, read_frames
from relgraph.tracking.sight_cache import cached
from relgraph.training.corpus import fingerprint, with_simulated_detections

log = logging.getLogger(__name__)


def score(pipeline: Pipeline, sequences: list[Sequence], folder: Path, cache: Path) -> dict[str, Any]:
    """Track the sequences into ``folder/tracks``, and return their scores with what a report says beside them."""
    data, simulated = pipeline.config["data"], is_simulated(pipeline.config)
    made_up = [each.name for each in sequences if _needs_made_up_boxes(pipeline, each, simulated)]
    if made_up and not simulated:
        log.warning("%d sequences have neither images nor detections: scoring on a simulated detector", len(made_up))
    sequences = [
        replace(with_simulated_detections(each), footage=None) if each.name in made_up else each for each in sequences
    ]
    sequences = with_detections(sequences, pipeline.config["detections"])

    tracks = {}
    for batch in tqdm(pipeline.batches(sequences), "tracking", unit="batch", leave=False, disable=None):
        together = (found for found, _ in pipeline.track_together(batch))
        for sequence, found in zip(
            batch, together if len(batch) > 1 else [_track(pipeline, batch[0], cache)], strict=True
        ):
            tracks[sequence.name] = found
            write_tracks(folder / "tracks" / f"{sequence.name}.txt", found)

    moves = {each.name: each.name.startswith(tuple(map(str, data["moving"]))) for each in sequences}
    cameras = {
        camera: evaluate([each for each in sequences if moves[each.name] == moving], tracks)["COMBINED"]
        for camera, moving in (("static", False), ("moving", True))
        if len(set(moves.values())) == 2
    }
    has_graph = pipeline.needs_model and pipeline.model.edges and pipeline.model.encoder is not None
    if pipeline.config["model"]["d_th"] is not None and not has_graph:
        log.warning("this tracker has no edges, so model.d_th changes nothing")
    return {
        "data": "simulated" if simulated else "simulated detections" if made_up else "real",
        "online": pipeline.is_online,
        "model": pipeline.config["model"]["name"] if pipeline.needs_model else None,
        "d_th": pipeline.model.d_th if has_graph else None,
        "mean_degree": mean_degree(list(tracks.values()), pipeline.model.d_th, not pipeline.is_paper)
        if has_graph
        else 0.0,
        "cameras": cameras,
        "scores": evaluate(sequences, tracks, per_threshold=True),
    }


def is_simulated(config: Config) -> bool:
    """Whether a job names no data, and so runs on a simulated crowd."""
    return config["data"]["root"] is None and config["data"]["validation"] is None


def mean_degree(tracks: list[BoxTable], d_th: float, rescaled: bool) -> float:
    """How many neighbours a reported box has on average, in pixels or where the median box has the usual height."""
    edges = 0
    for table in filter(len, tracks):
        scale = USUAL_HEIGHT / np.median(table.boxes[:, 3] - table.boxes[:, 1]) if rescaled else 1
        edges += len(relation_edges(torch.from_numpy(table.boxes * scale), d_th, torch.from_numpy(table.frames))[1])
    return edges / max(sum(map(len, tracks)), 1)


def _needs_made_up_boxes(pipeline: Pipeline, sequence: Sequence, simulated: bool) -> bool:
    nothing_to_go_by = sequence.detections is None and (simulated or sequence.footage is None)
    return nothing_to_go_by and not pipeline.needs_images and pipeline.config["detections"] == "auto"


def _track(pipeline: Pipeline, sequence: Sequence, cache: Path) -> BoxTable:
    pipeline.check(sequence)
    if pipeline.needs_images:
        if pipeline.config["cache"] is not False:
            sequence = cached(sequence, require_faster_rcnn(pipeline.detector), cache)
    elif sequence.detections is None:
        sequence = replace(sequence, detections=_detect_once(pipeline, sequence, cache))
    return pipeline.track(replace(sequence, truth=None))[0]


def _detect_once(pipeline: Pipeline, sequence: Sequence, cache: Path) -> BoxTable:
    """The detector's boxes, which the first job to need them saves for the others."""
    detector = json.dumps(
        [pipeline.config["detector"], getattr(pipeline.detector, "fingerprint", None)], sort_keys=True
    )
    path = cache / f"boxes-{checksum([detector.encode()])}" / f"{sequence.name}-{fingerprint(sequence)}.txt"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            write_detections(path, join(read_frames(sequence, pipeline.detector)))
    return read_boxes(path)
