"""Which column of a box file without a header holds what: MOTChallenge's order, unless the values speak against it."""

import logging
from typing import NoReturn

import numpy as np
import pandas as pd

from relgraph.data.result_info import INFO_SUFFIX
from relgraph.data.sheet import Sheet
from relgraph.errors import InputError

log = logging.getLogger(__name__)

MOT_ORDER = ("frame", "id", "left", "top", "width", "height", "score")
SAMPLE = 500_000  # rows, by which the layout is judged
SMALLEST_BOX = 5  # pixels a side: a reading that gives less is not a likely one
ASK_FOR_HEADER = "name them in a header, such as frame,x1,y1,x2,y2,score or frame,id,left,top,width,height,score,class"


def layout_by_position(sheet: Sheet, first: int, needs_ids: bool) -> dict[str, int]:
    """The position of each column, counting from ``first``."""
    width = sheet.cells.shape[1] - first
    if width < 6:
        raise InputError(
            f"{sheet.path}, line {sheet.lines[0]}, field {width + 1}: a row needs {', '.join(MOT_ORDER[:6])}; "
            f"for other columns, {ASK_FOR_HEADER}"
        )
    if sheet.header is None:
        _refuse_row_numbers(sheet)
    layout = {name: first + offset for offset, name in enumerate(MOT_ORDER[:width])}
    rows = pd.DataFrame({name: sheet.numbers(column, name)[:SAMPLE].copy() for name, column in layout.items()})
    rows = rows[np.isfinite(rows.iloc[:, :6]).all(axis=1)]
    if len(rows) and not (width == 10 and sheet.path.with_suffix(INFO_SUFFIX).exists()):  # ours are beyond doubt
        _refuse_a_missing_id(sheet, rows, short=width < 9, needs_ids=needs_ids)
        _refuse_corners(sheet, rows, short=width < 9)
    if width >= 10:
        return layout | _last_three(sheet, first + 7)
    layout |= dict(zip(("class", "visibility"), range(first + 7, first + width), strict=False))
    if width == 8:  # no file of MOTChallenge's has eight fields
        log.info("%s has no header: reading it as %s", sheet.path, ",".join(layout))
    return layout


def _doubt(sheet: Sheet, reason: str) -> NoReturn:
    raise InputError(f"{sheet.path}: {reason}; to say what the columns are, {ASK_FOR_HEADER}")


def _last_three(sheet: Sheet, eighth: int) -> dict[str, int]:
    """Fields 8 to 10 are MOT15's position in the world, or else padding of -1 around a class and a visibility."""
    x, y, z = (np.nan_to_num(sheet.numbers(eighth + offset, "world position"), nan=-1) for offset in range(3))

    def is_visibility(values: np.ndarray) -> bool:
        shares = ((values == -1) | ((values >= 0) & (values <= 1))).all()
        return bool(shares and set(np.unique(values)) != {0, 1})  # which could be two classes

    if (x % 1 != 0).any():
        return {}
    if (x == -1).all() and is_visibility(z):  # as write_tracks writes
        return {"class": eighth + 1, "visibility": eighth + 2}
    if (z == -1).all() and is_visibility(y):
        return {"class": eighth, "visibility": eighth + 1}
    if any(np.ptp(values) for values in (x, y, z)):
        _doubt(sheet, "fields 8 to 10 are neither a position in the world nor -1, and one of them may be the class")
    return {}


def _refuse_row_numbers(sheet: Sheet) -> None:
    """A table saved with its index but no header has every column one place to the right."""
    cells = sheet.cells
    counts_rows = len(cells) > 1 and cells.shape[1] > 6 and np.array_equal(cells[0], np.arange(len(cells)))
    if not counts_rows:
        return
    counts_frames = cells[1].is_monotonic_increasing and cells[1].nunique() > 2
    if cells.shape[1] == 11 or (cells[2] == -1).all() or counts_frames:
        raise InputError(f"{sheet.path}: field 1 numbers the rows; save it without the index, or with a header")


def _refuse_a_missing_id(sheet: Sheet, rows: pd.DataFrame, short: bool, needs_ids: bool) -> None:
    """Without an id, field 2 is the left edge and field 6 a score or a class. Or field 2 is the class."""
    ids, heights = rows["id"], rows["height"]
    if 0 < heights.max() <= 1 and rows["width"].median() > 2:
        _doubt(sheet, "field 6 looks like a score, not a height")
    if not short or (ids == -1).all():
        return
    repeats = not needs_ids and rows.drop_duplicates().duplicated(["frame", "id"]).mean() > 0.3
    if repeats and ids.nunique() > 1 and ids.min() >= 0:
        _doubt(sheet, "field 2 repeats within a frame, so it looks like a class, not an id")
    counts_rows = len(rows) > 1 and (ids.diff() == 1).mean() >= 0.5
    if heights.max() > 100 or not 20 < ids.median() < 10_000 or counts_rows:
        return
    steps = rows.assign(step=rows["frame"].rank(method="dense")).sort_values("step").groupby("id")[["step", "left"]]
    change = steps.diff()
    lasts, moves = (change["step"] == 1).mean() >= 0.5, (change["left"].abs() > 0).mean() >= 0.25
    if not lasts or (ids.min() > 20 and not moves):
        _doubt(sheet, "field 2 looks like a coordinate, not an id")


def _refuse_corners(sheet: Sheet, rows: pd.DataFrame, short: bool) -> None:
    """A right edge lies beyond the left one and follows it about. A width seldom does the first, and not the second.

    With too little movement to tell, nine or ten fields speak for MOTChallenge's order, and fewer do not.
    """
    origin, far = rows[["left", "top"]].to_numpy(), rows[["width", "height"]].to_numpy()
    if (far > origin).all(axis=1).mean() < 0.95 or np.median(far - origin) < SMALLEST_BOX:
        return
    moved, as_size, as_corner = (np.linalg.norm(values.std(axis=0)) for values in (origin, far, far - origin))
    if as_size < 0.3 * moved or not origin.any():
        return
    follows = as_corner < 0.7 * as_size and moved > 0.1 * (far - origin).mean()
    readings_differ = np.median((far - origin).prod(axis=1) / np.maximum(far.prod(axis=1), 1e-9)) < 0.6
    if follows or (short and readings_differ):
        _doubt(sheet, "fields 5 and 6 look like a corner, not a width and a height")
    log.info("%s has no header: reading fields 5 and 6 as a width and a height, not as a corner", sheet.path)
