"""Building the detector, model and tracker that a config names."""

import inspect
import math
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, get_args

from relgraph.data.boxfile import read_boxes
from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.evaluation.results import result_files
from relgraph.pipeline.config import SOURCES, Config
from relgraph.tracking.base import OnlineTracker
from relgraph.tracking.interpolation import interpolate_gaps
from relgraph.tracking.run import Detect
from relgraph.tracking.settings import check_range

SUPPLIED = ("frame_rate", "image_size", "model", "detector")  # by the source and the other groups
KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


class Toolkit:
    """A config's parts. Each is built once, when it is first needed, so a box tracker never loads a detector."""

    def __init__(self, config: Config) -> None:
        check_range(0, interpolate=config["interpolate"])
        self.config, self.name = config, config["tracker"]["name"]
        self.kind = _import(config["tracker"]["_target_"])
        self.settings = checked(self.kind, config["tracker"], "tracker", "name", "_target_")
        self.needs_images = getattr(self.kind, "needs_images", False)
        self.has_model = "model" in parameters(self.kind)
        self.is_paper = "encoder" in config["model"]
        self.is_online = issubclass(self.kind, OnlineTracker) and not config["interpolate"]
        if self.has_model and self.is_paper and not self.needs_images:
            raise InputError(f"model={config['model']['name']} reads the detector's features: use tracker=reltracktor")

    @cached_property
    def detector(self) -> Any:
        """The detector: a Faster R-CNN, another of torchvision's, or the user's callable."""
        settings = self.config["detector"]
        if "target" in settings:
            return _callable(settings["target"], settings["arguments"])
        from relgraph.detection.loading import load_detector

        return load_detector(**checked(load_detector, settings, "detector"))

    @cached_property
    def model(self) -> Any:
        """The trained model. Of its settings only ``d_th`` can still be changed."""
        weights = self.config["model"]["weights"] or self.config["model"]["name"]
        settings = self.model_settings()
        model = self.model_kind().load(str(weights))
        model.d_th = settings.pop("d_th", model.d_th)
        for name, value in settings.items():
            if type(value)(getattr(model, name)) != value:
                raise InputError(f"{weights} was not trained with model.{name}={value}, and only d_th can change now")
        return model

    def model_kind(self) -> Any:
        """The model's class."""
        return _import("relgraph.nn." + ("paper.PaperModel" if self.is_paper else "relation_model.RelationModel"))

    def model_settings(self) -> dict[str, Any]:
        """The model's settings that are not left to the checkpoint or the defaults."""
        given = {name: value for name, value in self.config["model"].items() if value is not None}
        settings = checked(self.model_kind(), given, "model", "name", "weights")
        check_range(0, d_th=settings.get("d_th", 0))
        check_range(1, channels=settings.get("channels", 1))
        return settings

    def tracker(self, sequence: Sequence) -> Any:
        """A new tracker for a sequence."""
        parts = {"model": self.model} if self.has_model else {}
        parts |= {"detector": self.detector} if self.needs_images else {}
        return self.kind(frame_rate=sequence.frame_rate, image_size=sequence.image_size, **parts, **self.settings)

    def feed(self, sequence: Sequence) -> Detect | None:
        """The detector, if it has to find boxes for a tracker that cannot find its own."""
        return self.detector if sequence.detections is None and not self.needs_images else None

    def finish(self, tracks: BoxTable, sequence: Sequence) -> BoxTable:
        """Tracks with their gaps filled, if that was asked for."""
        longest = self.config["interpolate"]
        return interpolate_gaps(tracks, sequence.frame_rate, longest) if longest else tracks

    def saved_detections(self, sequences: list[Sequence]) -> dict[str, Path]:
        """The file of each sequence, if ``detections`` is a path."""
        source = str(self.config["detections"])
        if source in SOURCES:
            return {}
        if not os.path.exists(source):
            raise InputError(f"detections={source} is neither {', '.join(SOURCES)} nor a file or folder")
        return result_files(Path(source), [sequence.name for sequence in sequences], detections=True)

    def prepare(self, sequences: list[Sequence]) -> list[Sequence]:
        """The sequences with the detections that were asked for, or with none where the detector is to find them."""
        source, saved, prepared = self.config["detections"], self.saved_detections(sequences), []
        for sequence in sequences:
            name = sequence.name
            if saved or source == "private":
                sequence = _with_saved(sequence, saved[name]) if saved else replace(sequence, detections=None)
            if source == "public" and sequence.detections is None:
                raise InputError(f"{name} has no det/det.txt, so no public detections: use detections=private")
            if sequence.footage is None and sequence.detections is None:
                raise InputError(f"{name} has no images to find people in, and no detections to use instead")
            if sequence.footage is None and self.needs_images:
                raise InputError(f"{name} has no images, which tracker={self.name} needs: use tracker=relation")
            prepared.append(sequence)
        return prepared


def parameters(target: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The named parameters of a function or class, with those that a tracker passes on as ``**settings``."""
    found = dict(inspect.signature(target).parameters)
    if found.pop("settings", None) and isinstance(target, type):
        from relgraph.tracking.tracktor import Tracktor, TracktorSettings

        return parameters(TracktorSettings if target is Tracktor else target.__mro__[1]) | found
    return found


def checked(target: Callable[..., Any], settings: Mapping[str, Any], group: str, *skipped: str) -> dict[str, Any]:
    """Settings as keywords for ``target``, if it knows their names and they have the types that it declares."""
    known, keywords = parameters(target), {name: value for name, value in settings.items() if name not in skipped}
    for name, value in keywords.items():
        if name not in known or name in SUPPLIED:
            raise InputError(f"{group}.{name} does not apply to {target.__name__}")
        kinds = get_args(known[name].annotation) or (known[name].annotation,)
        fits = type(value) in kinds or (type(value) is int and float in kinds)
        wanted = " or ".join(KINDS[kind] for kind in kinds if kind in KINDS)
        if wanted and (not fits or (isinstance(value, float) and not math.isfinite(value))):
            raise InputError(f"{group}.{name} must be {wanted}, not {value!r}")
    return keywords


def _with_saved(sequence: Sequence, path: Path) -> Sequence:
    table, frames = read_boxes(path), sequence.frames
    if len(table) and (table.frames.min() < frames.start or table.frames.max() >= frames.stop):
        raise InputError(
            f"{path} runs from frame {table.frames.min()} to {table.frames.max()}, "
            f"but {sequence.name} from {frames.start} to {frames.stop - 1}"
        )
    return replace(sequence, frames=frames, detections=table)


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
