"""Reading and writing box files. Their conventions become corners here, and nowhere else."""

import logging
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from relgraph.boxes import to_corners
from relgraph.data.layout import MOT_ORDER, layout_of
from relgraph.data.limits import MAX_BOXES_PER_FRAME, MAX_FRAME
from relgraph.data.sheet import Sheet, read_sheet
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.files import replacing

log = logging.getLogger(__name__)

LARGEST_ID = 2**53 - 1  # past this, floats cannot tell neighbours apart
ROWS_PER_WRITE = 50_000


def read_boxes(path: str | Path) -> BoxTable:
    """Read detections, tracks or ground truth, in the file's order. docs/formats.md lists the forms accepted."""
    return read_labelled(path)[0]


def read_tracks(path: str | Path) -> BoxTable:
    """Read boxes that must have identities, as results and ground truth do: each at most once in a frame."""
    return read_labelled(path, needs_ids=True)[0]


def read_labelled(path: str | Path, needs_ids: bool = False) -> tuple[BoxTable, dict[int, str]]:
    """Read boxes, or with ``needs_ids`` tracks, and the name of each class number that the file names."""
    sheet = read_sheet(Path(path))
    table, names = _to_table(sheet, needs_ids)
    if needs_ids:
        _check_tracks(sheet, table)
    return table, names


def _check_tracks(sheet: Sheet, table: BoxTable) -> None:
    path = sheet.path
    if len(table) and (table.ids == -1).all():
        raise InputError(f"{path} has no identities (every id is -1 or absent): this is a detection file")
    if repeat := repeated_identity(table):
        first, second = repeat
        raise InputError(
            f"{path}, lines {sheet.lines[first]} and {sheet.lines[second]}: "
            f"id {table.ids[first]} appears twice in frame {table.frames[first]}"
        )
    if (broken := ~np.isfinite(table.boxes).all(axis=1)).any():
        raise InputError(f"{path}, line {sheet.lines[broken.argmax()]}: a coordinate of the box is missing or infinite")


def repeated_identity(table: BoxTable) -> tuple[int, int] | None:
    """Two rows that have the same identity in the same frame, if there are any."""
    order = np.lexsort((table.ids, table.frames))
    repeats = np.flatnonzero((np.diff(table.frames[order]) == 0) & (np.diff(table.ids[order]) == 0))
    return (order[repeats[0]], order[repeats[0] + 1]) if len(repeats) else None


def write_tracks(path: str | Path, tracks: BoxTable) -> None:
    """Write MOTChallenge's ten columns, sorted by frame and identity.

    The benchmark ignores the last two in 2D, so they hold the class and the visibility (0 for a predicted box).
    The eighth stays -1, because TrackEval refuses any class there but pedestrians.
    """
    tracks = tracks[np.lexsort((tracks.ids, tracks.frames))]
    _write(path, tracks, tracks.ids, "-1,%d,%.5g")


def write_detections(path: str | Path, detections: BoxTable) -> None:
    """Write the columns of :func:`write_tracks` with every id -1, as in MOTChallenge's ``det.txt``."""
    detections = detections[np.argsort(detections.frames, kind="stable")]
    _write(path, detections, np.full(len(detections), -1), "-1,%d,%.5g")


def write_truth(path: str | Path, truth: BoxTable) -> None:
    """Write MOT17's nine columns. A box of unknown class is a pedestrian."""
    classes = np.where(truth.classes == -1, 1, truth.classes)
    _write(path, BoxTable(**vars(truth) | {"classes": classes}), truth.ids, "%d,%.5g")


def _write(path: str | Path, table: BoxTable, ids: np.ndarray, last_fields: str) -> None:
    row_format = "%d,%d,%.3f,%.3f,%.3f,%.3f,%.6g," + last_fields + "\n"
    x1, y1, x2, y2 = table.boxes.T
    columns = (table.frames, ids, x1, y1, x2 - x1, y2 - y1, table.scores, table.classes, table.visibility)
    with replacing(path) as scratch, scratch.open("w", newline="\n") as file:
        for start in range(0, len(table), ROWS_PER_WRITE):
            rows = zip(*(column[start : start + ROWS_PER_WRITE].tolist() for column in columns), strict=True)
            file.writelines(row_format % row for row in rows)


def _to_table(sheet: Sheet, needs_ids: bool) -> tuple[BoxTable, dict[int, str]]:
    if sheet.cells.empty:
        return BoxTable.of([], []), {}
    layout = layout_of(sheet)
    if not needs_ids and sheet.header and "id" in layout and _is_text(sheet.cells[layout["id"]]):
        del layout["id"]

    def optional(name: str, default: float) -> np.ndarray:
        if name not in layout or sheet.cells[layout[name]].isna().all():
            return np.full(len(sheet.lines), default)
        return sheet.numbers(layout[name], name)

    frames = _frames(sheet, layout["frame"])
    ids = optional("id", -1)
    ids = np.where(np.isnan(ids), -1, ids)
    if "id" in layout:
        hint = "" if sheet.header else "; if the columns are not in MOTChallenge's order, name them in a header"
        sheet.refuse(~_is_whole(ids), layout["id"], "id", f"is not a whole number below 2^53{hint}")
    visibility = optional("visibility", -1)
    classes, names = _classes(sheet, layout["class"]) if "class" in layout else (-1, {})
    table = BoxTable.of(
        frames,
        _corners(sheet, layout),
        ids,
        optional("score", 1),
        classes,
        -1 if (visibility > 1).any() else np.nan_to_num(visibility, nan=-1),  # some trackers put a row number there
    )
    return table, names


def _is_text(cells: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(cells) and pd.to_numeric(cells, "coerce").isna().all()


def _is_whole(values: np.ndarray) -> np.ndarray:
    return (values == np.rint(values)) & (np.abs(values) <= LARGEST_ID)


def _frames(sheet: Sheet, column: int) -> np.ndarray:
    frames = sheet.numbers(column, "frame")
    bad = ~_is_whole(frames) | (frames < 0) | (frames > MAX_FRAME)
    sheet.refuse(bad, column, "frame", f"is not a whole number from 0 to {MAX_FRAME:,}")
    numbers, counts = np.unique(frames, return_counts=True)
    if counts.max() > MAX_BOXES_PER_FRAME:
        raise InputError(
            f"{sheet.path}: frame {numbers[counts.argmax()]:.0f} has {counts.max():,} boxes, "
            f"and the limit is {MAX_BOXES_PER_FRAME:,}"
        )
    return frames


def _corners(sheet: Sheet, layout: dict[str, int]) -> np.ndarray:
    def columns(*names: str) -> np.ndarray:
        return np.column_stack([sheet.numbers(layout[name], name) for name in names])

    if "right" in layout:
        return columns("left", "top", "right", "bottom")
    if "centre_x" in layout:
        return to_corners(columns("centre_x", "centre_y", "width", "height"))
    origin, size = columns("left", "top"), columns("width", "height")
    if sheet.header is None:
        _refuse_other_orders(sheet, origin, size)
    return np.hstack([origin, origin + size])


def _refuse_other_orders(sheet: Sheet, origin: np.ndarray, size: np.ndarray) -> None:
    """Widths do not follow the left edge about as a right edge does, and heights are not all between 0 and 1."""
    whole = np.isfinite(origin + size).all(axis=1)
    origin, size = origin[whole], size[whole]
    advice = f"name the columns in a header, or put them in the order {', '.join(MOT_ORDER)}"
    if len(size) and 0 < size[:, 1].max() <= 1 and np.median(size[:, 0]) > 2:
        raise InputError(f"{sheet.path}: field 6 looks like a score, not a height; {advice}")
    moves = len(np.unique(origin[:, 0])) >= 5 and origin[:, 0].std() > 0.1 * (size - origin)[:, 0].mean()
    if moves and (size > origin).all() and (size - origin)[:, 0].std() < 0.7 * size[:, 0].std():
        raise InputError(f"{sheet.path}: fields 5 and 6 look like a corner, not a width and a height; {advice}")


def _classes(sheet: Sheet, column: int) -> tuple[np.ndarray, dict[int, str]]:
    """Class numbers. People are 1, as in MOTChallenge; any other name becomes a checksum, the same in every file."""
    cells = sheet.cells[column]
    if _is_text(cells):
        codes, names = pd.factorize(cells.str.normalize("NFKC").str.strip().str.lower())
        numbers = [1 if name in ("person", "pedestrian") else zlib.crc32(name.encode()) % 10**7 for name in names]
        log.info("%s: classes are numbered %s", sheet.path, dict(zip(names[:20], numbers, strict=False)))
        return np.array([*numbers, -1])[codes], dict(zip(numbers, names, strict=True))
    classes = sheet.numbers(column, "class")
    classes = np.where(np.isnan(classes), -1, classes)
    sheet.refuse(~_is_whole(classes), column, "class", "is not a whole number")
    return classes, {}
