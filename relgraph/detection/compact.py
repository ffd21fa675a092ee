"""The compact Faster R-CNN: a shortened ResNet-18 with a narrow feature pyramid."""

from collections import OrderedDict

from torch import nn
from torch.nn.utils import fuse_conv_bn_eval
from torchvision.models import resnet18
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.ops import MultiScaleRoIAlign
from torchvision.ops.feature_pyramid_network import ExtraFPNBlock

PYRAMID_CHANNELS = 64
HEAD_CHANNELS = 256
POOLED_SIZE = (8, 4)  # people are tall


class _NoExtraLevel(ExtraFPNBlock):
    def forward(self, results: list, x: list, names: list[str]) -> tuple[list, list[str]]:
        return results, names


def compact_faster_rcnn(trunk: nn.Module | None = None) -> FasterRCNN:
    """Build the architecture, with classes background and person, around a torchvision ResNet-18."""
    body = _fold_batch_norms((resnet18() if trunk is None else trunk).eval())
    del body.layer4[1]  # type: ignore[union-attr, operator]
    levels = OrderedDict(layer2="0", layer3="1", layer4="2")
    return FasterRCNN(
        BackboneWithFPN(body, levels, [128, 256, 512], PYRAMID_CHANNELS, _NoExtraLevel()),
        min_size=540,
        max_size=960,
        rpn_anchor_generator=AnchorGenerator(((20, 30, 44), (64, 90, 124), (170, 235, 325)), ((1.2, 2.8),) * 3),
        rpn_pre_nms_top_n_test=400,
        rpn_post_nms_top_n_test=600,
        rpn_score_thresh=0.05,
        rpn_nms_thresh=0.65,
        box_roi_pool=MultiScaleRoIAlign(["0", "1", "2"], POOLED_SIZE, 2, canonical_scale=128),
        box_head=TwoMLPHead(PYRAMID_CHANNELS * POOLED_SIZE[0] * POOLED_SIZE[1], HEAD_CHANNELS),
        box_predictor=FastRCNNPredictor(HEAD_CHANNELS, 2),
        box_detections_per_img=600,
    )


def _fold_batch_norms(module: nn.Module) -> nn.Module:
    """Merge each batch norm into the convolution before it, which saves a pass over every feature map."""
    children = list(module.named_children())
    for (name, child), (next_name, following) in zip(children, children[1:], strict=False):  # noqa: RUF007
        if isinstance(child, nn.Conv2d) and isinstance(following, nn.BatchNorm2d):
            setattr(module, name, fuse_conv_bn_eval(child, following))
            setattr(module, next_name, nn.Identity())
    for child in module.children():
        _fold_batch_norms(child)
    return module
