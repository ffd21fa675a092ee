"""``relgraph track``: follow people through a video or a file of detections."""

import argparse
import logging
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from relgraph.data.boxfile import write_tracks
from relgraph.data.sequence import Sequence, open_sequences
from relgraph.data.table import BoxTable
from relgraph.pipeline.config import TRACKING_KEYS, key_of, load_config, refuse_others
from relgraph.pipeline.outputs import Work, protect_inputs, protect_other_kind, working_on
from relgraph.pipeline.parts import Toolkit
from relgraph.tracking.base import OnlineTracker
from relgraph.tracking.run import follow, read_frames

log = logging.getLogger(__name__)


def main(args: argparse.Namespace) -> None:
    """Write ``<name>.txt``, and if asked ``<name>.mp4``, for each sequence of the source."""
    sequences = open_sequences(args.source, args.fps)
    kit = _choose(args.overrides, all(sequence.footage is not None for sequence in sequences))
    suffixes = (".txt", ".mp4") if args.render else (".txt",)
    outputs = [args.out / f"{sequence.name}{suffix}" for sequence in sequences for suffix in suffixes]
    protect_inputs(outputs, args.source, kit.saved_detections(sequences).values())
    protect_other_kind((output for output in outputs if output.suffix == ".txt"), detections=False)
    sequences = kit.prepare(sequences)
    _announce(kit, sequences, {key_of(override).partition(".")[0] for override in args.overrides})
    for sequence in sequences:
        track(kit, sequence, args.out, args.render)


def track(kit: Toolkit, sequence: Sequence, out: Path, render: bool, caption: str = "") -> BoxTable:
    """Track a sequence into a folder, and print its summary. An online tracker is drawn in the same pass."""
    tracker, feed = kit.tracker(sequence), kit.feed(sequence)
    images = render and sequence.footage is not None
    with working_on(sequence, out) as work:
        if isinstance(tracker, OnlineTracker):
            frames = follow(tracker, sequence, feed, images and kit.is_online)
            with _film(work, caption) if render and kit.is_online else nullcontext() as draw:
                tracks = work.collect(((number, image, found.table(number)) for number, image, found in frames), draw)
            given, dropped = tracker.counters.accepted + tracker.counters.dropped, tracker.counters.dropped
        else:
            detections = work.collect(read_frames(sequence, feed))
            tracks, given, dropped = tracker.track(detections), len(detections), tracker.dropped
        tracks = kit.finish(tracks, sequence)
        write_tracks(work.folder / f"{sequence.name}.txt", tracks)
        if render and not kit.is_online and not work.interrupted:
            with _film(work, "offline") as draw:
                work.collect(read_frames(replace(sequence, detections=tracks), images=images), draw)

    identities, predicted = len(np.unique(tracks.ids)), int((tracks.visibility == 0).sum())
    print(
        f"{out / sequence.name}.txt{' and .mp4' if render else ''}: {work.frames:,} frames, {identities:,} identities, "
        f"{len(tracks):,} boxes of which {predicted:,} predicted{'' if kit.is_online else ' (offline)'}"
        + (f"; {dropped:,} of {given:,} detections dropped for a NaN or having no area" if dropped else "")
    )
    if not len(tracks):
        log.warning("%s has no tracks: %s", sequence.name, _why_empty(kit, sequence, given, dropped))
    return tracks


def _choose(overrides: list[str], has_frames: bool) -> Toolkit:
    """The tracker that was asked for. Otherwise RelTracktor, given frames and a detector that can regress boxes."""
    if has_frames and "tracker" not in map(key_of, overrides):
        from relgraph.detection.faster_rcnn import Detector

        kit = Toolkit(load_config(["tracker=reltracktor", *overrides]))
        if not kit.is_paper and not isinstance(detector := kit.detector, Detector):
            kit = Toolkit(load_config(overrides))
            kit.detector = detector
    else:
        kit = Toolkit(load_config(overrides))
    refuse_others(overrides, "track", TRACKING_KEYS)
    return kit


def _announce(kit: Toolkit, sequences: list[Sequence], overridden: set[str]) -> None:
    """Say what is about to run, and which overrides will do nothing."""
    model, detector = kit.config["model"], kit.config["detector"]
    private = any(sequence.detections is None for sequence in sequences)
    parts = {
        "model": kit.has_model and (model["weights"] or model["name"]),
        "detector": (private or kit.needs_images) and (detector.get("weights") or detector.get("target")),
    }
    used = "".join(f", {part} {name}" for part, name in parts.items() if name)
    log.info("tracker %s%s, on %s detections", kit.name, used, "its own" if private else "the given")
    for part, remedy in (("model", ""), ("detector", " on given detections: add detections=private")):
        if part in overridden and not parts[part]:
            log.warning("tracker=%s uses no %s%s", kit.name, part, remedy)


def _film(work: Work, caption: str) -> Any:
    from relgraph.viz.film import filming

    return filming(work.folder / f"{work.sequence.name}.mp4", work.sequence, caption, lambda: work.interrupted)


def _why_empty(kit: Toolkit, sequence: Sequence, given: int, dropped: int) -> str:
    if not given:
        return "it has no detections" if sequence.detections is not None else "the detector was sure of nobody"
    if dropped == given:
        return "no detection has finite numbers and an area"
    return f"its {given - dropped:,} detections were too weak or too brief for the thresholds of tracker={kit.name}"
