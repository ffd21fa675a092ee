"""Offline association: cut finished tracks into pieces, join those anew, and fill, vet and smooth the result."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from relgraph.appearance.embeddings import unit
from relgraph.data.limits import MAX_BOXES_PER_FRAME
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.motion.kalman import decode
from relgraph.nn.link_model import LinkModel
from relgraph.tracking.detections import Detections, as_array
from relgraph.tracking.interpolation import interpolate_gaps
from relgraph.tracking.linking.filling import describe_boxes, fill
from relgraph.tracking.linking.graph import Looks, piece_graph
from relgraph.tracking.linking.guesses import Guesses
from relgraph.tracking.linking.joining import Joins, join
from relgraph.tracking.linking.pieces import cut
from relgraph.tracking.linking.recording import Recording
from relgraph.tracking.linking.trails import Trails
from relgraph.tracking.settings import check_range
from relgraph.tracking.stream import check_source

log = logging.getLogger(__name__)

BLINK = 0.1  # seconds. Boxes are judged one by one, but one with likely boxes so near on both sides stays too.
AT_ONCE = 4096  # boxes through the network, whose layers then stay in the cache


def link_tracks(
    tracks: BoxTable,
    frame_rate: float,
    embeddings: Any = None,
    *,
    embedded_rows: np.ndarray | None = None,
    model: LinkModel | str | Path = "linker",
    link_threshold: float = -1.0,
    report_threshold: float = 1.0,
) -> BoxTable:
    """Better tracks from any tracker's, with hindsight. They are in order of frames, with identities from 1.

    Boxes that are added have a visibility of 0, which marks them as predicted. Those that come so are placed anew.

    Args:
        tracks: All boxes of one recording.
        frame_rate: Frames a second.
        embeddings: A vector for each box, from any re-identification model. A row of zeros stands for none.
        embedded_rows: The boxes that the embeddings belong to, if only some have one.
        model: ``linker``, ``linker_no_edges``, a checkpoint's path, or a model.
        link_threshold: The log-odds that a link must exceed.
        report_threshold: How sure a box must be to be kept, as for the relation tracker.
    """
    if not isinstance(tracks, BoxTable):
        raise InputError(f"tracks must be a BoxTable, from read_tracks or BoxTable.of; got {type(tracks).__name__}")
    check_range(0, frame_rate=frame_rate)
    check_source(frame_rate)
    check_range(-50, 50, link_threshold=link_threshold)
    check_range(0, report_threshold=report_threshold)
    model = model if isinstance(model, LinkModel) else LinkModel.load(model)
    (rows, predicted), looks = _usable_rows(tracks), _checked_looks(embeddings, embedded_rows, len(tracks))
    if not len(rows):
        return tracks[:0]
    recording, threads = Recording.of(tracks, rows, frame_rate), torch.get_num_threads()
    joins = recording.by_stretch(partial(_score_links, recording, model, looks), threads)
    recording = recording.regrouped(join(recording, joins, link_threshold))
    refine = partial(_refine, recording, Guesses(recording, predicted), model, report_threshold)
    linked = _numbered(recording.by_stretch(refine, threads), recording.classes)
    if 2 * (kept := np.count_nonzero(linked.visibility)) < len(rows):
        log.warning("kept only %d of %d boxes: lower the linker's report_threshold if they are real", kept, len(rows))
    if recording.rate < frame_rate:  # the frames between the detector's runs
        linked = interpolate_gaps(linked, frame_rate, 1.5 / recording.rate)
    return linked


@torch.inference_mode()
def _score_links(
    recording: Recording, model: LinkModel, looks: Looks | None, places: np.ndarray, trails: Trails, own: range
) -> Joins:
    """A stretch's cuts and links, as places in the recording. ``looks`` are by the rows of its table."""
    pieces, rows = cut(trails), recording.rows[places]
    if looks:
        nearest = looks[0].searchsorted(rows).clip(max=len(looks[0]) - 1)
        known = np.flatnonzero(looks[0][nearest] == rows)
        looks = known, unit(looks[1][nearest[known]].astype(np.float32))
    graph = piece_graph(trails, pieces, recording.classes[trails.tracks], looks, model.edges)
    (earlier, later), log_odds = graph.link_index.numpy(), model.link_stages(graph)[-1].numpy()
    is_own = _within(trails.steps[pieces.tails], own)
    kept, tails, heads = is_own[earlier], places[pieces.tails], places[pieces.heads]
    return Joins(tails[is_own], tails[earlier[kept]], heads[later[kept]], log_odds[kept])


@torch.inference_mode()
def _refine(
    recording: Recording,
    guesses: Guesses,
    model: LinkModel,
    threshold: float,
    places: np.ndarray,
    given: Trails,
    own: range,
) -> dict[str, np.ndarray]:
    """The columns of a stretch's boxes that are likely to be right, where the model puts them."""
    filled = fill(given, recording.rows[places], guesses, recording.span)
    trails, rows = filled.trails, filled.trails.frames[0]
    rows = rows[_within(trails.steps[rows], own)]
    inputs = (torch.from_numpy(array[rows]).split(AT_ONCE) for array in describe_boxes(filled))
    offsets, logits = map(torch.cat, zip(*map(model.refine, *inputs), strict=True))
    beliefs, recall = logits[:, 0].sigmoid().numpy(), logits[:, 1].sigmoid().mean().item()
    likely = np.zeros((len(trails), 1))
    likely[rows, 0] = beliefs >= (1 - beliefs) * recall * threshold
    before, after = (trails.sum_around(likely, past, BLINK - past, rows)[:, 0] > 0 for past in (BLINK, 0))
    kept = before & after
    rows = rows[kept]
    boxes, tracks = (
        decode(trails.points[rows] + offsets.numpy()[kept] * trails.scales[rows]),
        given.tracks[filled.before[rows]],
    )
    frames, visibility = recording.frames_of(trails.steps[rows]), -trails.seen[rows].astype(np.int8)
    return {"frames": frames, "boxes": boxes, "ids": tracks, "scores": beliefs[kept], "visibility": visibility}


def _within(steps: np.ndarray, span: range) -> np.ndarray:
    return (steps >= span.start) & (steps < span.stop)


def _numbered(stretches: list[dict[str, np.ndarray]], classes: np.ndarray) -> BoxTable:
    """One table, with identities in the order of their first boxes. It takes the columns, so none is held twice."""
    columns = {name: np.concatenate([each.pop(name) for each in stretches]) for name in list(stretches[0])}
    tracks = columns.pop("ids")
    return BoxTable.of(ids=1 + pd.factorize(tracks)[0], classes=classes[tracks], **columns)


def _usable_rows(tracks: BoxTable) -> tuple[np.ndarray, np.ndarray]:
    """Of the boxes that have an identity, finite numbers and an area, those that were seen and those predicted."""
    boxes, named = Detections(tracks.boxes, np.nan_to_num(tracks.scores), tracks.classes, tracks.ids), tracks.ids != -1
    if len(tracks) and not named.any():
        raise InputError("only tracks can be linked, and these boxes have no identities: track them first")
    boxes.check_format(accepted=0, dropped=0)
    if len(tracks) and (crowd := np.unique(tracks.frames, return_counts=True)[1].max()) > MAX_BOXES_PER_FRAME:
        raise InputError(f"{crowd} boxes in one frame; the limit is {MAX_BOXES_PER_FRAME}")
    usable = boxes.usable() & named
    if left_out := len(tracks) - np.count_nonzero(usable):
        log.warning("left out %d of %d boxes, which have no identity, no area or a NaN", left_out, len(tracks))
    seen = usable & (tracks.visibility != 0)
    marked = np.flatnonzero(usable & ~seen)
    seen[marked] = ~np.isin(tracks.ids[marked], tracks.ids[seen])  # where all are zeros, they mark nothing
    return np.flatnonzero(seen), np.flatnonzero(usable & ~seen)


def _checked_looks(embeddings: Any, rows: np.ndarray | None, boxes: int) -> Looks | None:
    if embeddings is None:
        return None
    vectors = embeddings if isinstance(embeddings, np.ndarray) else as_array(embeddings, "embeddings")
    rows = np.arange(boxes) if rows is None else np.asarray(rows)
    if not (rows.size or vectors.size):
        return None
    if (
        rows.dtype.kind not in "iu"
        or rows.ndim != 1
        or (np.diff(rows.astype(int), prepend=-1, append=boxes) <= 0).any()
    ):
        raise InputError(f"embedded_rows must be row numbers below {boxes}, in ascending order")
    if vectors.ndim != 2 or len(vectors) != len(rows):
        raise InputError(f"embeddings must have a row for each of the {len(rows)} boxes; got the shape {vectors.shape}")
    finite = np.isfinite(vectors).all(axis=1)
    return None if not finite.any() else (rows, vectors) if finite.all() else (rows[finite], vectors[finite])
