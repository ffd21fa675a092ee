"""Which column of a box file holds what: by the header's names, or else by MOTChallenge's order."""

import numpy as np

from relgraph.data.columns import BOX_FORMS, SPELLINGS, find_columns
from relgraph.data.sheet import Sheet
from relgraph.errors import InputError

MOT_ORDER = ("frame", "id", "left", "top", "width", "height", "score")


def layout_of(sheet: Sheet) -> dict[str, int]:
    """The position of the frame, of one form of the box, and of whichever other columns there are."""
    if sheet.header is None:
        _refuse_row_numbers(sheet)
        return _by_position(sheet, first=0)
    if all(name.isdigit() for name in sheet.header[1:]):  # pandas' default names, perhaps after its index
        return _by_position(sheet, first=int(sheet.header[0] != "0"))
    return _by_name(sheet, sheet.header)


def _by_name(sheet: Sheet, header: list[str]) -> dict[str, int]:
    found = find_columns(header)
    form = max(BOX_FORMS, key=lambda names: sum(name in found for name in names))
    for name in ("frame", *form):
        if name not in found:
            raise InputError(
                f"{sheet.path} has no {name} column; the names accepted are {', '.join(SPELLINGS[name].split())}. "
                "A box is x1,y1,x2,y2 or left,top,width,height or cx,cy,w,h"
            )
    if "video" in found and (videos := sheet.cells[found["video"]].nunique()) > 1:
        raise InputError(
            f"{sheet.path} holds {videos} videos, by its column {header[found['video']]!r}: save a file for each"
        )
    return {name: found[name] for name in ("frame", "id", *form, "score", "class", "visibility") if name in found}


def _by_position(sheet: Sheet, first: int) -> dict[str, int]:
    width = sheet.cells.shape[1] - first
    if width < 6:
        raise InputError(
            f"{sheet.path}, line {sheet.lines[0]}, field {width + 1}: a row needs {', '.join(MOT_ORDER[:6])}, "
            "unless a header names the columns"
        )
    layout = {name: first + offset for offset, name in enumerate(MOT_ORDER[:width])}
    eighth, ninth, tenth = range(first + 7, first + 10)
    if width == 8:
        layout["class"] = eighth
    elif width == 9:  # MOT17's ground truth
        layout |= {"class": eighth, "visibility": ninth}
    elif width >= 10:  # MOT15 has a position in the world here, which leaves no coordinate at -1 throughout
        x, y, z = (sheet.numbers(column, "world position") for column in (eighth, ninth, tenth))
        if (x == -1).all():  # as write_tracks writes
            layout |= {"class": ninth, "visibility": tenth}
        elif (y == -1).all() and (z == -1).all():
            layout["class"] = eighth
    return layout


def _refuse_row_numbers(sheet: Sheet) -> None:
    """A table saved with its index but no header has every column one place to the right."""
    cells = sheet.cells
    counts_rows = len(cells) > 1 and cells.shape[1] > 6 and np.array_equal(cells[0], np.arange(len(cells)))
    if not counts_rows:
        return
    counts_frames = cells[1].is_monotonic_increasing and cells[1].nunique() > 2
    if cells.shape[1] == 11 or (cells[2] == -1).all() or counts_frames:
        raise InputError(f"{sheet.path}: field 1 numbers the rows; save it without the index, or with a header")
