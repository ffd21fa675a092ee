"""Who was matched, missed or switched when, as motmetrics logs it."""

from collections.abc import Iterable, Mapping

import motmetrics
import numpy as np
import pandas as pd

from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.evaluation.pairing import MATCH_OVERLAP, pair_frames, with_results


def event_log(sequences: Iterable[Sequence], results: Mapping[str, BoxTable]) -> pd.DataFrame:
    """One row an event, with the columns sequence, frame, event, true_id, track_id and overlap.

    motmetrics keeps a pair matched across a gap where TrackEval matches afresh, so their switches can differ.
    """
    logs = [_events(name, truth, tracks) for name, truth, tracks in with_results(sequences, results)]
    return pd.concat(logs, ignore_index=True)


def _events(name: str, truth: BoxTable, tracks: BoxTable) -> pd.DataFrame:
    accumulator = motmetrics.MOTAccumulator()
    for pair in pair_frames(name, truth, tracks):
        distances = np.where(pair.overlaps >= MATCH_OVERLAP, 1 - pair.overlaps, np.nan)
        accumulator.update(pair.true_ids, pair.result_ids, distances, frameid=pair.frame)
    events = accumulator.mot_events.reset_index()
    return pd.DataFrame(
        {
            "sequence": name,
            "frame": events["FrameId"],
            "event": events["Type"].astype(str),
            "true_id": events["OId"].astype("Int64"),
            "track_id": events["HId"].astype("Int64"),
            "overlap": 1 - events["D"],
        }
    )
