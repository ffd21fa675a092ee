"""Scores as a table for the terminal."""

from collections.abc import Iterable, Mapping

HEADLINE = ("HOTA", "DetA", "AssA", "LocA", "IDF1", "MOTA", "MOTP", "IDSW", "CLR_FP", "CLR_FN")


def format_table(rows: Mapping[str, Mapping[str, float]], columns: Iterable[str] = HEADLINE) -> str:
    """One aligned line for each row, under a line of column names."""

    def cell(value: float) -> str:
        return f"{value:.3f}" if isinstance(value, float) else str(value)

    columns = list(columns)
    lines = [["", *columns], *([name, *(cell(row[column]) for column in columns)] for name, row in rows.items())]
    name_width, *widths = (max(map(len, cells)) for cells in zip(*lines, strict=True))
    return "\n".join("  ".join([name.ljust(name_width), *map(str.rjust, cells, widths)]) for name, *cells in lines)
