import numpy as np
import pytest
import torch
from torch import nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.ops import MultiScaleRoIAlign

from relgraph.detection.compact import compact_faster_rcnn
from relgraph.detection.faster_rcnn import Detector
from relgraph.errors import InputError

IMAGE = np.random.default_rng(0).integers(0, 256, (151, 233, 3), np.uint8)


def without_pyramid(classes, **options):
    torch.manual_seed(0)
    backbone = nn.Sequential(nn.Conv2d(3, 8, 8, 8), nn.ReLU())
    backbone.out_channels = 8
    return FasterRCNN(
        backbone,
        min_size=200,
        max_size=400,
        rpn_anchor_generator=AnchorGenerator(((12, 30),), ((2.0,),)),
        rpn_post_nms_top_n_test=250,
        box_roi_pool=MultiScaleRoIAlign(["0"], 3, 2),
        box_head=TwoMLPHead(72, 16),
        box_predictor=FastRCNNPredictor(16, classes),
        **options,
    )


def compact():
    torch.manual_seed(0)
    model = compact_faster_rcnn()
    model.transform.min_size = (96,)
    return model


@pytest.mark.parametrize(("build", "label"), [(compact, 1), (lambda: without_pyramid(91, box_score_thresh=0.005), 3)])
def test_detections_equal_torchvisions(build, label):
    reference = build().eval()
    reference.roi_heads.detections_per_img = 10**6
    with torch.no_grad():
        (expected,) = reference([torch.from_numpy(IMAGE).permute(2, 0, 1) / 255])
    wanted = expected["labels"] == label
    detector = Detector(build(), label, float32=True, device="cpu")
    boxes, scores = detector.detect(detector.features(IMAGE))
    assert len(boxes) > 10
    np.testing.assert_allclose(scores, expected["scores"][wanted], atol=1e-5)
    apart = np.abs(boxes[:, None] - expected["boxes"][wanted].numpy()).max(axis=2)  # near ties may swap places
    assert max(apart.min(axis=0).max(), apart.min(axis=1).max()) < 0.01


def test_no_cap_at_100_and_no_clipping_for_trackers():
    model = without_pyramid(2)
    model.roi_heads.box_predictor.bbox_pred.bias.data[4] = -3
    boxes, scores = Detector(model)(IMAGE)
    assert len(boxes) == len(scores) > 100
    assert boxes.min() < 0


def test_regression_applies_the_chosen_class_in_original_pixels():
    model = without_pyramid(91)
    layer = model.roi_heads.box_predictor.bbox_pred
    nn.init.zeros_(layer.weight), nn.init.zeros_(layer.bias)
    layer.bias.data[12] = -10.0  # class 3 moves left by its width
    detector = Detector(model, "car")
    features = detector.features(IMAGE)
    np.testing.assert_allclose(detector.regress(features, np.array([[10.0, 20, 40, 90]])).boxes, [[-20, 20, 10, 90]])
    assert [tuple(part.shape) for part in detector.regress(features, np.empty((0, 4)))] == [(0, 4), (0,), (0, 16)]


def test_reduced_precision_moves_boxes_by_under_a_pixel():
    boxes = np.array([[10.0, 20, 40, 90], [150, 5, 230, 150]])
    exact, quick = (Detector(compact(), float32=flag) for flag in (True, False))
    assert exact.dtype == torch.float32 and quick.features(IMAGE).maps["0"].dtype == quick.dtype
    assert exact.fingerprint == quick.fingerprint
    np.testing.assert_allclose(*(d.regress(d.features(IMAGE), boxes).boxes for d in (exact, quick)), atol=1)


def test_read_only_and_flipped_arrays_are_taken():
    detector, view = Detector(without_pyramid(2)), IMAGE[..., ::-1]
    view.flags.writeable = False
    np.testing.assert_array_equal(detector(view)[0], detector(view.copy())[0])


@pytest.mark.parametrize("image", [IMAGE[..., 0], IMAGE / 255, IMAGE.transpose(2, 0, 1), IMAGE[:0], "frame.jpg"])
def test_other_images_are_refused(image):
    with pytest.raises(InputError, match="RGB"):
        Detector(without_pyramid(2))(image)


@pytest.mark.parametrize("label", [0, 2, "car"])
def test_a_class_that_the_model_lacks_is_refused(label):
    with pytest.raises(InputError, match="class"):
        Detector(without_pyramid(2), label)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_agrees_with_the_cpu():
    boxes = np.array([[10.0, 20, 40, 90]])
    detectors = [Detector(compact(), float32=True, device=device) for device in ("cpu", "cuda")]
    np.testing.assert_allclose(*(d.regress(d.features(IMAGE), boxes).boxes for d in detectors), atol=0.1)
