import re
from urllib.error import URLError

import numpy as np
import pytest
import torch
from torch import nn
from torchvision.models import WeightsEnum, get_model

from relgraph.checkpoint import save_checkpoint
from relgraph.detection import loading
from relgraph.detection.compact import compact_faster_rcnn
from relgraph.detection.faster_rcnn import Detector
from relgraph.detection.loading import ARCHITECTURES, COCO_MODELS, load_detector, require_faster_rcnn
from relgraph.detection.plain import PlainDetector
from relgraph.errors import InputError

IMAGE = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(*_, **__):
        raise URLError("no route to host")

    monkeypatch.setattr(WeightsEnum, "get_state_dict", refuse)


def assert_same_weights(detector, model):
    loaded = detector.model.state_dict()
    assert all(torch.equal(loaded[name].cpu(), tensor) for name, tensor in model.state_dict().items())


def test_coco_weights_by_name(monkeypatch):
    planted = get_model(COCO_MODELS["coco_mobilenet"], weights_backbone=None)
    monkeypatch.setattr(WeightsEnum, "get_state_dict", lambda *_, **__: planted.state_dict())
    detector = load_detector("coco_mobilenet", label="dog", size=64)
    assert isinstance(detector, Detector) and detector.label == 18
    assert torch.equal(detector.model.rpn.head.cls_logits.weight.cpu(), planted.rpn.head.cls_logits.weight)
    assert detector.features(IMAGE).resized == (96, 64)


@pytest.mark.parametrize("name", COCO_MODELS)
def test_a_failed_download_names_the_compact_detector(name):
    with torch.device("meta"), pytest.raises(InputError, match=r"could not download.*no route.*detector=compact"):
        load_detector(name)


@pytest.mark.parametrize("name", ["coco_retinanet", "coco_ssd"])
@pytest.mark.parametrize(("label", "rows"), [("person", [1]), (None, [0, 1])])
def test_one_stage_detectors_give_boxes_of_the_chosen_class(monkeypatch, name, label, rows):
    boxes = torch.tensor([[0.0, 0, 5, 9], [3, 3, 8, 20]])

    class Planted(nn.Module):
        def forward(self, images):
            torch.testing.assert_close(images[0].cpu(), torch.from_numpy(IMAGE).permute(2, 0, 1) / 255)
            return [{"boxes": boxes, "scores": torch.tensor([0.75, 0.5]), "labels": torch.tensor([3, 1])}]

    monkeypatch.setattr(loading, "get_model", lambda *_, **__: Planted())
    detector = load_detector(name, label)
    assert [part.tolist() for part in detector(IMAGE)] == [
        boxes[rows].tolist(),
        [[0.75, 0.5][row] for row in rows],
        [[3, 1][row] for row in rows],
    ]
    with pytest.raises(InputError, match="needs a Faster R-CNN"):
        require_faster_rcnn(detector)


def test_a_tracktor_era_checkpoint(tmp_path):
    model = ARCHITECTURES["resnet50"][1](2)
    old = {
        "module." + re.sub(r"(_blocks\.\d|head\.conv)(\.0)+\.", r"\1.", name): tensor
        for name, tensor in model.state_dict().items()
    }
    assert {"module.rpn.head.conv.weight", "module.backbone.fpn.inner_blocks.0.bias"} < set(old)
    torch.save({"model": old, "epoch": 27}, tmp_path / "model_epoch_27.model", _use_new_zipfile_serialization=False)
    assert_same_weights(load_detector(tmp_path / "model_epoch_27.model"), model)


@pytest.mark.parametrize("name", sorted(set(ARCHITECTURES) - {"mobilenet_320"}))
def test_each_architecture_is_told_by_its_keys(name):
    with torch.device("meta"):
        keys = ARCHITECTURES[name][1](2).state_dict()
    assert next(found for found, (key, _) in ARCHITECTURES.items() if key in keys) == name


def test_a_checkpoint_of_the_training_command(tmp_path):
    model, path = compact_faster_rcnn().half(), tmp_path / "detector.safetensors"
    save_checkpoint(path, "detector", model.state_dict(), {"architecture": "compact"})
    assert_same_weights(load_detector(str(path)), model.float())
    assert isinstance(load_detector(path, label=None), PlainDetector)
    with pytest.raises(InputError, match="does not fit the architecture resnet18"):
        load_detector(path, architecture="resnet18")


def test_missing_weights_never_run(tmp_path):
    state = compact_faster_rcnn().state_dict()
    del state["roi_heads.box_head.fc7.bias"]
    torch.save(state, tmp_path / "partial.pth")
    with pytest.raises(InputError, match="does not fit"):
        load_detector(tmp_path / "partial.pth")


def test_another_architecture_gets_two_lines(tmp_path):
    torch.save(nn.Linear(2, 2).state_dict(), tmp_path / "yolo.pt")
    with pytest.raises(InputError, match="not a torchvision Faster R-CNN") as error:
        load_detector(tmp_path / "yolo.pt")
    assert len(str(error.value).splitlines()) == 2


def test_loading_runs_no_code(tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    torch.save({"model": MakesAFile()}, tmp_path / "pickled.pth")
    with pytest.raises(InputError, match="could run code"):
        load_detector(tmp_path / "pickled.pth")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("name", ["a.pth", "a.safetensors"])
@pytest.mark.parametrize("content", [b"", b"hello world", b"PK\x03\x04 cut off"])
def test_a_damaged_file(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        load_detector(tmp_path / name)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match="compact, coco_mobilenet"):
        load_detector("coco_resnet")
