"""The jobs of a sweep as one table, with the spread over seeds."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from relgraph.evaluation.tracking import THRESHOLDS
from relgraph.record import Record, checksum, identity

METRICS = ("HOTA", "DetA", "AssA", "IDF1", "MOTA", "MOTP", "IDSW")
CAMERAS = ("HOTA_static", "HOTA_moving")
CURVE = tuple(f"AssA@{alpha}" for alpha in THRESHOLDS)
_IN_OTHER_COLUMNS = ("seed", "job", "tracker.name", "tracker._target_", "model.name", "model.d_th")
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"} | {sign: f"\\{sign}" for sign in "&%$#_{}"}


def summarise(records: Iterable[Record]) -> pd.DataFrame:
    """A row for each set of jobs that differ only in their seed, and read the same data.

    The columns up to ``mode`` tell the rows apart. Then come the counts of ``seeds`` that finished and of jobs that are
    ``failed`` or ``unfinished``, the ``mean_degree``, and each score's mean with its standard deviation as ``*_std``.
    """
    groups: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        groups[json.dumps(identity(record.config) | _data_checksums(record) | {"seed": None}, sort_keys=True)].append(
            record
        )
    settings = [json.loads(key) for key in groups]
    varying = _varying(settings)
    rows = [
        _row(jobs, {key: own.get(key) for key in varying}) for own, jobs in zip(settings, groups.values(), strict=True)
    ]
    rows.sort(key=_order)
    return pd.DataFrame(rows)


def setting_columns(table: pd.DataFrame) -> list[str]:
    """The columns that tell a summary's rows apart."""
    return list(table.columns[: list(table.columns).index("mode")])


def cells(table: pd.DataFrame) -> list[list[str]]:
    """A summary for people to read: a line of names, and a line of text for each row. Idle columns are left out."""
    scores = [name for name in (*METRICS, *CAMERAS) if name in table]
    others = [name for name in setting_columns(table) if table[name].notna().any()]
    others += ["mode"] * bool((table["mode"] == "offline").any()) + ["seeds"]
    others += [name for name in ("failed", "unfinished") if table[name].any()]

    def figure(row: pd.Series, name: str) -> str:
        digits, spread = (0 if name == "IDSW" else 2), row.get(f"{name}_std")
        if pd.isna(row[name]):
            return "-"
        return f"{row[name]:.{digits}f}" + ("" if pd.isna(spread) else f" ± {spread:.{digits}f}")

    figures = ["mean_degree", *scores]
    lines = [
        [*(text(row[name]) for name in others), *(figure(row, name) for name in figures)] for _, row in table.iterrows()
    ]
    return [[*others, *figures], *lines]


def text(value: Any) -> str:
    """A setting's value, on one line."""
    return "-" if pd.isna(value) else f"{value:g}" if isinstance(value, float) else " ".join(str(value).split())


def as_plain(lines: list[list[str]]) -> str:
    """Aligned columns for the terminal."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def as_markdown(lines: list[list[str]]) -> str:
    """A Markdown table, in which no cell is read as markup."""
    markup = re.compile(r"[\\`*|<>\[\]&$~]|(?<![^\W_])_|_(?![^\W_])")
    names, *rows = ([markup.sub(r"\\\g<0>", cell) for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in (names, ["---"] * len(names), *rows))


def as_latex(lines: list[list[str]]) -> str:
    """A ``tabular`` that needs no package."""
    names, *rows = (" & ".join(cell.translate(str.maketrans(_LATEX)) for cell in line) + r" \\" for line in lines)
    opening = rf"\begin{{tabular}}{{{'l' * len(lines[0])}}}"
    return "\n".join([opening, r"\hline", names, r"\hline", *rows, r"\hline", r"\end{tabular}", ""])


def as_csv(table: pd.DataFrame) -> str:
    """All columns, with a quote before any text that a spreadsheet would run as a formula."""
    inert = table.map(lambda cell: re.sub(r"^[=+\-@\t\r]", r"'\g<0>", cell) if isinstance(cell, str) else cell)
    return inert.to_csv(index=False, float_format="%.6g", lineterminator="\n")


def _data_checksums(record: Record) -> dict[str, str]:
    """What the job read, since a folder may have changed between two jobs that name it."""
    return {
        f"checksum.{name}": checksum([json.dumps(read).encode()])[:8] for name, read in record.inputs.items() if read
    }


def _varying(settings: list[dict[str, Any]]) -> list[str]:
    """The settings that differ between rows, apart from those that only follow from the tracker's or model's name."""
    values = defaultdict(set)
    for own in settings:
        for key, value in own.items():
            owner = own["tracker._target_"] if key.startswith("tracker.") else own.get(f"{key.partition('.')[0]}.name")
            values[key, owner].add(repr(value))
    return sorted({key for (key, _), seen in values.items() if len(seen) > 1} - set(_IN_OTHER_COLUMNS))


def _row(jobs: list[Record], settings: dict[str, Any]) -> dict[str, Any]:
    config, statuses = jobs[0].config, [job.status for job in jobs]
    results = list({job.config["seed"]: job.result for job in jobs if job.status == "finished"}.values())
    first = results[0] if results else {"model": config["model"]["name"], "d_th": config["model"]["d_th"]}
    row = {"tracker": config["tracker"]["name"], "model": first["model"], "d_th": first["d_th"]}
    row |= {key: str(value) if isinstance(value, list) else value for key, value in settings.items()}
    row |= {"mode": ("online" if first["online"] else "offline") if results else None, "data": first.get("data")}
    row |= {"seeds": len(results), "failed": statuses.count("failed"), "unfinished": statuses.count("started")}
    figures = pd.DataFrame(map(_figures, results))
    row["mean_degree"] = figures.pop("mean_degree").mean() if results else None
    for name, column in figures.items():
        row |= {name: column.mean(), f"{name}_std": column.std()}
    return row


def _figures(result: dict[str, Any]) -> dict[str, float]:
    combined = result["scores"]["COMBINED"]
    cameras = {f"HOTA_{camera}": scores["HOTA"] for camera, scores in result["cameras"].items()}
    headline, curve = ({name: combined[name] for name in names} for names in (METRICS, CURVE))
    return {"mean_degree": result["mean_degree"]} | headline | cameras | curve


def _order(row: dict[str, Any]) -> tuple[Any, ...]:
    """Online before offline, failures last, and baselines before controls before rising thresholds."""
    numeric = isinstance(row["d_th"], int | float)
    kind = (not row["seeds"], row["mode"] == "offline", numeric, row["model"] is not None, "edges" in str(row["model"]))
    settings = list(row.values())[: list(row).index("mode")]
    return kind, [(0, value, "") if isinstance(value, int | float) else (1, 0, str(value)) for value in settings]
