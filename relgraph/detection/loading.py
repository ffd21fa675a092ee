"""Detectors by name, or from a checkpoint."""

import pickle
from collections.abc import Callable, Mapping
from functools import partial
from http.client import HTTPException
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torchvision.models import get_model
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops import FrozenBatchNorm2d

from relgraph.checkpoint import require_finite, shipped
from relgraph.detection.classes import COCO_CLASSES, class_number
from relgraph.detection.compact import compact_faster_rcnn
from relgraph.detection.faster_rcnn import Detector
from relgraph.detection.plain import FrameDetector, PlainDetector
from relgraph.errors import InputError

MAX_DETECTIONS = 1000  # for plain detectors, which torchvision stops at 100 to 300
COCO_MODELS = {
    "coco_mobilenet": "fasterrcnn_mobilenet_v3_large_fpn",
    "coco_resnet50": "fasterrcnn_resnet50_fpn",
    "coco_resnet50_v2": "fasterrcnn_resnet50_fpn_v2",
    "coco_retinanet": "retinanet_resnet50_fpn",
    "coco_ssd": "ssd300_vgg16",
}


def _on_resnet(name: str, num_classes: int) -> FasterRCNN:
    return FasterRCNN(resnet_fpn_backbone(backbone_name=name, weights=None), num_classes)


def _untrained(name: str, num_classes: int) -> FasterRCNN:
    return get_model(name, weights=None, weights_backbone=None, num_classes=num_classes)


# Each with a key that gives it away, among those not yet ruled out. The two MobileNets have the same keys.
ARCHITECTURES: dict[str, tuple[str, Callable[[int], FasterRCNN]]] = {
    "compact": ("backbone.body.conv1.bias", lambda _: compact_faster_rcnn()),
    "mobilenet": ("backbone.body.0.0.weight", partial(_untrained, "fasterrcnn_mobilenet_v3_large_fpn")),
    "mobilenet_320": ("backbone.body.0.0.weight", partial(_untrained, "fasterrcnn_mobilenet_v3_large_320_fpn")),
    "resnet50_v2": ("roi_heads.box_head.5.weight", partial(_untrained, "fasterrcnn_resnet50_fpn_v2")),
    "resnet101": ("backbone.body.layer3.22.conv3.weight", partial(_on_resnet, "resnet101")),
    "resnet50": ("backbone.body.layer1.0.conv3.weight", partial(_on_resnet, "resnet50")),
    "resnet34": ("backbone.body.layer1.2.conv2.weight", partial(_on_resnet, "resnet34")),
    "resnet18": ("backbone.body.layer1.1.conv2.weight", partial(_on_resnet, "resnet18")),
}


def load_detector(
    weights: str | Path = "compact",
    label: int | str | None = 1,
    architecture: str | None = None,
    size: int | None = None,
    float32: bool = False,
    device: str | torch.device | None = None,
) -> Detector | PlainDetector:
    """Load a detector: a :class:`Detector` for one class of a Faster R-CNN, and else a :class:`PlainDetector`.

    Args:
        weights: ``compact``, one of ``COCO_MODELS``, or the path of a Faster R-CNN checkpoint.
        label: The class to find: its number, its name if the classes are COCO's, or ``None`` for all classes.
        architecture: One of ``ARCHITECTURES``, for a checkpoint. By default it is recognised.
        size: The length in pixels to which an image's shorter side is scaled. By default the model's own.
        float32: Never compute in bfloat16, even where the hardware has it.
        device: Where to compute. By default a GPU, if there is one.
    """
    if weights in COCO_MODELS:
        model, classes = _download(str(weights)), len(COCO_CLASSES)
    else:
        model = _read(shipped("compact") if weights == "compact" else Path(weights), architecture)
        classes = model.roi_heads.box_predictor.cls_score.out_features
    if size is not None:
        _set_size(model.transform, size)
    number = None if label is None else class_number(label, classes)
    if isinstance(model, FasterRCNN) and number is not None:
        return Detector(model, number, float32, device)
    (model.roi_heads if isinstance(model, FasterRCNN) else model).detections_per_img = MAX_DETECTIONS
    return PlainDetector(model, number, device)


def require_faster_rcnn(detector: FrameDetector | None = None) -> Detector:
    """The given detector, if it can regress boxes; the compact one, if none is given."""
    detector = load_detector() if detector is None else detector
    if not isinstance(detector, Detector):
        raise InputError(
            "tracking by regression needs a Faster R-CNN and one class, such as detector=compact; "
            "with any other detector choose a box tracker, such as tracker=relation"
        )
    return detector


def _download(name: str) -> Any:
    try:
        return get_model(COCO_MODELS[name], weights="COCO_V1")
    except (OSError, HTTPException, RuntimeError) as error:  # the last is a download that fails its checksum
        reason = str(error).partition("\n")[0]
        raise InputError(f"could not download {name} ({reason}); detector=compact needs no download") from error


def _read(path: Path, architecture: str | None) -> FasterRCNN:
    if architecture is not None and architecture not in ARCHITECTURES:
        raise InputError(f"no architecture is called {architecture}; choose from {', '.join(ARCHITECTURES)}")
    state = _state_dict(path)
    advice = f"\nThese load from a path: {', '.join(ARCHITECTURES)}. Build any other and pass it to Detector(model)."
    architecture = architecture or next((name for name, (key, _) in ARCHITECTURES.items() if key in state), None)
    scores = state.get("roi_heads.box_predictor.cls_score.weight")
    if architecture is None or scores is None:
        raise InputError(f"{path} is not a torchvision Faster R-CNN of a known architecture.{advice}")
    require_finite(path, state)
    with torch.random.fork_rng([]):  # the first weights are thrown away, and should not use up the caller's seed
        model = ARCHITECTURES[architecture][1](len(scores))
    try:
        model.load_state_dict(state)
    except RuntimeError as error:
        raise InputError(f"{path} does not fit the architecture {architecture}.{advice}") from error
    if "rpn.head.conv.weight" in state:  # an old key, which torchvision renames; such models were trained with no eps
        for module in model.modules():
            if isinstance(module, FrozenBatchNorm2d):
                module.eps = 0.0
    return model


def _state_dict(path: Path) -> dict[str, Tensor]:
    """A checkpoint's tensors, out of whatever a training script wrapped them in. No code from the file is run."""
    if not path.is_file():
        raise InputError(f"{path} is neither a file nor a detector's name: compact, {', '.join(COCO_MODELS)}")
    try:
        state = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
    except (pickle.UnpicklingError, SafetensorError, RuntimeError, OSError, EOFError, LookupError, ValueError) as error:
        raise InputError(
            f"{path} is damaged, or holds more than tensors and could run code: save model.state_dict() alone"
        ) from error
    for wrapper in ("model", "state_dict", "model_state_dict"):
        if isinstance(state, Mapping) and wrapper in state:
            state = state[wrapper]
    if not isinstance(state, Mapping):
        return {}
    tensors = {str(name): value for name, value in state.items() if isinstance(value, Tensor)}
    prefix = next((name.partition("roi_heads.")[0] for name in tensors if "roi_heads." in name), "")
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}


def _set_size(transform: Any, size: int) -> None:
    if transform.fixed_size is not None:
        raise InputError("this detector works at one fixed size: leave size out")
    if not 32 <= size <= 4320:
        raise InputError(f"size is the shorter side in pixels, from 32 to 4320; got {size}")
    transform.min_size, transform.max_size = (size,), round(transform.max_size * size / transform.min_size[-1])
