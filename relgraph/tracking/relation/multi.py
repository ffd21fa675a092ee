"""The relation tracker for many cameras at once."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch_geometric.data import Data

from relgraph.errors import InputError
from relgraph.tracking.relation.engine import Engine
from relgraph.tracking.relation.frames import track_frames
from relgraph.tracking.relation.memory import Memory, load_memories, save_memories
from relgraph.tracking.relation.records import COLUMNS
from relgraph.tracking.result import Tracks
from relgraph.tracking.scores import MIN_SCORE
from relgraph.tracking.stream import Frame, Stream

Name = str | int


class MultiStreamTracker:
    """Tracks any number of named streams in one batch, each as a :class:`RelationTracker` of its own would.

    A stream joins with its first frame, pauses while ``update`` gets none for it, and leaves by :meth:`remove`.

    Args:
        frame_rate: Frames a second, of streams that were not added with their own.
        image_size: Their width and height in pixels, if known.
        min_score: Boxes whose score, as a probability, is under this are ignored.
        settings: Those of :class:`~relgraph.tracking.relation.RelationTracker`, such as ``model`` and ``device``.
    """

    def __init__(
        self,
        frame_rate: float = 30.0,
        image_size: tuple[int, int] | None = None,
        min_score: float = MIN_SCORE,
        **settings: Any,
    ) -> None:
        self.engine, self._default = Engine(**settings), Stream(frame_rate, image_size, min_score, COLUMNS)
        self._memories: dict[Name, Memory] = {}

    @property
    def streams(self) -> dict[Name, Stream]:
        """The streams by name, each with its ``counters``."""
        return {name: memory.stream for name, memory in self._memories.items()}

    def add(self, name: Name, frame_rate: float | None = None, image_size: tuple[int, int] | None = None) -> Stream:
        """Let a stream join with its own frame rate or image size."""
        if name in self._memories:
            raise InputError(f"there is a stream {name!r} already: remove it first")
        self._memories[name] = self._open(name, frame_rate, image_size)
        return self._memories[name].stream

    def remove(self, name: Name) -> None:
        """Forget a stream. If its name comes again, it starts afresh."""
        self._memory(name)
        del self._memories[name]

    def reset(self) -> None:
        """Forget all streams."""
        self._memories.clear()

    def update(self, frames: Mapping[Name, Any]) -> dict[Name, Tracks]:
        """Track the next frame of some streams. If any is refused, none is tracked.

        Args:
            frames: For each name, the arguments of :meth:`RelationTracker.update`: a tuple such as ``(boxes, scores)``,
                a dictionary of keywords, or the boxes alone.
        """
        memories = {name: self._memories.get(name) or self._open(name) for name in frames}
        checked = [_check(name, memory.stream, frames[name]) for name, memory in memories.items()]
        self._memories |= memories
        accepted = [memory.stream.accept(frame) for memory, frame in zip(memories.values(), checked, strict=True)]
        return dict(zip(memories, track_frames(self.engine, list(memories.values()), accepted), strict=True))

    def graph(self, name: Name) -> Data:
        """A stream's last graph, as :attr:`RelationTracker.graph`."""
        return self._memory(name).graph()

    def save_state(self, path: str | Path) -> None:
        """Write all streams, with their names, frame rates and sizes."""
        save_memories(path, type(self).__name__, self.engine.model, self._memories)

    def load_state(self, path: str | Path) -> None:
        """Replace all streams by those that a tracker with the same model saved."""
        self._memories = load_memories(path, type(self).__name__, self.engine.model, self._default)

    def _open(self, name: Name, frame_rate: float | None = None, image_size: tuple[int, int] | None = None) -> Memory:
        if not isinstance(name, str | int):
            raise InputError(f"a stream's name is text or a whole number; got {name!r}")
        default = self._default
        rate, size = default.frame_rate if frame_rate is None else frame_rate, image_size or default.image_size
        return Memory(Stream(rate, size, default.min_score, COLUMNS), self.engine.model)

    def _memory(self, name: Name) -> Memory:
        if name not in self._memories:
            raise InputError(f"there is no stream {name!r}")
        return self._memories[name]


def _check(name: Name, stream: Stream, given: Any) -> Frame:
    try:
        if isinstance(given, Mapping):
            frame = stream.check(**given)
        else:
            frame = stream.check(*given) if isinstance(given, tuple) else stream.check(given)
        if frame.detections is None:
            raise InputError("it needs boxes; pass [] for a frame that has none")
    except InputError as error:
        raise InputError(f"stream {name!r}: {error}") from error
    return frame
