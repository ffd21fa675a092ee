"""The relation tracker's network: the paper's encoder, with a head for each decision that a tracker makes."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from relgraph.checkpoint import load_model, save_model, shipped
from relgraph.errors import InputError
from relgraph.nn.encoder import RelationEncoder

NODE_CUES, EDGE_CUES, PAIR_CUES = 59, 11, 17
SHIPPED = ("default", "no_edges")
_BLEND = 24  # a weight for each of 5 hypotheses along 4 coordinates, and a residual
_PAIR_CHANNELS = 48


class Verdict(NamedTuple):
    """What the network makes of each track in a frame."""

    offset: Tensor  # the present box, in local coordinates
    logit: Tensor  # of the overlap that reporting this box is expected to earn
    recall: Tensor  # the log-odds that this stream's detector finds a person
    outlook: Tensor  # what `RelationModel.expect` and `match` need in the next frame


class RelationModel(nn.Module):
    """Places tracks, decides which to report, and scores their matches with detections.

    Args:
        channels: The encoder's width F.
        d_th: The largest scaled distance of an edge, in a scene whose median box is 100 tall.
        edges: Whether tracks hear their neighbours.
        scene: Whether tracks hear the whole frame, which carries the camera's motion.
    """

    name = "built in Python"
    outlook_channels = _BLEND + 4 + _PAIR_CHANNELS

    def __init__(self, channels: int = 64, d_th: float = 15, edges: bool = True, scene: bool = True) -> None:
        super().__init__()
        if not d_th >= 0:
            raise InputError(f"d_th must be 0 or more, not {d_th}")
        self.channels, self.d_th, self.edges, self.scene = channels, d_th, edges, scene
        self.encoder = RelationEncoder(NODE_CUES, channels, EDGE_CUES, scene)
        self.trunk = nn.Linear(channels + NODE_CUES, 2 * channels)
        self.heads = nn.Linear(2 * channels, _BLEND + 2 + self.outlook_channels)
        self.pair_cues = nn.Linear(PAIR_CUES + 4, _PAIR_CHANNELS)
        self.pair_errors = nn.Linear(12, _PAIR_CHANNELS, bias=False)
        self.pair_shift = nn.Linear(14, _PAIR_CHANNELS, bias=False) if scene else None
        self.pair_hidden = nn.Linear(_PAIR_CHANNELS, _PAIR_CHANNELS)
        self.pair_logit = nn.Linear(_PAIR_CHANNELS, 1)
        nn.init.zeros_(self.heads.weight)  # so training starts from the Kalman filter
        nn.init.zeros_(self.heads.bias)
        to_sides = torch.tensor([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]])
        self.to_sides: Tensor
        self.register_buffer("to_sides", to_sides, persistent=False)

    def judge(self, r: Tensor, nodes: Tensor, hypotheses: Tensor) -> Verdict:
        """Read the embeddings ``r`` of tracks, given the cues that they were made from."""
        out = self.heads(functional.relu_(self.trunk(torch.cat([r, nodes], dim=1)))).float()
        blend, logits, outlook = out.split([_BLEND, 2, self.outlook_channels], dim=1)
        return Verdict(_blend(blend, hypotheses), logits[:, 0], logits[:, 1], outlook)

    def expect(self, outlook: Tensor, hypotheses: Tensor) -> tuple[Tensor, Tensor]:
        """Where each track's next detection should be, in local coordinates, and the logarithm of its spread."""
        return _blend(outlook[:, :_BLEND], hypotheses), outlook[:, _BLEND : _BLEND + 4].clamp(-3, 5) - 2.5

    def match(
        self,
        outlook: Tensor,
        hypotheses: Tensor,
        sizes: Tensor,
        track: Tensor,
        offsets: Tensor,
        cues: Tensor,
        frame: Tensor | None = None,
    ) -> list[Tensor]:
        """The log-odds of each candidate pair, at first sight and, with ``scene``, once the common shift is removed.

        Args:
            outlook: From the last frame's :meth:`judge`, for each track.
            hypotheses: Each track's, moved on to this frame.
            sizes: Each track's width and height in pixels.
            track: Each pair's track.
            offsets: Each pair's detection in its track's local coordinates.
            cues: Each pair's other cues.
            frame: Each track's frame, counted from 0, when several are scored at once.
        """
        expected, log_spread = self.expect(outlook, hypotheses)
        errors, pair_log_spread = offsets - expected.index_select(0, track), log_spread.index_select(0, track)
        precision = (-pair_log_spread).exp()
        context = self.pair_cues(torch.cat([cues, pair_log_spread + 2.5], dim=1))
        context = context + outlook[:, -_PAIR_CHANNELS:].index_select(0, track)
        hidden = context + self.pair_errors(self._describe(errors, precision))
        logits = [self._score(hidden)]
        if self.pair_shift is not None:
            with torch.no_grad():
                shift = _common_shift(logits[0], errors[:, :2], track, log_spread[:, :2].exp(), sizes, frame)
            moved = self._describe(errors - functional.pad(shift, (0, 2)), precision)
            size = (shift * precision[:, :2]).abs().log1p()
            logits.append(self._score(hidden + self.pair_shift(torch.cat([moved, size], dim=1))))
        return logits

    def save(self, path: str | Path) -> None:
        """Write a checkpoint."""
        settings = {name: getattr(self, name) for name in ("channels", "d_th", "edges", "scene")}
        save_model(path, "relation model", self, settings)

    @classmethod
    def load(cls, weights: str | Path = "default", **changes: Any) -> Self:
        """Load ``default``, ``no_edges`` or a checkpoint's path. ``changes`` replace its settings, such as ``d_th``."""
        path = shipped(str(weights)) if weights in SHIPPED else weights
        model = load_model(path, "relation model", lambda **settings: cls(**settings | changes))
        model.name = str(weights)
        return model

    def fingerprint(self) -> str:
        """Names the weights. Zeros do not count, so it survives a migration that adds some."""
        values = torch.cat([weight.detach().flatten().float().cpu() for weight in self.parameters()])
        return hashlib.sha256(values[values != 0].sort().values.numpy().tobytes()).hexdigest()[:16]

    def _describe(self, errors: Tensor, precision: Tensor) -> Tensor:
        standard = errors * precision
        sides = 10 * errors @ self.to_sides
        return torch.cat([standard.clamp(-4, 4) / 2, torch.cat([standard, sides], dim=1).abs().log1p()], dim=1)

    def _score(self, hidden: Tensor) -> Tensor:
        return 4 * self.pair_logit(functional.relu_(self.pair_hidden(hidden.relu()))).float().squeeze(1)


def _blend(weights: Tensor, hypotheses: Tensor) -> Tensor:
    return (weights[:, :-4].unflatten(1, (-1, 4)) * hypotheses).sum(1).add(weights[:, -4:], alpha=0.1)


def _common_shift(
    logits: Tensor, errors: Tensor, track: Tensor, spread: Tensor, sizes: Tensor, frame: Tensor | None
) -> Tensor:
    """For each pair, the error that the likely matches of the frame's other tracks share, in its local coordinates."""
    odds = logits.clamp(max=20).exp().unsqueeze(1)
    sums = errors.new_zeros(len(sizes), 3).index_add_(0, track, torch.cat([odds * errors, odds], dim=1))
    own_precision = (spread * sizes).pow(-2)
    weight = own_precision / (1 + sums[:, 2:])
    votes = torch.cat([weight * sums[:, :2] * sizes, weight * sums[:, 2:]], dim=1).double()
    totals = (
        votes.sum(0) if frame is None else votes.new_zeros(int(frame.max()) + 1, 4).index_add_(0, frame, votes)[frame]
    )
    others = (totals - votes).float()
    return (others[:, :2] / (others[:, 2:] + own_precision) / sizes).index_select(0, track)
