"""The sequences that an experiment trains and scores on."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from relgraph.boxes import visible_share
from relgraph.data.crowd import simulate_crowd
from relgraph.data.datasets import split_dataset
from relgraph.data.sequence import Sequence, open_sequences, sequence_folders
from relgraph.data.simulated_detector import SimulatedDetector
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.record import checksum
from relgraph.tracking.settings import check_range

log = logging.getLogger(__name__)

SIMULATED_SKILL = 0.6


@dataclass(frozen=True)
class Corpus:
    """Sequences with ground truth, and how often each of those for training is drawn, if not by its length."""

    training: list[Sequence]
    validation: list[Sequence]
    shares: list[float] | None = None

    def describe(self) -> dict[str, list[dict[str, Any]]]:
        """Each sequence's name, length and :func:`fingerprint`."""
        return {
            side: [{"name": each.name, "frames": len(each.frames), "checksum": fingerprint(each)} for each in sequences]
            for side, sequences in (("training", self.training), ("validation", self.validation))
        }

    def without(self, names: Iterable[str]) -> "Corpus":
        """The same, but never training on the sequences of these names."""
        held = set(map(str, names))
        if unknown := held - {sequence.name for sequence in self.training}:
            raise InputError(f"data.hold_out names {min(unknown)}, which is not among the training sequences")
        kept = [index for index, sequence in enumerate(self.training) if sequence.name not in held]
        if held and not kept:
            raise InputError("data.hold_out leaves nothing to train on")
        shares = self.shares and [self.shares[index] for index in kept]
        return Corpus([self.training[index] for index in kept], self.validation, shares)


def simulated_corpus(training: int, validation: int, frames: int) -> Corpus:
    """Simulated crowds, every other one through a panning camera. They are the same for every seed."""
    check_range(1, training=training, validation=validation, frames=frames)
    log.warning("no data.root was given, so this runs on a simulated crowd, which says nothing about real footage")

    def crowds(first: int, count: int) -> list[Sequence]:
        return [simulate_crowd(first + index, frames, pan=60 * (index % 2)).sequence for index in range(count)]

    return Corpus(crowds(2000, training), crowds(0, validation))


def open_corpus(
    root: str | Path | None,
    validation: str | Path | None = None,
    split: str = "auto",
    mix: Mapping[str, Mapping[str, Any]] | None = None,
    trains: bool = True,
    scores: bool = True,
) -> Corpus:
    """Open data for a job.

    Args:
        root: A data set as downloaded, or a folder of sequences. It is split for any job that scores on it, so
            that trained and untrained trackers are scored on the same frames.
        validation: A folder of sequences to score on.
        split: How to split the root, as in :func:`~relgraph.data.datasets.split_dataset`.
        mix: Entries with a ``folder`` under the root and its ``share`` of the training.
        trains: Whether the job trains.
        scores: Whether it scores.
    """
    apart = _whole(Path(validation)) if validation is not None and scores else []
    if not trains and apart:
        return Corpus([], apart)
    if root is None:
        raise InputError("this job needs data.root, a folder of sequences with ground truth")
    if mix:
        if scores and not apart:
            raise InputError("data.mix is not split: name the sequences to score on in data.validation")
        corpus = replace(_mixed(Path(root), mix), validation=apart)
    elif apart or not scores:
        corpus = Corpus(_whole(Path(root)), apart)
    else:
        corpus = Corpus(*split_dataset(root, split))
    seen = {(sequence.name, fingerprint(sequence)) for sequence in corpus.training}
    if twice := [sequence.name for sequence in apart if (sequence.name, fingerprint(sequence)) in seen]:
        raise InputError(f"{twice[0]} is in both data.root and data.validation: leave the second out for a half split")
    return corpus if trains else replace(corpus, training=[])


def with_simulated_detections(sequence: Sequence) -> Sequence:
    """The sequence as one fixed, made-up detector of middling skill sees it."""
    people = sequence.scored_truth()
    if len(np.unique(people.visibility)) == 1:
        frames = people.by_frame(np.unique(people.frames))
        people = BoxTable.concatenate(replace(part, visibility=visible_share(part.boxes)) for part in frames)
    size = sequence.image_size or tuple(people.boxes[:, 2:].max(axis=0, initial=1))
    detector = SimulatedDetector(people, size, sequence.frame_rate, np.random.default_rng(0), SIMULATED_SKILL)
    return replace(sequence, detections=detector.detect())


def fingerprint(sequence: Sequence) -> str:
    """A checksum of a sequence's boxes, frame rate and size."""
    tables = (table for table in (sequence.truth, sequence.detections) if table is not None)
    facts = repr((sequence.frame_rate, sequence.frames, sequence.image_size, sequence.footage is None)).encode()
    return checksum([facts, *(column.tobytes() for table in tables for column in vars(table).values())])


def _whole(folder: Path) -> list[Sequence]:
    """A folder of sequences, or the training part of a data set as downloaded."""
    is_data_set = not sequence_folders(folder) and sequence_folders(folder / "train")
    return open_sequences(folder / "train" if is_data_set else folder, truth=True)


def _mixed(root: Path, mix: Mapping[str, Mapping[str, Any]]) -> Corpus:
    """Within its folder's share, a sequence counts by the square root of its length."""
    check_range(0, **{f"data.mix.{name}.share": entry["share"] for name, entry in mix.items()})
    used = {name: entry for name, entry in mix.items() if entry["share"]}
    if not used:
        raise InputError("every share in data.mix is 0")
    for name, entry in used.items():
        if not (root / entry["folder"]).is_dir():
            raise InputError(f"{root / entry['folder']} does not exist: leave it out with data.mix.{name}.share=0")
    sequences, shares = [], []
    for entry in used.values():
        found = open_sequences(root / entry["folder"], truth=True)
        weights = np.sqrt([len(sequence.frames) for sequence in found])
        sequences += found
        shares += (entry["share"] * weights / weights.sum()).tolist()
    return Corpus(sequences, [], shares)
