"""Relation models of earlier releases as today's. They gain zero columns for the features that they never saw."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from relgraph.errors import InputError
from relgraph.nn.features import CAMERA, EDGE, NODE, PAIR

FEATURES = {"node": NODE, "edge": EDGE, "pair": PAIR, "camera": CAMERA}
FORMAT_1 = {
    kind: dict(islice(FEATURES[kind].items(), count))
    for kind, count in (("node", 19), ("edge", 7), ("pair", 6), ("camera", 0))
}
READERS = {  # the matrices that read features: of which kind, and how many other columns follow those
    "encoder.lin_input.weight": ("node", 0),
    "trunk.weight": ("node", 0),
    "encoder.conv.lin_edge.weight": ("edge", 0),
    "pair_features.weight": ("pair", 4),
    "camera.0.weight": ("camera", 0),
}


def migrate(tensors: Mapping[str, Tensor], features: Mapping[str, Any] = FORMAT_1) -> dict[str, Tensor]:
    """Tensors shaped like a model's weights, which were made for these features, as today's model takes them."""
    tensors = {name.replace("pair_cues", "pair_features"): tensor for name, tensor in tensors.items()}
    for kind, declared in FEATURES.items():
        if unknown := [name for name, width in features[kind].items() if declared.get(name) != width]:
            raise InputError(f"the model was trained with the {kind} feature {unknown[0]}, which this release lacks")
    for name, (kind, after) in READERS.items():
        if name in tensors:
            matrix, widths = tensors[name], list(features[kind].values())
            first, *known, last = matrix.split([matrix.size(1) - sum(widths) - after, *widths, after], dim=1)
            columns = dict(zip(features[kind], known, strict=True))
            filled = (columns.get(key, matrix.new_zeros(len(matrix), width)) for key, width in FEATURES[kind].items())
            tensors[name] = torch.cat([first, *filled, last], dim=1)
    return tensors
