"""Who was matched, missed or switched when, as motmetrics logs it."""

from collections.abc import Iterable, Mapping

import motmetrics
import numpy as np
import pandas as pd

from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.evaluation.matching import MATCH_OVERLAP
from relgraph.evaluation.pairing import Part, identified, pair_classes, pair_frames


def event_log(sequences: Iterable[Sequence], results: Mapping[str, BoxTable]) -> pd.DataFrame:
    """One row an event, with the columns sequence, frame, event, true_id, track_id and overlap, and class if several.

    motmetrics keeps a pair matched across a gap where TrackEval matches afresh, so their switches can differ.
    """
    return events_of(pair_classes(sequences, identified(results)))


def events_of(parts: list[Part]) -> pd.DataFrame:
    """The table of :func:`event_log`."""
    events = pd.concat(map(_events, parts), ignore_index=True)
    if len({part.label for part in parts}) == 1:
        return events.drop(columns="class")
    order = np.lexsort((events["frame"], pd.factorize(events["sequence"])[0]))
    return events.iloc[order].reset_index(drop=True)


def _events(part: Part) -> pd.DataFrame:
    accumulator = motmetrics.MOTAccumulator()
    for pair in pair_frames(part):
        distances = np.where(pair.overlaps >= MATCH_OVERLAP, 1 - pair.overlaps, np.nan)
        accumulator.update(pair.true_ids, pair.result_ids, distances, frameid=pair.frame)
    events = accumulator.mot_events.reset_index()
    return pd.DataFrame(
        {
            "sequence": part.sequence,
            "frame": events["FrameId"],
            "event": events["Type"].astype(str),
            "true_id": events["OId"].astype("Int64"),
            "track_id": events["HId"].astype("Int64"),
            "overlap": 1 - events["D"],
            "class": part.label.removeprefix("class "),
        }
    )
