import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from torchvision.models import resnet18

from relgraph.checkpoint import shipped
from relgraph.data.crowd import simulate_crowd
from relgraph.detection.compact import compact_faster_rcnn
from relgraph.detection.loading import load_detector
from relgraph.training.crops import Picture, random_crop
from relgraph.training.detector import train_detector


@pytest.mark.parametrize("seed", range(12))
def test_a_crops_box_stays_on_its_person(seed):
    image = Image.new("RGB", (300, 240))
    ImageDraw.Draw(image).rectangle((90, 60, 129, 159), "white")
    picture = Picture(image.copy, np.array([[90.0, 60, 130, 160]]), np.zeros((0, 4)))
    pixels, people, ignored = random_crop(picture, np.random.default_rng(seed))
    rows, columns = np.nonzero(pixels.mean(0).numpy() > 0.47)
    (box,) = torch.cat([people, ignored]).clamp(min=0).minimum(torch.tensor([320, 352] * 2))
    np.testing.assert_allclose(box, [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=2)


def test_folding_batch_norms_changes_nothing():
    torch.manual_seed(0)
    trunk, images = resnet18(), torch.randn(2, 3, 64, 64)
    trunk(images)  # so that the running statistics are not the identity
    expected = torch.nn.Sequential(*list(trunk.eval().children())[:7])(images)
    torch.testing.assert_close(compact_faster_rcnn(trunk).backbone.body(images)["1"], expected, atol=1e-4, rtol=1e-4)


def test_training_writes_a_detector_that_loads(tmp_path):
    crowd, options = simulate_crowd(frames=4).sequence, {"enable_progress_bar": False}
    path = train_detector([crowd], tmp_path, backbone=None, steps=2, batch_size=1, trainer=options)
    assert load_detector(path).fingerprint != load_detector().fingerprint
    assert max(path.stat().st_size, shipped("compact").stat().st_size) <= 15_000_000
