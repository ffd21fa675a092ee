"""People painted as plain rectangles, and a Faster R-CNN that needs no training to find them."""

import numpy as np
import torch
from scipy.ndimage import find_objects, gaussian_filter
from torch import nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor

from relgraph.boxes import area, iou
from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.detection.faster_rcnn import Detector, Regression

SIZE = (256, 128)
COLOURS = {1: (255, 0, 0), 2: (0, 255, 0), 4: (0, 0, 255), 3: (255, 255, 0)}  # by identity: a bit for each channel
STREET = (110 + 500 * gaussian_filter(np.random.default_rng(0).normal(size=(128, 700)), 4)).clip(20, 200)


def person(left, top=40):
    return np.array([left, top, left + 20, top + 50], float)


def paint(people, pan=0):
    """An image of boxes by identity. Later ones stand in front. ``pan`` moves the street to the left."""
    image = STREET[:, pan : pan + SIZE[0], None].repeat(3, axis=2).astype(np.uint8)
    for identity, box in people.items():
        left, top, right, bottom = box.round().clip(0).astype(int)
        image[top:bottom, left:right] = COLOURS[identity]
    return image


def painted_sequence(frames, frame_rate=10):
    truth = BoxTable.concatenate(
        BoxTable.of(number, list(people.values()), list(people)) for number, people in enumerate(frames, 1)
    )
    return Sequence("painted", frame_rate, range(1, len(frames) + 1), SIZE, list(map(paint, frames)), truth=truth)


class PaintDetector(Detector):
    """Its features are the pixels. A box is regressed to the person it overlaps most, and then by ``bias``."""

    def __init__(self, bias=0.0):
        backbone, predictor = nn.Identity(), FastRCNNPredictor(4, 2)
        backbone.out_channels = 3
        model = FasterRCNN(
            backbone, None, *SIZE[::-1], [0] * 3, [1] * 3, box_head=nn.Identity(), box_predictor=predictor
        )
        for parameter in model.parameters():
            parameter.detach().zero_()
        predictor.bbox_pred.weight.data[4:], predictor.bbox_pred.bias.data[4] = torch.eye(4), bias
        super().__init__(model, float32=True, device="cpu")
        self.passes = {"features": 0, "regress": 0}

    def features(self, image):
        self.passes["features"] += 1
        return super().features(image)

    def propose(self, features):
        identities = np.tensordot([1, 2, 4], features.maps["0"][0].numpy() > 0.9, 1)
        return np.reshape(
            [[x.start, y.start, x.stop, y.stop] for y, x in filter(None, find_objects(identities))], (-1, 4)
        )

    def regress(self, features, boxes):
        self.passes["regress"] += 1
        people, heads = np.vstack([[-9, -9, -8, -8], self.propose(features)]), self.model.roi_heads
        overlaps = iou(boxes[:, None], people)
        found = (overlaps.max(axis=1) > 0.2) & (area(people)[overlaps.argmax(axis=1)] > 700)  # and mostly in view
        targets = np.where(found[:, None], people[overlaps.argmax(axis=1)], boxes)
        hidden = heads.box_coder.encode_single(torch.tensor(targets), torch.tensor(boxes).double()).float()
        refined = self.decode(heads.box_predictor.bbox_pred(hidden)[:, 4:], boxes.astype(float))
        return Regression(refined, np.where(found, 0.99, 0.01), hidden)
