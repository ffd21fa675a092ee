"""RelTracktor as in the paper: Tracktor, whose regression head also reads each track's relation embedding."""

import copy
import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relgraph.checkpoint import weights_fingerprint
from relgraph.detection.faster_rcnn import Detector
from relgraph.detection.loading import require_faster_rcnn
from relgraph.errors import InputError
from relgraph.hardware import choose_device
from relgraph.nn.paper import PaperModel
from relgraph.tracking.table import Table
from relgraph.tracking.tracktor import Tracktor

log = logging.getLogger(__name__)


def untrained_model(detector: Detector, **settings: Any) -> PaperModel:
    """A model that starts from this detector's own head, and so tracks exactly as Tracktor does."""
    layer = detector.model.roi_heads.box_predictor.bbox_pred
    model = PaperModel(detector.fingerprint, layer.in_features, **settings)
    return model.start_from(layer.weight[detector.delta_rows], layer.bias[detector.delta_rows])


class PaperHeads:
    """The paper's encoder and two heads as :class:`~relgraph.tracking.tracktor.Heads`. Only they run on ``device``."""

    def __init__(self, model: PaperModel, detector: Detector, device: torch.device) -> None:
        self.model, self.decode, self.device = model.to(device).requires_grad_(False), detector.decode, device

    def columns(self) -> dict[str, Any]:
        memory = np.zeros(self.model.channels, np.float32)
        return {"v": memory, "r": memory, "previous": np.full(4, np.nan), "carried": np.zeros(4)}

    def fingerprint(self) -> str:
        return weights_fingerprint(self.model.parameters())

    def predict(self, tracks: Table, previous: np.ndarray) -> None:
        step = self.model.carry(self._send(tracks.r)).cpu().numpy()
        tracks.previous, tracks.carried = previous, tracks.carried * tracks.lost[:, None] + step

    def carry(self, tracks: Table, boxes: np.ndarray) -> np.ndarray:
        return self.decode(torch.from_numpy(tracks.carried * tracks.lost[:, None]), boxes)

    def regress(self, tracks: Table, rows: np.ndarray, boxes: np.ndarray, hidden: Tensor) -> np.ndarray:
        return self.decode(self.model.regress(hidden.to(self.device), self._send(tracks.r[rows])), boxes)

    def encode(self, tracks: Table, boxes: np.ndarray, image_size: tuple[int, int]) -> None:
        """The encoder sees the motion model's boxes, so its own errors never feed back."""
        model = self.model
        if model.encoder is not None and len(tracks):
            now, before = map(torch.from_numpy, (boxes, np.where(np.isnan(tracks.previous), boxes, tracks.previous)))
            inputs = model.inputs(now, before, image_size), *model.graph(now)
            x, edge_index, distance = (part.to(self.device) for part in inputs)
            state = model.encoder.advance(x, edge_index, distance, self._send(tracks.v), self._send(tracks.r))
            tracks.v, tracks.r = torch.stack(state).cpu().numpy()

    def _send(self, column: np.ndarray) -> Tensor:
        return torch.from_numpy(column.copy()).to(self.device)


class PaperRelTracktor(Tracktor):
    """Tracktor with the paper's two heads. New detections still go through the detector's own.

    The embedding of one frame predicts the next: it joins the appearance features in the regression head, and alone,
    through the occlusion head, it carries a lost track. That decides where the track can be revived and, with
    ``coast``, where it is reported.

    Args:
        detector: A Faster R-CNN. By default the compact one.
        frame_rate: Frames a second.
        image_size: Not needed, since the frames tell it.
        model: ``paper``, ``paper_tuned``, ``paper_no_edges``, a checkpoint, or a model, which is copied.
        d_th: Overrides the threshold that the model was trained with.
        device: Where the model runs. By default where the detector does.
        settings: Any of :class:`~relgraph.tracking.tracktor.TracktorSettings`.
    """

    def __init__(
        self,
        detector: Detector | None = None,
        frame_rate: float = 30.0,
        image_size: tuple[int, int] | None = None,
        model: PaperModel | str | Path = "paper",
        d_th: float | None = None,
        device: str | torch.device | None = None,
        **settings: Any,
    ) -> None:
        detector = require_faster_rcnn(detector)
        self.model = copy.deepcopy(model) if isinstance(model, PaperModel) else PaperModel.load(model)
        if self.model.detector != detector.fingerprint:
            log.warning(
                "the paper's model was trained for another detector: starting from this detector's own head, "
                "which tracks as Tracktor does until a model is trained for it"
            )
            self.model = untrained_model(detector, encoder=False)
        if d_th is not None:
            if not d_th >= 0:
                raise InputError(f"d_th must be 0 or more, not {d_th}")
            self.model.d_th = d_th
        heads = PaperHeads(self.model, detector, choose_device(device or detector.device, float64=False))
        super().__init__(detector, frame_rate, image_size, heads, **settings)
