"""Time RelTracktor with ResNet-50 FPN, and ``relgraph track`` with its defaults, beside a plain Tracktor loop.

Needs the ``peers`` extra. Run from the repository's root: ``python -m benchmarks.video VIDEO``.
A GPU is used if there is one.
"""

import argparse
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.timing import RELGRAPH, RSS_UNIT, Cost, in_turns, print_row, run_process
from relgraph.data.boxfile import read_boxes
from relgraph.data.video import VideoFile

WARM_UP = 2  # frames


def resnet50(weights: Path | None) -> Any:
    """Without a state dict, a seeded model whose head accepts each box as it is. It costs what a trained one does."""
    import torch
    from torchvision.models.detection import FasterRCNN
    from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

    torch.manual_seed(0)
    model = FasterRCNN(resnet_fpn_backbone(backbone_name="resnet50", weights=None), 91)
    if weights:
        model.load_state_dict(torch.load(weights, "cpu", weights_only=True))
    else:
        for parameter in model.roi_heads.box_predictor.parameters():
            parameter.detach().zero_()
        model.roi_heads.box_predictor.cls_score.bias.data[1] = 10
    return model


def time_frames(plain: bool, video: Path, boxes: Path, weights: Path | None, frames: int) -> tuple[Cost, float]:
    """The median cost of a decoded frame, and the share of the time that went to the relation model."""
    from benchmarks.plain_tracktor import PlainTracktor
    from relgraph import RelTracktor
    from relgraph.detection.faster_rcnn import Detector
    from relgraph.hardware import choose_device

    relating: list[float] = []

    def timed(times: list[float], step: Any, *arguments: Any, **keywords: Any) -> Any:
        start = time.perf_counter()
        result = step(*arguments, **keywords)
        times.append(time.perf_counter() - start)
        return result

    model, times = resnet50(weights), []
    tracker = PlainTracktor(model, choose_device()) if plain else RelTracktor(Detector(model))
    for name in () if plain else ("_predict", "_propose", "_associate", "_conclude"):
        setattr(tracker, name, partial(timed, relating, getattr(tracker, name)))
    given = read_boxes(boxes).by_frame(range(1, frames + WARM_UP + 1))
    for image, found in zip(list(islice(VideoFile.open(video), frames + WARM_UP)), given, strict=False):
        timed(times, tracker.update, found.boxes[found.scores > 0.5], image=image)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT / 1e6
    return Cost(statistics.median(times[WARM_UP:]), peak), sum(relating) / sum(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--weights", type=Path, help="the state dict of torchvision's fasterrcnn_resnet50_fpn")
    parser.add_argument("--frames", type=int, default=8, help="for each round of the ResNet-50 rows")
    parser.add_argument("--rounds", type=int, default=3)
    options, shares = parser.parse_args(), {}
    with TemporaryDirectory() as folder:
        run_process(*RELGRAPH, "detect", options.video, "--out", folder)
        boxes, length = Path(folder, f"{options.video.stem}.txt"), VideoFile.open(options.video).length

        def loop(plain: bool) -> Cost:
            with ProcessPoolExecutor(1, get_context("spawn")) as worker:  # so that the peak memory is its own
                job = worker.submit(time_frames, plain, options.video, boxes, options.weights, options.frames)
                cost, shares[plain] = job.result()
            return cost

        def command() -> Cost:
            cost = run_process(*RELGRAPH, "track", options.video, "--out", Path(folder, "tracks"))
            return cost._replace(seconds=cost.seconds / length)

        costs = in_turns([partial(loop, True), partial(loop, False), command], options.rounds)
    names = "plain loop", f"RelTracktor, ResNet-50, relations {shares[False]:.1%}", "relgraph track, whole process"
    print_row("what", "ms a frame", "speed-up", "peak MB", header=True)
    for name, cost in zip(names, costs, strict=True):
        print_row(
            name, f"{1000 * cost.seconds:.0f}", f"{costs[0].seconds / cost.seconds:.1f}x", f"{cost.megabytes:.0f}"
        )


if __name__ == "__main__":
    main()
