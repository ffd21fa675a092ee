"""The relation tracker's network: the paper's encoder, with a head for each decision that a tracker makes."""

from pathlib import Path
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from relgraph.checkpoint import Contents, load_checkpoint, load_model, save_model, shipped, weights_fingerprint
from relgraph.errors import InputError
from relgraph.nn.conv import RelationConv
from relgraph.nn.encoder import RelationEncoder
from relgraph.nn.features import CAMERA, EDGE, NODE, PAIR, width
from relgraph.nn.migration import FEATURES, migrate
from relgraph.nn.rivals import rival_odds

Array = TypeVar("Array", Tensor, np.ndarray)

SHIPPED = ("default", "no_edges")
_BLEND = 24  # a weight for each of 5 hypotheses along 4 coordinates, and a residual
_PAIR_CHANNELS, _MESSAGE_CHANNELS = 48, 32
_SILENT = "lin_edge_query", "match_heard", "pair_revised", "camera.2"  # layers that a migration adds as zeros
_BEHIND_SILENT = "match_conv", "camera.0"  # and at random, so that they can learn


class Outputs(NamedTuple):
    """What the network makes of each track in a frame."""

    offset: Tensor  # the present box, in local coordinates
    logits: Tensor  # of the overlap that reporting this box is expected to earn, and of the detector's recall
    forecast: Tensor  # what the model needs to match the track in the next frame


class GraphInputs(NamedTuple, Generic[Array]):
    """One frame of some streams, as the fields of a PyG ``Batch`` with a node for each track."""

    x: Array
    edge_index: Array
    edge_attr: Array
    hypotheses: Array  # where each track may be, in its local coordinates
    hidden: Array  # its recurrent state before this frame
    batch: Array
    ptr: Array


class MatchInputs(NamedTuple, Generic[Array]):
    """The tracks of some frames, and their candidate pairs."""

    forecast: Array  # of the last frame
    hypotheses: Array  # moved on to this frame
    sizes: Array  # width and height in pixels
    batch: Array  # each track's frame
    ptr: Array  # an entry for each frame, and one more
    edge_index: Array  # of the last frame
    edge_attr: Array
    detections: Array  # an entry for each
    pair_index: Array  # (2, P): each pair's track and detection
    pair_offsets: Array  # the detection in the track's local coordinates
    pair_attr: Array


class RelationModel(nn.Module):
    """Places tracks, decides which to report, and scores their matches with detections.

    Args:
        channels: The encoder's width F.
        d_th: The largest scaled distance of an edge, in a scene whose median box is 100 tall.
        edges: Whether tracks hear their neighbours.
        scene: Whether tracks hear the whole frame, which carries the camera's motion.
    """

    name = "built in Python"
    forecast_channels = _BLEND + 4 + _PAIR_CHANNELS

    def __init__(self, channels: int = 64, d_th: float = 15, edges: bool = True, scene: bool = True) -> None:
        super().__init__()
        if not d_th >= 0:
            raise InputError(f"d_th must be 0 or more, not {d_th}")
        self.channels, self.d_th, self.edges, self.scene = channels, d_th, edges, scene
        self._migrated: dict[str | None, str] = {}
        self.encoder = RelationEncoder(width(NODE), channels, width(EDGE), scene, edge_attention=True)
        self.trunk = nn.Linear(channels + width(NODE), 2 * channels)
        self.heads = nn.Linear(2 * channels, _BLEND + 2 + self.forecast_channels)
        self.pair_features = nn.Linear(width(PAIR) + 4, _PAIR_CHANNELS)
        self.pair_errors = nn.Linear(12, _PAIR_CHANNELS, bias=False)
        self.pair_shift = nn.Linear(14, _PAIR_CHANNELS, bias=False) if scene else None
        self.pair_hidden = nn.Linear(_PAIR_CHANNELS, _PAIR_CHANNELS)
        self.pair_logit = nn.Linear(_PAIR_CHANNELS, 1)
        self.match_conv = RelationConv(_PAIR_CHANNELS + 9, _MESSAGE_CHANNELS, width(EDGE), edge_attention=True)
        self.match_heard = nn.Linear(_MESSAGE_CHANNELS, _PAIR_CHANNELS + 4, bias=False)
        self.pair_revised = nn.Linear(14, _PAIR_CHANNELS, bias=False)
        self.camera = nn.Sequential(nn.Linear(width(CAMERA), 32), nn.SiLU(), nn.Linear(32, 1)) if scene else None
        nn.init.zeros_(self.match_heard.weight)
        nn.init.zeros_(self.heads.weight)  # so training starts from the Kalman filter
        nn.init.zeros_(self.heads.bias)
        to_sides = torch.tensor([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]])
        self.to_sides: Tensor
        self.to_box: Tensor  # sums the weighted hypotheses and a tenth of the residual
        self.register_buffer("to_sides", 10 * to_sides, persistent=False)
        self.register_buffer("to_box", torch.cat([torch.eye(4).repeat(5, 1), torch.eye(4) / 10]), persistent=False)

    @property
    def hidden_channels(self) -> int:
        """The width of a track's recurrent state."""
        return 2 * self.channels + self.forecast_channels

    def split(self, hidden: Array) -> tuple[Array, Array, Array]:
        """A recurrent state's parts: the encoder's ``v`` and ``r``, and the forecast."""
        return hidden[:, : self.channels], hidden[:, self.channels : 2 * self.channels], hidden[:, 2 * self.channels :]

    def advance(self, *inputs: Tensor) -> Tensor:
        """One frame, from the fields of :class:`GraphInputs`: the next state, offsets and logits, side by side."""
        x, edge_index, edge_attr, hypotheses, hidden, batch, ptr = inputs
        v, r, _ = self.split(hidden)
        v, r = self.encoder.advance(x, edge_index, edge_attr, v, r, batch, ptr.size(0) - 1)
        outputs = self.read(r, x, hypotheses)
        return torch.cat([v, r, outputs.forecast, outputs.offset, outputs.logits], dim=1)

    def read(self, r: Tensor, x: Tensor, hypotheses: Tensor) -> Outputs:
        """The heads' outputs for the embeddings ``r`` of tracks, given the features that those were made from."""
        out = self.heads(functional.relu_(self.trunk(torch.cat([r, x], dim=1)))).float()
        return Outputs(self.expected(out, hypotheses), out[:, _BLEND : _BLEND + 2], out[:, _BLEND + 2 :])

    def camera_log_odds(self, features: Tensor) -> Tensor:
        """That each motion which the boxes suggest is the camera's."""
        assert self.camera is not None
        return 3 * self.camera(features).float().squeeze(1)

    def expected(self, forecast: Tensor, hypotheses: Tensor) -> Tensor:
        """Where each track's next detection should be, in local coordinates."""
        weighted = forecast[:, : _BLEND - 4] * hypotheses.view(-1, _BLEND - 4)
        return torch.cat([weighted, forecast[:, _BLEND - 4 : _BLEND]], dim=1) @ self.to_box

    def log_spread(self, forecast: Tensor) -> Tensor:
        """The logarithm of how far off that may be."""
        return forecast[:, _BLEND : _BLEND + 4].clamp(-3, 5) - 2.5

    def match(self, *inputs: Tensor) -> Tensor:
        """The log-odds of each candidate pair, given the fields of :class:`MatchInputs`."""
        return self.match_stages(MatchInputs(*inputs))[-1]

    def match_stages(self, inputs: MatchInputs[Tensor]) -> list[Tensor]:
        """The log-odds of each candidate pair, at first sight and once the tracks have heard each other's."""
        forecast, track, log_spread = inputs.forecast, inputs.pair_index[0], self.log_spread(inputs.forecast)
        errors = inputs.pair_offsets - self.expected(forecast, inputs.hypotheses).index_select(0, track)
        pair_log_spread = log_spread.index_select(0, track)
        precision = (-pair_log_spread).exp()
        context = self.pair_features(torch.cat([inputs.pair_attr, pair_log_spread + 2.5], dim=1))
        context = context + forecast[:, -_PAIR_CHANNELS:].index_select(0, track)
        hidden = context + self.pair_errors(self._describe(errors, precision))
        first, summary = self._score(hidden)

        # Each track's tentative match: its pairs, weighted by their odds among their rivals.
        odds = first.detach().clamp(max=20).exp().view(-1, 1)
        rivals = rival_odds(odds, inputs.pair_index, (forecast.size(0), inputs.detections.size(0)))
        share = odds / (1 + odds + rivals[:, :1] + rivals[:, 1:])
        said = torch.cat([share * summary, 2 * share * errors.detach().clamp(-3, 3), share], dim=1)
        nodes = torch.cat(
            [said.new_zeros(forecast.size(0), said.size(1)).index_add_(0, track, said), log_spread + 2.5], dim=1
        )
        heard = self.match_heard(self.match_conv(nodes, inputs.edge_index, inputs.edge_attr)).index_select(0, track)

        revised = self._describe(errors - 0.2 * heard[:, -4:], precision)
        hidden = hidden + heard[:, :-4] + self.pair_revised(torch.cat([revised, rivals.log1p() / 3], dim=1))
        if self.pair_shift is not None:
            shift = _common_shift(odds, errors[:, :2].detach(), log_spread[:, :2].detach().exp(), inputs)
            moved = self._describe(torch.cat([errors[:, :2] - shift, errors[:, 2:]], dim=1), precision)
            hidden = hidden + self.pair_shift(torch.cat([moved, (shift * precision[:, :2]).abs().log1p()], dim=1))
        return [first, self._score(hidden)[0]]

    def save(self, path: str | Path) -> None:
        """Write a checkpoint."""
        settings = {name: getattr(self, name) for name in ("channels", "d_th", "edges", "scene")}
        save_model(path, "relation model", self, settings | {"features": FEATURES})

    @classmethod
    def load(cls, weights: str | Path = "default", **changes: Any) -> Self:
        """Load ``default``, ``no_edges`` or a checkpoint's path. ``changes`` replace its settings, such as ``d_th``."""
        path = shipped(str(weights)) if weights in SHIPPED else weights
        model = load_model(path, "relation model", lambda **settings: cls(**settings | changes), _migrate)
        stored = load_checkpoint(path, "relation model")[0]
        before = weights_fingerprint(stored[name] for name, _ in model.named_parameters() if name in stored)
        model.name, model._migrated = str(weights), {before: model.fingerprint()}
        return model

    def fingerprint(self) -> str:
        """Names the weights, whatever their file and device."""
        return weights_fingerprint(self.parameters())

    def is_named_by(self, fingerprint: str | None) -> bool:
        """Whether this is the fingerprint of these weights, today or before their migration."""
        return self._migrated.get(fingerprint, fingerprint) == self.fingerprint()

    def _describe(self, errors: Tensor, precision: Tensor) -> Tensor:
        standard = errors * precision
        sides = errors @ self.to_sides
        return torch.cat([standard.clamp(-4, 4) / 2, torch.cat([standard, sides], dim=1).abs().log1p()], dim=1)

    def _score(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        summary = functional.relu_(self.pair_hidden(hidden.relu()))
        return 4 * self.pair_logit(summary).float().squeeze(1), summary


def _migrate(tensors: dict[str, Tensor], settings: dict[str, Any]) -> Contents:
    """The layers that an earlier model lacks are new ones whose outputs are zero, so it decides as it did."""
    tensors = migrate(tensors, settings.pop("features", None))
    if "encoder.lin_input.weight" in tensors and "encoder.conv.lin_edge_query.weight" not in tensors:
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            new = RelationModel(len(tensors["encoder.lin_input.weight"]), scene=settings.get("scene", True))
        for name, value in new.state_dict().items():
            if any(part in name for part in _SILENT):
                tensors.setdefault(name, torch.zeros_like(value))
            elif name.startswith(_BEHIND_SILENT):
                tensors.setdefault(name, value)
    return tensors, settings


def _common_shift(odds: Tensor, errors: Tensor, spread: Tensor, inputs: MatchInputs[Tensor]) -> Tensor:
    """For each pair, the error that the likely matches of the frame's other tracks share, in its local coordinates."""
    track, sizes = inputs.pair_index[0], inputs.sizes
    sums = errors.new_zeros(sizes.size(0), 3).index_add_(0, track, torch.cat([odds * errors, odds], dim=1))
    own_precision = (spread * sizes).pow(-2.0)
    weight = own_precision / (1 + sums[:, 2:])
    votes = torch.cat([weight * sums[:, :2] * sizes, weight * sums[:, 2:]], dim=1).double()
    totals = votes.new_zeros(inputs.ptr.size(0), 4).index_add_(0, inputs.batch, votes).index_select(0, inputs.batch)
    others = (totals - votes).float()
    return (others[:, :2] / (others[:, 2:] + own_precision) / sizes).index_select(0, track)
