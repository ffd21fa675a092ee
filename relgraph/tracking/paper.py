"""RelTracktor as in the paper: Tracktor, whose regression head also reads each track's relation embedding."""

import copy
import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch

from relgraph.detection.faster_rcnn import Detector, Regression
from relgraph.detection.loading import require_faster_rcnn
from relgraph.errors import InputError
from relgraph.motion import kalman
from relgraph.nn.paper import PaperModel
from relgraph.tracking.detections import Detections
from relgraph.tracking.frame_features import FrameFeatures
from relgraph.tracking.tracktor import Tracktor

log = logging.getLogger(__name__)


def untrained_model(detector: Detector, **settings: Any) -> PaperModel:
    """A model that starts from this detector's own head, and so tracks exactly as Tracktor does."""
    layer = detector.model.roi_heads.box_predictor.bbox_pred
    model = PaperModel(detector.fingerprint, layer.in_features, **settings)
    return model.start_from(layer.weight[detector.delta_rows], layer.bias[detector.delta_rows])


class PaperRelTracktor(Tracktor):
    """Tracktor with the paper's two heads. New detections still go through the detector's own.

    The embedding of one frame predicts the next: it joins the appearance features in the regression head, and alone,
    through the occlusion head, it carries a lost track. That decides where the track can be revived and, with
    ``coast``, where it is reported.

    Args:
        detector: A Faster R-CNN. By default the compact one.
        frame_rate: Frames a second.
        image_size: Not needed, since the frames tell it.
        model: ``paper``, ``paper_tuned``, ``paper_no_edges``, a checkpoint, or a model on the CPU.
        d_th: Overrides the threshold that the model was trained with.
        settings: Any of :class:`~relgraph.tracking.tracktor.TracktorSettings`.
    """

    def __init__(
        self,
        detector: Detector | None = None,
        frame_rate: float = 30.0,
        image_size: tuple[int, int] | None = None,
        model: PaperModel | str | Path = "paper",
        d_th: float | None = None,
        **settings: Any,
    ) -> None:
        detector = require_faster_rcnn(detector)
        self.model = copy.copy(model) if isinstance(model, PaperModel) else PaperModel.load(model)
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
        super().__init__(detector, frame_rate, image_size, **settings)

    def _columns(self) -> dict[str, Any]:
        memory = np.zeros(self.model.channels, np.float32)
        return super()._columns() | {"v": memory, "r": memory, "previous": np.full(4, np.nan), "carried": np.zeros(4)}

    def _boxes(self) -> np.ndarray:
        carried = self.tracks.carried * self.tracks.lost[:, None]
        return self.detector.decode(torch.from_numpy(carried), super()._boxes())

    @torch.no_grad()
    def _predict(self, warp: np.ndarray, seconds: float) -> None:
        tracks = self.tracks
        tracks.previous = kalman.decode(kalman.warp_points(tracks.state[:, kalman.POSITION], warp))
        tracks.carried = tracks.carried * tracks.lost[:, None] + self.model.carry(torch.from_numpy(tracks.r)).numpy()
        super()._predict(warp, seconds)

    @torch.no_grad()
    def _regress(
        self, sight: FrameFeatures, followed: np.ndarray, public: Detections | None
    ) -> tuple[Regression, Detections]:
        regressed, candidates = super()._regress(sight, followed, public)
        deltas = self.model.regress(regressed.hidden.cpu(), torch.from_numpy(self.tracks.r[followed]))
        return regressed._replace(boxes=self.detector.decode(deltas, self._boxes()[followed])), candidates

    @torch.no_grad()
    def _end(self, sight: FrameFeatures) -> None:
        """End tracks, and encode the rest. The encoder sees the motion model's boxes, so its errors never feed back."""
        super()._end(sight)
        tracks, model = self.tracks, self.model
        if model.encoder is not None and len(tracks):
            now = super()._boxes()
            before = np.where(np.isnan(tracks.previous), now, tracks.previous)
            boxes, previous, v, r = map(torch.from_numpy, (now, before, tracks.v, tracks.r))
            x = model.inputs(boxes, previous, sight.features.image_size)
            v, r = model.encoder.advance(x, *model.graph(boxes), v, r)
            tracks.v, tracks.r = v.numpy(), r.numpy()
