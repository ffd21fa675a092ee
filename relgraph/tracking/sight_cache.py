"""Frame features kept on disk, so that any number of runs compute a frozen detector's once."""

import errno
import hashlib
import logging
import shutil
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
from relgraph.tracking.frame_features import FrameFeatures, extract
from relgraph.tracking.picture import sketches

log = logging.getLogger(__name__)

VERSION = 1  # of what a frame's file holds and how it is computed
FILES = "[0-9]*.safetensors"


@dataclass(frozen=True)
class CachedFeatures:
    """Footage whose frames are their features, read from a file each."""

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
    """The sequence with frame features for its footage, computed now unless the folder ``cache`` has them.

    They are filed by the detector's weights and settings and by the footage's files, so a change to either is seen.
    Parallel jobs may share the folder: one computes a sequence while the others wait. A stopped job's frames are kept.
    A sequence that would take more than half of the free space is not written, and comes back as it is.
    """
    footage = sequence.footage
    if footage is None:
        raise InputError(f"{sequence.name} has no images to take the detector's features from")
    if isinstance(footage, CachedFeatures):
        return sequence
    transform = detector.model.transform
    setup = _digest(VERSION, str(detector.dtype), transform.min_size, transform.max_size)
    folder = Path(cache) / f"{detector.fingerprint}-{setup}" / f"{sequence.name}-{_digest(_identity(footage))}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not (folder / "complete").exists():
                _fill(folder, sequence, footage, detector)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        log.warning("%s: going on without the feature cache in %s: %s", sequence.name, cache, error.strerror)
        return sequence
    stored = CachedFeatures(tuple(sorted(folder.glob(FILES))), detector.device)
    return replace(sequence, footage=stored)  # type: ignore[arg-type]


def _fill(folder: Path, sequence: Sequence, footage: Footage, detector: Detector) -> None:
    last_frame, done = sketches(), len(list(folder.glob(FILES)))
    try:
        for index, image in enumerate(tqdm(footage, sequence.name, len(sequence.frames), leave=False, disable=None)):
            if index < done - 1:  # the last finished frame is seen again, for the next one's warp
                continue
            frame = extract(image, detector, last_frame)
            if index == done:
                _require_room(folder, frame, len(sequence.frames) - done)
            if index >= done:
                _save(folder / f"{index:08}.safetensors", frame, detector)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):  # give the space back
            for path in sorted(folder.glob(FILES), reverse=True):
                path.unlink()
        raise
    (folder / "complete").touch()


def _require_room(folder: Path, frame: FrameFeatures, count: int) -> None:
    needed = count * (frame.thumbnail.nbytes + sum(level.nbytes for level in frame.features.maps.values()))
    if needed > (free := shutil.disk_usage(folder).free) / 2:
        raise OSError(errno.ENOSPC, f"it needs {needed / 1e9:.3g} GB, over half of the {free / 1e9:.3g} GB free")


def _save(path: Path, frame: FrameFeatures, detector: Detector) -> None:
    features = frame.features
    arrays = {"proposals": detector.propose(features), "warp": frame.warp, "thumbnail": frame.thumbnail}
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    tensors |= {f"level.{name}": level.permute(0, 2, 3, 1) for name, level in features.maps.items()}
    sizes = [features.image_size, features.resized, features.padded]
    save_checkpoint(path, "sight", tensors, {"levels": list(features.maps), "sizes": sizes, "detector": frame.detector})


def _identity(footage: Footage) -> object:
    """What changes when the footage does: its files' names, sizes and times, or else its pixels."""
    if isinstance(footage, ImageFiles | VideoFile):
        paths = footage.paths if isinstance(footage, ImageFiles) else (footage.path,)
        return [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    return [hashlib.sha256(image.tobytes()).hexdigest() for image in footage]


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]
