"""A pass over a sequence, with a progress bar, that Ctrl-C ends early."""

from collections.abc import Callable

from tqdm import tqdm

from relgraph.data.result_info import ResultInfo
from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.tracking.run import Frames


class Progress:
    """One pass.

    Attributes:
        frames: How many frames it finished.
        interrupted: Whether Ctrl-C cut it short.
    """

    def __init__(self, sequence: Sequence) -> None:
        self.sequence, self.frames, self.interrupted = sequence, 0, False

    def collect(self, frames: Frames, draw: Callable[..., None] | None = None) -> BoxTable:
        """Join the frames' boxes, as far as the user lets them come."""
        tables, numbers, image = [], self.sequence.frames, None
        with tqdm(desc=self.sequence.name, total=len(numbers), unit="frame", leave=False, disable=None) as bar:
            try:
                for number, image, table in frames:
                    if draw:
                        draw(number, image, table)
                    if len(table):
                        tables.append(table)
                    self.frames = number + 1 - numbers.start
                    bar.update(self.frames - bar.n)
                self.frames = len(numbers) if image is None else self.frames  # footage decides its own length
            except KeyboardInterrupt:
                self.interrupted = True
                if not self.frames:
                    raise
        return BoxTable.concatenate(tables)

    def info(self, boxes: BoxTable, whole_input: bool = True) -> ResultInfo:
        """The description of the boxes that came of this pass."""
        sequence, used = self.sequence, set(boxes.classes.tolist())
        frames = range(sequence.frames.start, sequence.frames.start + self.frames)
        names = {number: name for number, name in sequence.class_names.items() if number in used}
        times = None if sequence.times is None else sequence.times[: self.frames]
        complete = whole_input and not self.interrupted
        return ResultInfo(sequence.frame_rate, frames, sequence.image_size, names, times, complete)
