"""Relation models of earlier releases as today's. They gain zero columns for the features that they never saw."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from relgraph.errors import InputError
from relgraph.nn.features import CAMERA, EDGE, NODE, PAIR, Features

FEATURES = {"node": NODE, "edge": EDGE, "pair": PAIR, "camera": CAMERA}
READERS = {  # the matrices that read features: of which kind, and how many other columns follow those
    "trunk.weight": ("node", 0),  # which reads the embeddings before them, so the next has the last word on their width
    "encoder.lin_input.weight": ("node", 0),
    "encoder.conv.lin_edge.weight": ("edge", 0),
    "match_conv.lin_edge.weight": ("edge", 0),
    "pair_features.weight": ("pair", 4),
    "camera.0.weight": ("camera", 0),
}


def migrate(tensors: Mapping[str, Tensor], features: Mapping[str, Any] | None = None) -> dict[str, Tensor]:
    """Tensors shaped like a model's weights, which were made for these features, as today's model takes them."""
    tensors, features = _renamed(tensors), features or first_features(tensors)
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


def first_features(tensors: Mapping[str, Tensor]) -> dict[str, Features]:
    """The features of weights that do not name them: today's first, as many as they have columns for."""
    tensors = _renamed(tensors)
    columns = {kind: tensors[name].size(1) - after for name, (kind, after) in READERS.items() if name in tensors}
    return {
        kind: {
            name: width
            for (name, width), end in zip(declared.items(), accumulate(declared.values()), strict=True)
            if end <= columns.get(kind, 0)
        }
        for kind, declared in FEATURES.items()
    }


def _renamed(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.replace("pair_cues", "pair_features"): tensor for name, tensor in tensors.items()}
