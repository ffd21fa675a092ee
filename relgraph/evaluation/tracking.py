"""HOTA, CLEAR and identity scores, on TrackEval's metric classes."""

import logging
import signal
from collections.abc import Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from trackeval.metrics import CLEAR, Identity

from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.evaluation.hota import VectorisedHOTA
from relgraph.evaluation.pairing import FramePair, Part, identified, pair_classes, pair_frames

log = logging.getLogger(__name__)

HOTA_PARTS = ("HOTA", "DetA", "AssA", "DetRe", "DetPr", "AssRe", "AssPr", "LocA")
SHARES = (*HOTA_PARTS, "IDF1", "IDP", "IDR", "MOTA", "MOTP", "CLR_Re", "CLR_Pr")
COUNTS = ("IDSW", "CLR_TP", "CLR_FP", "CLR_FN", "Frag", "MT", "PT", "ML")
METRICS = (VectorisedHOTA(), Identity({"PRINT_CONFIG": False}), CLEAR({"PRINT_CONFIG": False}))
THRESHOLDS = tuple(f"{alpha:.2f}" for alpha in METRICS[0].array_labels)
MAX_IDENTITIES = 20_000  # in one sequence, true and tracked together: TrackEval's tables grow with the square


def evaluate(
    sequences: Iterable[Sequence], results: Mapping[str, BoxTable], per_threshold: bool = False, processes: int = 1
) -> dict[str, dict[str, float]]:
    """Score tracks as the MOTChallenge benchmark does, and each class apart in other ground truth.

    Args:
        sequences: Sequences with their ground truth.
        results: The tracks for each, by its name.
        per_threshold: Also give HOTA's parts at each overlap threshold, in columns such as ``AssA@0.50``.
        processes: How many sequences to score at once.

    Returns:
        A row for each sequence, one for each class if there are several, and one called ``COMBINED``:
        ``SHARES`` in percent, and ``COUNTS``.
    """
    return score_parts(pair_classes(sequences, identified(results)), per_threshold, processes)


def score_parts(parts: list[Part], per_threshold: bool = False, processes: int = 1) -> dict[str, dict[str, float]]:
    """The rows of :func:`evaluate`. Each pools the counts of its parts."""
    if (workers := min(processes, len(parts))) > 1:
        leave_ctrl_c_to_parent = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
        with ProcessPoolExecutor(workers, initializer=leave_ctrl_c_to_parent) as pool:
            raw = list(pool.map(_score, parts))
    else:
        raw = list(map(_score, parts))
    if excused := sum(len(part.result) - own["CLR_TP"] - own["CLR_FP"] for part, own in zip(parts, raw, strict=True)):
        log.info("left out results that lie on distractors or ignored boxes: %s", f"{excused:,}")
    rows: dict[str, list[dict[str, Any]]] = {}
    for part, own in zip(parts, raw, strict=True):
        rows.setdefault(part.sequence, []).append(own)
    if len(parts) > len(rows):
        for part, own in zip(parts, raw, strict=True):
            rows.setdefault(part.label, []).append(own)
    fields = {name: group[0] if len(group) == 1 else _pooled(group) for name, group in rows.items()}
    return {name: _row(own, per_threshold) for name, own in (fields | {"COMBINED": _pooled(raw)}).items()}


def _score(part: Part) -> dict[str, Any]:
    data = _trackeval_data(list(pair_frames(part)))
    if (identities := data["num_gt_ids"] + data["num_tracker_ids"]) > MAX_IDENTITIES:
        raise InputError(
            f"{part.sequence} has {identities:,} identities, and the limit is {MAX_IDENTITIES:,}: score it in parts"
        )
    return _merged(metric.eval_sequence(data) for metric in METRICS)


def _pooled(group: list[dict[str, Any]]) -> dict[str, Any]:
    return _merged(metric.combine_sequences(dict(enumerate(group))) for metric in METRICS)


def _trackeval_data(pairs: list[FramePair]) -> dict[str, Any]:
    """A sequence in the form that the metric classes take, with identities renumbered from 0."""
    data: dict[str, Any] = {"num_timesteps": len(pairs), "similarity_scores": [pair.overlaps for pair in pairs]}
    for side, ids in (("gt", [pair.true_ids for pair in pairs]), ("tracker", [pair.result_ids for pair in pairs])):
        distinct = np.unique(np.concatenate([np.empty(0, int), *ids]))
        data[f"{side}_ids"] = [distinct.searchsorted(frame_ids) for frame_ids in ids]
        data[f"num_{side}_ids"] = len(distinct)
        data[f"num_{side}_dets"] = sum(map(len, ids))
    return data


def _merged(parts: Iterable[dict[str, Any]]) -> dict[str, Any]:
    return {field: value for part in parts for field, value in part.items()}


def _row(fields: dict[str, Any], per_threshold: bool) -> dict[str, float]:
    shares = {name: np.mean(fields[name]) for name in SHARES}
    if per_threshold:
        for part in HOTA_PARTS:
            shares |= {f"{part}@{alpha}": value for alpha, value in zip(THRESHOLDS, fields[part], strict=True)}
    return {name: round(100 * float(share), 3) for name, share in shares.items()} | {
        name: int(fields[name]) for name in COUNTS
    }
