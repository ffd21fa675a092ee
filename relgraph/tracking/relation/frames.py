"""Between the frames that callers pass and the engine's steps: images, and the frames that the detector skipped."""

from collections.abc import Sequence

import numpy as np

from relgraph.motion.kalman import VELOCITY, decode, warp_points
from relgraph.tracking.picture import look
from relgraph.tracking.relation.engine import Engine, Observation, Passage
from relgraph.tracking.relation.memory import Memory
from relgraph.tracking.relation.motion import STEADY
from relgraph.tracking.result import Tracks
from relgraph.tracking.stream import Frame


def track_frames(engine: Engine, memories: Sequence[Memory], frames: Sequence[Frame]) -> list[Tracks]:
    """Track the frame that each stream has accepted."""
    results, stepping = {}, {}
    for index, (memory, frame) in enumerate(zip(memories, frames, strict=True)):
        passage, observation = _read(memory, frame)
        if len(memory.hidden) and memory.stream.cadence.skipped(frame.time):
            results[index] = _coast(memory, passage)
        else:
            memory.skipped.keep(slice(0))
            stepping[index] = memory, passage, observation
    if stepping:
        active, passages, observations = zip(*stepping.values(), strict=True)
        step = engine.update(engine.predict(active, passages), observations)
        results |= zip(stepping, step.results, strict=True)
    return [results[index] for index in range(len(memories))]


def _read(memory: Memory, frame: Frame) -> tuple[Passage, Observation]:
    assert frame.detections is not None
    stream, seconds, warp, embeddings = memory.stream, frame.seconds, frame.warp, frame.detections.embeddings
    if frame.image is not None:
        picture = getattr(frame.image, "picture", None) or look(frame.image, memory.sketches)
        stream.image_size = picture.size
        if stream.picture():
            warp = picture.warp if warp is None else warp
            if embeddings is None and len(frame.detections):
                embeddings = picture.describe(frame.detections.boxes)
    if len(memory.skipped):
        seconds += memory.skipped.seconds[0]
        warp = (np.eye(2, 3) if warp is None else warp) @ memory.skipped.warp[0]
    return Passage(seconds, warp), Observation(frame.detections, embeddings)


def _coast(memory: Memory, passage: Passage) -> Tracks:
    """Carry the reported boxes on, and leave the tracks as they are for the detector's next run."""
    tracks, warp = memory.stream.tracks, np.eye(2, 3) if passage.warp is None else passage.warp
    memory.skipped.keep(slice(0))
    memory.skipped.append(1, seconds=passage.seconds, warp=np.vstack([warp, [0, 0, 1]]))
    memory.stream.counters.skipped += 1
    points = tracks.point.copy()
    points[:, :2] += passage.seconds * tracks.filters[:, VELOCITY, STEADY, :2]
    return memory.stream.report(tracks.shown & (tracks.hits > 1), decode(warp_points(points, warp)), tracks.belief)
