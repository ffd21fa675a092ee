from functools import partial

import pytest
import torch

from relgraph import InputError
from relgraph.checkpoint import load_model
from relgraph.nn import RelationConv
from relgraph.nn.group_model import GroupModel
from relgraph.nn.paper import PaperModel
from relgraph.nn.relation_model import RelationModel

ARGUMENTS = {RelationModel: (4,), PaperModel: ("detector", 6, 4), GroupModel: (4,)}
every_model = pytest.mark.parametrize("kind", ARGUMENTS)


@every_model
def test_a_model_comes_back_in_float32_and_uses_no_random_numbers(kind, tmp_path):
    model = kind(*ARGUMENTS[kind]).half()
    model.save(tmp_path / "model")
    before = torch.get_rng_state()
    torch.testing.assert_close(kind.load(tmp_path / "model").state_dict(), model.float().state_dict(), rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), before)


@every_model
@pytest.mark.parametrize("value", [torch.nan, -torch.inf])
def test_weights_that_are_not_finite_are_refused_by_name(kind, value, tmp_path):
    model = kind(*ARGUMENTS[kind])
    model.encoder.lin_input.bias.data[1] = value
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match=r"not finite, in encoder\.lin_input\.bias"):
        kind.load(tmp_path / "model")


@every_model
@pytest.mark.parametrize("name", ["Gated", "RelationConv"])
def test_weights_load_only_into_the_layer_that_they_were_trained_with(kind, name, tmp_path):
    layer = type(name, (RelationConv,), {})

    class Custom(kind):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self.encoder.conv.__class__ = layer

    Custom(*ARGUMENTS[kind]).save(tmp_path / "custom")
    kind(*ARGUMENTS[kind]).save(tmp_path / "plain")
    assert type(Custom.load(tmp_path / "custom").encoder.conv) is layer
    with pytest.raises(InputError, match=rf"with the layer {name}\(RelationConv\), not RelationConv"):
        kind.load(tmp_path / "custom")
    for plain in ([tmp_path / "plain"], []):  # the second is the shipped one
        with pytest.raises(InputError, match=rf"with the layer RelationConv, not {name}"):
            Custom.load(*plain)


def test_a_migration_sees_the_tensors_and_settings_first(tmp_path):
    GroupModel(4).save(tmp_path / "model")
    load = partial(load_model, tmp_path / "model", "group model", GroupModel)

    def zeroed(tensors, settings):
        return {name: 0 * tensor for name, tensor in tensors.items()}, {"channels": settings["channels"]}

    model = load(zeroed)
    assert not any(weight.any() for weight in model.parameters())
    with pytest.raises(InputError, match="do not fit its settings"):
        load(lambda tensors, settings: (tensors, {"channels": 10**6}))
