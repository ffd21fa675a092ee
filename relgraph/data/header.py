"""Which column of a box file holds what, by its header. A doubt is an error, and a choice is told."""

import logging
import re

from relgraph.data.columns import BOX_FORMS, HINTS, SPELLINGS, UNRELATED, VAGUE, find_columns, plain
from relgraph.data.images import IMAGE_SUFFIXES
from relgraph.data.sheet import Sheet
from relgraph.errors import InputError

log = logging.getLogger(__name__)

EXAMPLE = "frame,id,x1,y1,x2,y2,score,class"
USUAL_CLASSES = ("person", "pedestrian", "player", "ball", "car", "truck", "bus", "bicycle", "vehicle", "dog", "cat")


def layout_by_name(sheet: Sheet, header: list[str], needs_ids: bool) -> dict[str, int]:
    """The position of the frame, of one form of the box, and of whichever other columns there are."""
    found = find_columns(header)
    form = max(BOX_FORMS, key=lambda names: sum(name in found for name in names))
    for name in ("frame", *form):
        if name not in found:
            raise InputError(
                f"{sheet.path} has no {name} column; the names accepted are {', '.join(SPELLINGS[name].split())}. "
                "A box is x1,y1,x2,y2 or left,top,width,height or cx,cy,w,h"
            )
    for column in found.get("video", ()):
        if (videos := sheet.cells[column].nunique()) > 1:
            raise InputError(
                f"{sheet.path} holds {videos} videos, by its column {header[column]!r}: save a file for each"
            )
    taken = {column for columns in found.values() for column in columns}
    spare = [at for at, name in enumerate(header) if at not in taken and not re.fullmatch(UNRELATED, plain(name))]
    found["class"] = [column for column in found.get("class", ()) if not _names_images(sheet, column)]
    for name in HINTS:
        if not found.get(name):
            found[name] = [column for column in spare if _resembles(sheet, header, column, name)]
            spare = [column for column in spare if column not in found[name]]
            if len(found[name]) == 1:
                log.info("%s: reading the column %r as the %s", sheet.path, header[found[name][0]], name)
    words = [column for column in found["class"] if sheet.is_text(column)]
    if numbers := [column for column in found["class"] if column not in words]:
        found["class"], found["class_name"] = numbers, [at for at in words if _goes_with(sheet, header, at, numbers[0])]
    wanted = ("frame", "id", *form, "score", "class", "class_name", "visibility", "predicted")
    layout = {name: _only(sheet, header, name, found[name]) for name in wanted if found.get(name)}
    _account_for(sheet, header, spare, [name for name in HINTS if name not in layout], needs_ids)
    return layout


def _names_images(sheet: Sheet, column: int) -> bool:
    return str(sheet.cells[column].iloc[0]).lower().endswith(tuple(IMAGE_SUFFIXES))


def _goes_with(sheet: Sheet, header: list[str], words: int, numbers: int) -> bool:
    """A column called just ``name`` gives the classes' names only if it has one for each number."""
    return plain(header[words]) not in VAGUE or sheet.cells.groupby(numbers)[words].nunique().max() <= 1


def _resembles(sheet: Sheet, header: list[str], column: int, name: str) -> bool:
    """Whether a column of no listed name could be the score or the class, by its name and its values."""
    hinted = bool(re.search(HINTS[name], plain(header[column])))
    if name == "score":
        return hinted and not sheet.is_text(column)
    values = [str(value).strip().lower() for value in sheet.cells[column].dropna().unique()[:1000]]
    if sheet.is_text(column):
        return hinted or any(value in USUAL_CLASSES for value in values)
    return hinted and all(re.fullmatch(r"-?\d+(\.0)?", value) for value in values)


def _only(sheet: Sheet, header: list[str], name: str, columns: list[int]) -> int:
    """The one column for a field, of all whose names fit it."""
    filled = [column for column in columns if sheet.cells[column].notna().any()] or columns
    first, *others = [column for column in filled if plain(header[column]) not in VAGUE] or filled
    for other in others:
        if not sheet.cells[first].astype(object).equals(sheet.cells[other].astype(object)):
            raise InputError(
                f"{sheet.path}: the columns {header[first]!r} and {header[other]!r} differ, and either could be the "
                f"{name.replace('_', ' ')}; keep one in the header, as in {EXAMPLE}"
            )
    if len(filled) > len(others) + 1 or (name, plain(header[first])) == ("class", "name"):
        log.info("%s: reading the column %r as the %s", sheet.path, header[first], name.replace("_", " "))
    return first


def _account_for(sheet: Sheet, header: list[str], spare: list[int], missing: list[str], needs_ids: bool) -> None:
    """Unknown columns pass without a word only if nothing is missing that they might hold."""
    if "score" in missing and not needs_ids:
        for column, values in sheet.cells[spare].select_dtypes(float).items():
            if values.nunique() > 1 and values.min() >= 0 and values.max() <= 1 and (values % 1 > 0).any():
                raise InputError(
                    f"{sheet.path} has no score column, but {header[column]!r} looks like one: "
                    f"remove it, or call it score in the header, as in {EXAMPLE}"
                )
    if missing and spare:
        ignored = ", ".join(repr(header[column]) for column in spare[:8])
        log.info("%s: found no %s column, and ignored %s", sheet.path, " or ".join(missing), ignored)
