"""``relgraph eval``: score tracks or detections against ground truth."""

import argparse
import json
import os
from dataclasses import replace
from pathlib import Path

import pandas as pd

from relgraph.data.sequence import BOX_SUFFIXES, Sequence, open_truth
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.evaluation.detection import detection_curves, summarise_curves
from relgraph.evaluation.pairing import pair_classes
from relgraph.evaluation.results import read_result, result_files
from relgraph.evaluation.text import format_table
from relgraph.evaluation.tracking import HOTA_PARTS, THRESHOLDS, score_parts
from relgraph.files import replacing

MAX_PROCESSES = 8


def main(args: argparse.Namespace) -> None:
    """Print the scores, and write the event log or the curves if asked."""
    if args.detections and (args.events or args.thresholds):
        raise InputError("--events and --thresholds are for tracks, and cannot go with --detections")
    if args.curve and not args.detections:
        raise InputError("--curve needs --detections")
    sequences = open_truth(args.truth)
    files = result_files(args.results, [sequence.name for sequence in sequences], args.detections)
    if output := args.events or args.curve:
        _refuse_to_overwrite(output, args.truth, list(files.values()))
    read = {name: read_result(file, needs_ids=not args.detections) for name, file in files.items()}
    sequences = [replace(sequence, class_names=read[sequence.name][1]) for sequence in sequences]
    results = {name: table for name, (table, _) in read.items()}
    (_score_detections if args.detections else _score_tracks)(args, sequences, results)


def _score_tracks(args: argparse.Namespace, sequences: list[Sequence], tracks: dict[str, BoxTable]) -> None:
    paired = pair_classes(sequences, tracks)
    rows = score_parts(paired, per_threshold=True, processes=min(os.cpu_count() or 1, MAX_PROCESSES))
    if args.events:
        from relgraph.evaluation.events import events_of

        _write_csv(args.events, events_of(paired))
    print(json.dumps(rows, indent=1) if args.json else format_table(rows))
    if args.thresholds and not args.json:
        combined = rows["COMBINED"]
        parts = {f"IoU {alpha}": {part: combined[f"{part}@{alpha}"] for part in HOTA_PARTS} for alpha in THRESHOLDS}
        print(f"\n{format_table(parts, HOTA_PARTS)}")


def _score_detections(args: argparse.Namespace, sequences: list[Sequence], detections: dict[str, BoxTable]) -> None:
    curves = detection_curves(sequences, detections)
    rows = summarise_curves(curves)
    if args.curve:
        tables = [
            pd.DataFrame({"class": label, "score": curve.scores, "precision": curve.precision, "recall": curve.recall})
            for label, curve in zip((label.removeprefix("class ") for label in curves), curves.values(), strict=True)
        ]
        _write_csv(args.curve, pd.concat(tables))
    print(json.dumps(rows, indent=1) if args.json else format_table(rows, rows["COMBINED"]))


def _refuse_to_overwrite(output: Path, truth: Path, results: list[Path]) -> None:
    patterns = ("gt/*.txt", "*/gt/*.txt", *(f"*{suffix}" for suffix in BOX_SUFFIXES))
    inputs = [truth, *results, *(file for pattern in patterns for file in truth.glob(pattern))]
    if output.exists() and any(map(output.samefile, inputs)):
        raise InputError(f"{output} is an input, and will not be overwritten")


def _write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a table, with a quote before any name that a spreadsheet would run as a formula."""
    for column in {"sequence", "class"} & set(table):
        table[column] = table[column].str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    with replacing(path) as scratch:
        table.to_csv(scratch, index=False, float_format="%.6g")
