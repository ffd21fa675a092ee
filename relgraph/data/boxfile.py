"""Reading and writing box files. Their conventions become corners here, and nowhere else."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from relgraph.boxes import to_corners
from relgraph.data.classes import NO_CLASS, class_number, plain_name, tidy_name
from relgraph.data.header import layout_by_name
from relgraph.data.layout import ASK_FOR_HEADER, layout_by_position
from relgraph.data.limits import MAX_BOXES_PER_FRAME, MAX_FRAME
from relgraph.data.sheet import NUMBER, Sheet, read_sheet
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.files import replacing

log = logging.getLogger(__name__)

LARGEST_ID = 2**53 - 1  # past this, floats cannot tell neighbours apart
ROWS_PER_WRITE = 50_000
LABELS_FILE = "labels.txt"  # beside gt.txt, as CVAT exports it


def read_boxes(path: str | Path) -> BoxTable:
    """Read detections, tracks or ground truth, in the file's order. docs/formats.md lists the forms accepted."""
    return read_labelled(path)[0]


def read_tracks(path: str | Path) -> BoxTable:
    """Read boxes that must have identities, as results and ground truth do: each at most once in a frame.

    Rows with id -1, which some trackers give to boxes not yet confirmed, are left out and counted.
    """
    return read_labelled(path, needs_ids=True)[0]


def read_labelled(path: str | Path, needs_ids: bool = False) -> tuple[BoxTable, dict[int, str]]:
    """Read boxes, or with ``needs_ids`` tracks, and the name of each class number that the file names."""
    sheet = read_sheet(Path(path))
    table, names = _to_table(sheet, needs_ids)
    if sheet.path.name == "gt.txt" and not names:
        names = _listed_names(sheet, table.classes)
    return _tracks(sheet, table) if needs_ids else table, names


def _tracks(sheet: Sheet, table: BoxTable) -> BoxTable:
    path, known = sheet.path, table.ids != -1
    if len(table) and not known.any():
        raise InputError(f"{path} has no identities (every id is -1 or absent): this is a detection file")
    table, lines = (table, sheet.lines) if known.all() else (table[known], sheet.lines[known])
    if repeat := repeated_identity(table):
        first, second = repeat
        raise InputError(
            f"{path}, lines {lines[first]} and {lines[second]}: "
            f"id {table.ids[first]} appears twice in frame {table.frames[first]}"
        )
    if (broken := ~np.isfinite(table.boxes).all(axis=1)).any():
        raise InputError(f"{path}, line {lines[broken.argmax()]}: a coordinate of the box is missing or infinite")
    if not known.all():
        log.warning("%s: left out %d of %d rows, which have no identity (id -1)", path, (~known).sum(), len(known))
    return table


def _listed_names(sheet: Sheet, classes: np.ndarray) -> dict[int, str]:
    """The names in ``labels.txt``, one a line for the classes from 1."""
    path = sheet.path.with_name(LABELS_FILE)
    if not path.is_file():
        return {}
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    names = dict(enumerate(filter(None, map(tidy_name, lines)), 1))
    if (unlisted := ~np.isin(classes, (NO_CLASS, *names))).any():
        row = unlisted.argmax()
        raise InputError(
            f"{sheet.path}, line {sheet.lines[row]}: the class is {classes[row]}, but {path} names 1 to {len(names)}"
        )
    return names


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
    _write(path, tracks, np.lexsort((tracks.ids, tracks.frames)), "-1,%d,%.5g")


def write_detections(path: str | Path, detections: BoxTable) -> None:
    """Write the columns of :func:`write_tracks` with every id -1, as in MOTChallenge's ``det.txt``."""
    unnamed = replace(detections, ids=np.full(len(detections), -1))
    _write(path, unnamed, np.argsort(detections.frames, kind="stable"), "-1,%d,%.5g")


def write_truth(path: str | Path, truth: BoxTable) -> None:
    """Write MOT17's nine columns. A box of unknown class is a pedestrian."""
    classes = np.where(truth.classes == -1, 1, truth.classes)
    _write(path, replace(truth, classes=classes), np.arange(len(truth)), "%d,%.5g")


def _write(path: str | Path, table: BoxTable, order: np.ndarray, last_fields: str) -> None:
    row_format = "%d,%d,%.3f,%.3f,%.3f,%.3f,%.6g," + last_fields + "\n"
    with replacing(path) as scratch, scratch.open("w", newline="\n") as file:
        for start in range(0, len(table), ROWS_PER_WRITE):
            part = table[order[start : start + ROWS_PER_WRITE]]
            x1, y1, x2, y2 = part.boxes.T
            columns = (part.frames, part.ids, x1, y1, x2 - x1, y2 - y1, part.scores, part.classes, part.visibility)
            file.writelines(map(row_format.__mod__, zip(*(column.tolist() for column in columns), strict=True)))


def _to_table(sheet: Sheet, needs_ids: bool) -> tuple[BoxTable, dict[int, str]]:
    if sheet.cells.empty:
        return BoxTable.of([], []), {}
    header = sheet.header
    if header is None:
        layout = layout_by_position(sheet, 0, needs_ids)
    elif all(name.isdigit() for name in header[1:]):  # pandas' default names, perhaps after its index
        layout = layout_by_position(sheet, int(header[0] != "0"), needs_ids)
    else:
        layout = layout_by_name(sheet, header, needs_ids)
    if not needs_ids and header and "id" in layout and sheet.is_text(layout["id"]):
        del layout["id"]

    def optional(name: str, default: float) -> np.ndarray:
        if name not in layout or sheet.cells[layout[name]].isna().all():
            return np.full(len(sheet.lines), default)
        return sheet.numbers(layout[name], name)

    frames = _frames(sheet, layout["frame"])
    ids = optional("id", -1)
    ids = np.where(np.isnan(ids), -1, ids)
    if "id" in layout:
        hint = "" if header else f"; if the columns are not in MOTChallenge's order, {ASK_FOR_HEADER}"
        sheet.refuse(~_is_whole(ids), layout["id"], "id", f"is not a whole number below 2^53{hint}")
    visibility = optional("visibility", -1)
    if "predicted" in layout:
        predicted = sheet.cells[layout["predicted"]].astype(str).str.lower().isin(("1", "1.0", "true", "yes"))
        visibility = np.where(predicted, 0, visibility)
    classes, names = _classes(sheet, layout) if "class" in layout else (NO_CLASS, {})
    table = BoxTable.of(
        frames,
        _corners(sheet, layout),
        ids,
        optional("score", 1),
        classes,
        -1 if (visibility > 1).any() else np.nan_to_num(visibility, nan=-1),  # some trackers put a row number there
    )
    return table, names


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
    return np.hstack([origin, origin + size])


def _classes(sheet: Sheet, layout: dict[str, int]) -> tuple[np.ndarray, dict[int, str]]:
    """Class numbers, and the names of those that have one. A column may mix names with numbers."""
    column = layout["class"]
    codes, values = pd.factorize(sheet.cells[column])
    numbers = pd.to_numeric(pd.Series(values), "coerce").to_numpy(float, copy=True)
    names: dict[int, str] = {}
    for code in np.flatnonzero(np.isnan(numbers)):
        name = tidy_name(str(values[code]))
        numbers[code] = np.nan if NUMBER.fullmatch(name) else class_number(name) if name else NO_CLASS
        if numbers[code] >= 0:
            names.setdefault(int(numbers[code]), name)
    classes = np.append(numbers, NO_CLASS)[codes]
    sheet.refuse(~_is_whole(classes), column, "class", "is not a whole number")
    if "class_name" in layout:
        pairs = pd.DataFrame({"number": classes, "name": sheet.cells[layout["class_name"]]}).dropna().drop_duplicates()
        for row, number, name in pairs[pairs["number"] != NO_CLASS].itertuples():
            if plain_name(names.setdefault(int(number), tidy_name(name))) != plain_name(name):
                reason = f"is a second name for class {number:.0f}"
                sheet.refuse(np.arange(len(classes)) == row, layout["class_name"], "class name", reason)
    return classes, names
