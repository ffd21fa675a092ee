"""Delimited text as scripts and spreadsheets write it, with every cell traceable to its line."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress, islice
from pathlib import Path

import numpy as np
import pandas as pd

from relgraph.data.columns import find_columns
from relgraph.errors import InputError

SEPARATORS = ";\t|, "  # in order of preference, since a comma may be a decimal mark and a space may be padding
PADDING = SEPARATORS + '"\xa0'
BLOCK = 1 << 23  # characters
NUMBER = re.compile(r"[-+]?[.,]?\d[-+.,\deE]*|nan|NaN")


@dataclass(frozen=True)
class Sheet:
    """A table of cells.

    Attributes:
        path: The file it came from.
        header: The names of its columns, if it has any.
        cells: Its rows. Columns are numbered from 0, and a blank cell is NaN.
        lines: Each row's line in the file, from 1.
        decimal: Its decimal mark.
    """

    path: Path
    header: list[str] | None
    cells: pd.DataFrame
    lines: np.ndarray
    decimal: str = "."

    def numbers(self, column: int, name: str) -> np.ndarray:
        """A column as floats. ``name`` is what an error calls it."""
        cells = self.cells[column]
        if pd.api.types.is_numeric_dtype(cells):
            return cells.to_numpy(float)
        text = cells.fillna("").astype(str).str.strip()
        if self.decimal == ",":  # in a long file, the other blocks' cells are numbers already
            text = text.mask(cells.map(type) == str, text.str.translate(str.maketrans(",.", ".,")))  # noqa: E721
        values = pd.to_numeric(text, "coerce")
        hint = " in a file with decimal commas; remove any thousands separators" if self.decimal == "," else ""
        self.refuse((values.isna() & (text != "")).to_numpy(), column, name, f"is not a number{hint}")
        return values.to_numpy(float)

    def is_text(self, column: int) -> bool:
        """Whether a column holds no number."""
        cells = self.cells[column]
        if pd.api.types.is_numeric_dtype(cells):
            return False
        return not any(NUMBER.fullmatch(str(cell).strip()) for cell in cells.dropna().unique())

    def refuse(self, bad: np.ndarray, column: int, name: str, reason: str) -> None:
        """Raise an error that points at the first bad cell of a column, if there is one."""
        if bad.any():
            row = int(bad.argmax())
            cell = self.cells[column].iloc[row]
            shown = "an empty value" if pd.isna(cell) else repr(str(cell)[:40])
            raise InputError(f"{self.path}, line {self.lines[row]}, field {column + 1} ({name}): {shown} {reason}")


def read_sheet(path: Path) -> Sheet:
    """Read a table, passing over blank rows, ``#`` comments and titles above it."""
    try:
        blocks = _blocks(path)
        first, numbers = next(blocks, ([], np.empty(0, int)))
        header, separator, start = _find_header(path, first[:100])
        parts, lines, width, decimal = [], [], 0, ""
        for block, block_lines in chain([(first[start:], numbers[start:])], blocks):
            kept = [row[0] != "#" for row in block]
            if rows := list(compress(block, kept)):
                separator, width = (separator, width) if width else _find_form(header, separator, rows[0])
                lines.append(block_lines[kept])
                cells, decimal = _parse(path, rows, lines[-1], separator, width, decimal)
                parts.append(cells)
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{path} is not a table: {str(error).strip()}") from error
    if not parts:
        return Sheet(path, header, pd.DataFrame(), np.empty(0, int))
    cells = pd.concat(parts, ignore_index=True)
    return Sheet(path, header and header[:width], cells, np.concatenate(lines), decimal or ".")


def _blocks(path: Path) -> Iterator[tuple[list[str], np.ndarray]]:
    """The lines that are not blank with their numbers, some at a time: as text they take ten times the memory."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        passed = 0
        while text := file.read(BLOCK) + file.readline():
            if "\0" in text:
                raise InputError(f"{path} is not UTF-8 text: save it as CSV in UTF-8")
            lines = text.split("\n")
            filled = [bool(line.lstrip(PADDING)) for line in lines]
            if any(filled):
                yield list(compress(lines, filled)), passed + 1 + np.flatnonzero(filled)
            passed += len(lines) - 1


def _split(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    return [field.strip() for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _find_header(path: Path, lines: list[str]) -> tuple[list[str] | None, str, int]:
    """The column names among a file's first lines, its separator, and the index of the first row of values."""
    above: list[str] = []
    sniffer, separator = csv.Sniffer(), ","
    sniffer.preferred = list(SEPARATORS)
    for index, line in enumerate(lines):
        with suppress(csv.Error):  # a title may have no separator
            separator = sniffer.sniff(line.strip("# \t").replace('"', "")[:200], SEPARATORS).delimiter
        fields = _split(line.lstrip("# "), separator)
        filled = [field for field in fields if field]
        if len(find_columns(fields)) >= 3 or (len(filled) > 5 and filled == [str(n) for n in range(len(filled))]):
            return fields, separator, index + 1  # the numbers are pandas' default names
        if not line.startswith("#") and sum(bool(NUMBER.fullmatch(field)) for field in filled) >= min(4, len(filled)):
            return above if len(above) == len(fields) and all(above[1:]) else None, separator, index
        above = [] if line.startswith("#") else fields
    if any(not line.startswith("#") for line in lines):
        raise InputError(f"{path} is not a table of boxes: it starts with {lines[0][:40]!r}")
    return None, separator, len(lines)


def _find_form(header: list[str] | None, separator: str, row: str) -> tuple[str, int]:
    """The separator of the rows of values, and their width. NumPy's header is free text, and may have another."""
    fitting = (mark for mark in separator + SEPARATORS if header and len(_split(row, mark)) == len(header))
    if (separator := next(fitting, separator)) == " ":
        row = " ".join(row.split())
    return separator, max(index for index, field in enumerate(header or _split(row, separator), 1) if field)


def _parse(
    path: Path, rows: list[str], lines: np.ndarray, separator: str, width: int, decimal: str
) -> tuple[pd.DataFrame, str]:
    """The cells of some rows, and the decimal mark, which is empty until a row has had one."""
    if separator == " ":
        rows = [" ".join(row.split()) for row in rows]
    _check_widths(path, rows, lines, separator, width)
    read = partial(pd.read_csv, sep=separator, header=None, usecols=range(width), skipinitialspace=True)
    if not decimal:  # it is the one with which pandas finds more numbers, in rows that have either
        comma, marks = ('"', ".,") if separator == "," else (",", ",.")
        sample = "\n".join(row for mark in (comma, ".") for row in islice((row for row in rows if mark in row), 300))
        trials = {mark: read(io.StringIO(sample), decimal=mark) for mark in marks if comma in sample}
        decimal = max(trials, key=lambda mark: trials[mark].select_dtypes("number").size, default=sample and ".")
    cells = read(io.BytesIO("\n".join(rows).encode()), decimal=decimal or ".", low_memory=False)
    if len(cells) != len(rows):
        raise InputError(f"{path} has a quotation mark that is not closed on its line")
    for column in cells.select_dtypes("int64"):
        cells[column] = pd.to_numeric(cells[column], downcast="integer")
    return cells, decimal


def _check_widths(path: Path, rows: list[str], lines: np.ndarray, separator: str, width: int) -> None:
    """Refuse a row that is cut off or runs on. Only the first row, and rows unlike it, need to be split."""
    counts = np.array([row.count(separator) for row in rows])
    for row in [0, *np.flatnonzero(counts != counts[0])]:
        fields = _split(rows[row], separator)
        where = f"{path}, line {lines[row]}"
        if len(fields) < width:
            raise InputError(
                f"{where}, field {len(fields) + 1}: the row is cut off, with {len(fields)} of {width} fields"
            )
        if any(fields[width:]):
            raise InputError(f"{where}, field {width + 1}: the row has {len(fields)} fields, but the table has {width}")
