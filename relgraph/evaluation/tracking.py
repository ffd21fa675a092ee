"""HOTA, CLEAR and identity scores, on TrackEval's metric classes."""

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
from relgraph.evaluation.pairing import FramePair, pair_frames, with_results

HOTA_PARTS = ("HOTA", "DetA", "AssA", "DetRe", "DetPr", "AssRe", "AssPr", "LocA")
SHARES = (*HOTA_PARTS, "IDF1", "IDP", "IDR", "MOTA", "MOTP", "CLR_Re", "CLR_Pr")
COUNTS = ("IDSW", "CLR_TP", "CLR_FP", "CLR_FN", "Frag", "MT", "PT", "ML")
METRICS = (VectorisedHOTA(), Identity({"PRINT_CONFIG": False}), CLEAR({"PRINT_CONFIG": False}))
THRESHOLDS = tuple(f"{alpha:.2f}" for alpha in METRICS[0].array_labels)
MAX_IDENTITIES = 20_000  # in one sequence, true and tracked together: TrackEval's tables grow with the square


def evaluate(
    sequences: Iterable[Sequence], results: Mapping[str, BoxTable], per_threshold: bool = False, processes: int = 1
) -> dict[str, dict[str, float]]:
    """Score tracks as the MOTChallenge benchmark does.

    Args:
        sequences: Sequences with their ground truth.
        results: The tracks for each, by its name.
        per_threshold: Also give HOTA's parts at each overlap threshold, in columns such as ``AssA@0.50``.
        processes: How many sequences to score at once.

    Returns:
        A row for each sequence and one called ``COMBINED``: ``SHARES`` in percent, and ``COUNTS``.
    """
    paired = with_results(sequences, results)
    if not any(len(truth.people()) for _, truth, _ in paired):
        raise InputError("the ground truth has no box to score: people have class 1 or none, and a score other than 0")
    if (workers := min(processes, len(paired))) > 1:
        leave_ctrl_c_to_parent = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
        with ProcessPoolExecutor(workers, initializer=leave_ctrl_c_to_parent) as pool:
            raw = dict(pool.map(_score, *zip(*paired, strict=True)))
    else:
        raw = dict(_score(*sequence) for sequence in paired)
    raw["COMBINED"] = _merged(metric.combine_sequences(raw) for metric in METRICS)
    return {name: _row(fields, per_threshold) for name, fields in raw.items()}


def _score(name: str, truth: BoxTable, tracks: BoxTable) -> tuple[str, dict[str, Any]]:
    data = _trackeval_data(list(pair_frames(name, truth, tracks)))
    if (identities := data["num_gt_ids"] + data["num_tracker_ids"]) > MAX_IDENTITIES:
        raise InputError(
            f"{name} has {identities:,} identities, and the limit is {MAX_IDENTITIES:,}: score it in parts"
        )
    return name, _merged(metric.eval_sequence(data) for metric in METRICS)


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
