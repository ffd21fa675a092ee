import pytest
import torch

from relgraph.checkpoint import save_checkpoint
from relgraph.errors import InputError
from relgraph.nn.paper import PaperModel


@pytest.mark.parametrize("settings", [{"d_th": 7.5}, {"edges": False}, {"encoder": False}])
def test_a_checkpoint_keeps_weights_and_settings(tmp_path, settings):
    model = PaperModel("abc", 6, 8, **settings)
    model.save(tmp_path / "model.safetensors")
    loaded = PaperModel.load(tmp_path / "model.safetensors")
    assert (loaded.detector, loaded.d_th, loaded.edges) == ("abc", model.d_th, model.edges)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict())


def test_missing_weights_never_run(tmp_path):
    save_checkpoint(tmp_path / "model", "paper model", {}, {"detector": "abc", "features": 6})
    with pytest.raises(InputError, match="do not fit"):
        PaperModel.load(tmp_path / "model")


def test_the_widened_head_starts_as_the_detectors():
    layer, hidden, r = torch.nn.Linear(6, 4), torch.randn(5, 6), torch.randn(5, 8)
    model = PaperModel("abc", 6, 8).start_from(layer.weight, layer.bias)
    torch.testing.assert_close(model.regress(hidden, r), layer(hidden))
    assert not model.carry(r).any()
