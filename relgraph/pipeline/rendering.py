"""Drawing a recording's finished tracks, with the groups that hindsight finds in them."""

from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import pandas as pd

from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.pipeline.progress import Progress
from relgraph.relations import RelationObserver
from relgraph.tracking.run import read_frames
from relgraph.viz.film import filming


def render(
    path: Path,
    sequence: Sequence,
    tracks: BoxTable,
    groups: pd.DataFrame,
    observer: RelationObserver,
    caption: str = "",
    length: int | None = None,
) -> bool:
    """Write the overlay of a sequence, or of its first ``length`` frames. Returns False if Ctrl-C cut it short."""
    sequence = replace(sequence, frames=sequence.frames[:length])
    frames = read_frames(replace(sequence, detections=tracks), images=sequence.footage is not None)
    wanted, progress = (
        takewhile(lambda frame: length is None or frame[0] in sequence.frames, frames),
        Progress(sequence),
    )
    observer.reset()
    with filming(path, sequence, observer, groups, caption, lambda: progress.interrupted) as draw:
        progress.collect(wanted, draw)
    return not progress.interrupted
