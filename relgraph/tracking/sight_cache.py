"""Sights kept on disk, so that any number of runs compute a frozen detector's features once."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from filelock import FileLock
from tqdm import tqdm

from relgraph.checkpoint import load_checkpoint, save_checkpoint
from relgraph.data.images import ImageFiles
from relgraph.data.sequence import Footage, Sequence
from relgraph.data.video import VideoFile
from relgraph.detection.faster_rcnn import Detector, Features
from relgraph.errors import InputError
from relgraph.tracking.frame_features import FeatureExtractor, FrameFeatures

VERSION = 1  # of what a sight holds and how it is computed


@dataclass(frozen=True)
class CachedSights:
    """Footage whose frames are sights, read from a file each."""

    paths: tuple[Path, ...]
    device: torch.device

    def __len__(self) -> int:
        return len(self.paths)

    def __iter__(self) -> Iterator[FrameFeatures]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> FrameFeatures:
        tensors, settings = load_checkpoint(self.paths[index], "sight")
        maps = {name: tensors[f"level.{name}"].to(self.device).permute(0, 3, 1, 2) for name in settings["levels"]}
        image_size, resized, padded = map(tuple, settings["sizes"])
        features = Features(maps, image_size, resized, padded, tensors["proposals"].numpy())
        return FrameFeatures(features, tensors["warp"].numpy(), tensors["thumbnail"].numpy(), settings["detector"])


def cached(sequence: Sequence, detector: Detector, cache: str | Path) -> Sequence:
    """The sequence with sights for its footage, computed now unless the folder ``cache`` has them.

    Sights are filed by the detector's weights and settings and by the footage's files, so a change to either is seen.
    Parallel jobs may share the folder: one computes a sequence while the others wait. A stopped job's frames are kept.
    """
    footage = sequence.footage
    if footage is None:
        raise InputError(f"{sequence.name} has no images to take the detector's features from")
    if isinstance(footage, CachedSights):
        return sequence
    transform = detector.model.transform
    setup = _digest(VERSION, str(detector.dtype), transform.min_size, transform.max_size)
    folder = Path(cache) / f"{detector.fingerprint}-{setup}" / f"{sequence.name}-{_digest(_identity(footage))}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "complete").exists():
            _fill(folder, sequence, footage, detector)
            (folder / "complete").touch()
    sights = CachedSights(tuple(sorted(folder.glob("[0-9]*.safetensors"))), detector.device)
    return replace(sequence, footage=sights)  # type: ignore[arg-type]


def _fill(folder: Path, sequence: Sequence, footage: Footage, detector: Detector) -> None:
    extractor, done = FeatureExtractor(), len(list(folder.glob("[0-9]*.safetensors")))
    for index, image in enumerate(tqdm(footage, sequence.name, len(sequence.frames), leave=False, disable=None)):
        if index < done - 1:  # the last finished frame is seen again, for the next one's warp
            continue
        sight = extractor.extract(image, detector)
        if index >= done:
            _save(folder / f"{index:08}.safetensors", sight, detector)


def _save(path: Path, sight: FrameFeatures, detector: Detector) -> None:
    features = sight.features
    arrays = {"proposals": detector.propose(features), "warp": sight.warp, "thumbnail": sight.thumbnail}
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    tensors |= {f"level.{name}": level.permute(0, 2, 3, 1) for name, level in features.maps.items()}
    sizes = [features.image_size, features.resized, features.padded]
    save_checkpoint(path, "sight", tensors, {"levels": list(features.maps), "sizes": sizes, "detector": sight.detector})


def _identity(footage: Footage) -> object:
    """What changes when the footage does: its files' names, sizes and times, or else its pixels."""
    if isinstance(footage, ImageFiles | VideoFile):
        paths = footage.paths if isinstance(footage, ImageFiles) else (footage.path,)
        return [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    return [hashlib.sha256(image.tobytes()).hexdigest() for image in footage]


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]
