"""A detector's classes, by number or by name."""

from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights

from relgraph.errors import InputError

COCO_CLASSES: list[str] = FasterRCNN_ResNet50_FPN_Weights.COCO_V1.meta["categories"]


def class_number(label: int | str, classes: int) -> int:
    """Check a class of a detector with so many outputs, the background among them. 91 outputs have COCO's names."""
    if isinstance(label, str):
        names = COCO_CLASSES[:classes] if classes in (2, len(COCO_CLASSES)) else []
        known = [name for name in names[1:] if name != "N/A"]
        if label not in known:
            raise InputError(f"this detector has no class {label!r}; it takes: {', '.join(['a number', *known])}")
        return names.index(label)
    if not 0 < label < classes:
        raise InputError(f"label {label} is not among this detector's classes, which run from 1 to {classes - 1}")
    return label
