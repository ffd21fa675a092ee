"""The detector, model and tracker that a config names."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from itertools import repeat
from pkgutil import resolve_name
from typing import Any

from tqdm import tqdm

from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.pipeline.config import Config
from relgraph.pipeline.settings import build, check_types
from relgraph.tracking.base import OnlineTracker
from relgraph.tracking.interpolation import interpolate_gaps
from relgraph.tracking.run import Detect, Frames, follow_together, join, track_sequence
from relgraph.tracking.settings import check_range
from relgraph.tracking.stream import Counters

BATCH = 32  # sequences that are tracked side by side
NO_ARGUMENTS = ("name", "needs_model", "_target_")

Linker = Callable[..., BoxTable]


class Pipeline:
    """A config's parts. Each is built once, when it is first needed, so a box tracker never loads a detector."""

    def __init__(self, config: Config) -> None:
        check_types(config)
        check_range(0, interpolate=config["interpolate"])
        self.config, self.name = config, config["tracker"]["name"]
        self.kind = _import(config["tracker"]["_target_"])
        self.needs_images = getattr(self.kind, "needs_images", False)
        self.needs_model = config["tracker"].get("needs_model", False)
        self.is_paper = "encoder" in config["model"]
        self.is_online = issubclass(self.kind, OnlineTracker) and not (config["interpolate"] or config["offline"])
        if self.needs_model and self.is_paper and not self.needs_images:
            raise InputError(f"model={config['model']['name']} reads the detector's features: use tracker=reltracktor")

    @cached_property
    def detector(self) -> Any:
        """The detector: a Faster R-CNN, another of torchvision's, or the user's callable."""
        settings = self.config["detector"]
        if "target" in settings:
            return _callable(settings["target"], settings["arguments"])
        return build("relgraph.detection.loading.load_detector", "detector", settings)

    @cached_property
    def model(self) -> Any:
        """The trained model. Of its settings only ``d_th`` can still be changed."""
        weights = self.config["model"]["weights"] or self.config["model"]["name"]
        settings = self.model_settings()
        model = _import(self.model_class).load(str(weights))
        model.d_th = settings.pop("d_th", model.d_th)
        for name, value in settings.items():
            if not hasattr(model, name) or type(value)(getattr(model, name)) != value:
                raise InputError(f"{weights} was not trained with model.{name}={value}, and only d_th can change now")
        return model

    @cached_property
    def linker(self) -> Linker:
        """:func:`~relgraph.tracking.linking.link_tracks` with its settings, which are checked at once."""
        settings = self.config["linker"]
        model = _import("relgraph.nn.link_model.LinkModel").load(str(settings["model"]))
        numbers = {name: value for name, value in settings.items() if name != "model"}
        linker = partial(build, "relgraph.tracking.linking.link_tracks", "linker", numbers, model=model)
        linker(BoxTable.of([], []), 1)
        return linker

    @property
    def model_class(self) -> str:
        """The dotted name of the model's class."""
        return "relgraph.nn.paper.PaperModel" if self.is_paper else "relgraph.nn.relation_model.RelationModel"

    def model_settings(self) -> dict[str, Any]:
        """The model's settings that are not left to the checkpoint or the defaults."""
        given = self.config["model"].items()
        settings = {name: value for name, value in given if value is not None and name not in ("name", "weights")}
        check_range(0, d_th=settings.get("d_th", 0))
        check_range(1, channels=settings.get("channels", 1))
        return settings

    def tracker(self, sequence: Sequence) -> Any:
        """A new tracker for a sequence."""
        parts = {"frame_rate": sequence.frame_rate, "image_size": sequence.image_size}
        parts |= {"detector": self.detector} if self.needs_images else {}
        return self._build(self.config["tracker"]["_target_"], **parts)

    def batches(self, sequences: list[Sequence]) -> list[list[Sequence]]:
        """The sequences in groups that :meth:`track_together` can run, and the others each alone."""
        together = self.config["tracker"]["_target_"] == "relgraph.tracking.relation.RelationTracker"
        boxes, others = [], []
        for each in sequences:
            if together and each.detections is not None and each.footage is None:
                boxes.append(each)
            else:
                others.append([each])
        return [boxes[start : start + BATCH] for start in range(0, len(boxes), BATCH)] + others

    def track_together(
        self, sequences: list[Sequence], collectors: list[Callable[[Frames], BoxTable]] | None = None
    ) -> Iterator[tuple[BoxTable, Counters]]:
        """Run sequences of boxes through one engine, and yield for each what :meth:`track` returns.

        After Ctrl-C, each collector gets the frames that were finished and then the interrupt.
        """
        tracker, interrupted = self._build("relgraph.tracking.relation.multi.MultiStreamTracker"), False
        frames: dict[str, list[tuple[int, None, BoxTable]]] = {each.name: [] for each in sequences}
        steps, total = follow_together(tracker, sequences), sum(len(each.frames) for each in sequences)
        try:
            for name, number, tracks in tqdm(steps, "tracking", total, leave=False, unit="frame", disable=None):
                frames[name].append((number, None, tracks.table(number)))
        except KeyboardInterrupt:
            interrupted = True
        for sequence, collect in zip(sequences, collectors or repeat(join), strict=False):
            own = frames.pop(sequence.name)
            cut_short = interrupted and not (own and own[-1][0] == sequence.frames.stop - 1)
            yield self._finish(collect(_replay(own, cut_short)), sequence), tracker.streams[sequence.name].counters
        if interrupted:
            raise KeyboardInterrupt

    def check(self, sequence: Sequence) -> None:
        """Refuse a sequence that the tracker cannot run on, and a linker that could not finish the work."""
        if self.config["offline"]:
            _ = self.linker
        if sequence.footage is None and self.needs_images:
            raise InputError(f"{sequence.name} has no images, which tracker={self.name} needs: use tracker=relation")

    def track(self, sequence: Sequence, collect: Callable[[Frames], BoxTable] = join) -> tuple[BoxTable, Counters]:
        """Run a new tracker over a sequence, and return its tracks and what it counted.

        Args:
            sequence: If it has no detections, the detector finds them.
            collect: Joins the frames as they come: with their tracks, or for an offline tracker their detections.
        """
        self.check(sequence)
        tracker = self.tracker(sequence)
        detector = self.detector if sequence.detections is None and not self.needs_images else None
        if not (self.config["offline"] and isinstance(tracker, OnlineTracker) and sequence.footage is not None):
            tracks, looks = track_sequence(tracker, sequence, detector, collect), {}
        else:
            glimpses = _import("relgraph.tracking.linking.glimpses.Glimpses")(sequence.frame_rate)
            tracks = track_sequence(tracker, sequence, detector, lambda frames: collect(glimpses.watch(frames)), True)
            looks = glimpses.arguments()
        return self._finish(tracks, sequence, **looks), tracker.counters

    def _build(self, target: str, **parts: Any) -> Any:
        settings = {name: value for name, value in self.config["tracker"].items() if name not in NO_ARGUMENTS}
        parts |= {"model": self.model, "device": self.config["device"]} if self.needs_model else {}
        return build(target, "tracker", settings, **parts)

    def _finish(self, tracks: BoxTable, sequence: Sequence, **looks: Any) -> BoxTable:
        if self.config["offline"]:
            tracks = self.linker(tracks, sequence.frame_rate, **looks)
        longest = self.config["interpolate"]
        return interpolate_gaps(tracks, sequence.frame_rate, longest) if longest else tracks


def _replay(frames: Frames, interrupted: bool) -> Frames:
    yield from frames
    if interrupted:
        raise KeyboardInterrupt


def _callable(target: str | None, arguments: Mapping[str, Any]) -> Detect:
    if not target:
        raise InputError("detector=callable needs detector.target=module.name")
    found = _import(target)
    if not callable(found):
        raise InputError(f"detector.target={target} is not a function or a class")
    return found(**arguments) if isinstance(found, type) else partial(found, **arguments)


def _import(name: str) -> Any:
    """An object by its dotted name. The current folder is searched last, so it hides no installed module."""
    if not str(name).startswith("relgraph.") and os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return resolve_name(str(name))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import {name}: {error}") from error
