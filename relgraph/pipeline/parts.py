"""The detector, model and tracker that a config names."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from pkgutil import resolve_name
from typing import Any

from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.pipeline.config import Config
from relgraph.pipeline.settings import build, check_types
from relgraph.tracking.base import OnlineTracker
from relgraph.tracking.interpolation import interpolate_gaps
from relgraph.tracking.run import Detect, follow, read_frames
from relgraph.tracking.settings import check_range

Frames = Iterable[tuple[int, Any, Any]]  # each frame's number, its image or None, and its boxes


def join(frames: Frames) -> BoxTable:
    """The boxes of all frames."""
    return BoxTable.concatenate(table for _, _, table in frames)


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
        self.is_online = issubclass(self.kind, OnlineTracker) and not config["interpolate"]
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
        settings = {
            name: value for name, value in self.config["tracker"].items() if name not in ("name", "needs_model")
        }
        parts = {"frame_rate": sequence.frame_rate, "image_size": sequence.image_size}
        parts |= {"model": self.model} if self.needs_model else {}
        parts |= {"detector": self.detector} if self.needs_images else {}
        return build(settings.pop("_target_"), "tracker", settings, **parts)

    def check(self, sequence: Sequence) -> None:
        """Refuse a sequence that the tracker cannot run on."""
        if sequence.footage is None and self.needs_images:
            raise InputError(f"{sequence.name} has no images, which tracker={self.name} needs: use tracker=relation")

    def track(
        self, sequence: Sequence, collect: Callable[[Frames], BoxTable] = join, images: bool = False
    ) -> tuple[BoxTable, Any]:
        """Run a new tracker over a sequence, and return its tracks and the tracker.

        Args:
            sequence: If it has no detections, the detector finds them.
            collect: Joins the frames as they come: with their tracks, or for an offline tracker their detections.
            images: Whether ``collect`` wants the images, even if nothing else does.
        """
        self.check(sequence)
        tracker, longest_gap = self.tracker(sequence), self.config["interpolate"]
        detector = self.detector if sequence.detections is None and not self.needs_images else None
        if isinstance(tracker, OnlineTracker):
            frames = follow(tracker, sequence, detector, images)
            tracks = collect((number, image, found.table(number)) for number, image, found in frames)
        else:
            tracks = tracker.track(collect(read_frames(sequence, detector)))
        return interpolate_gaps(tracks, sequence.frame_rate, longest_gap) if longest_gap else tracks, tracker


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
