"""``relgraph report``: a sweep as a table and a plot."""

import argparse

from relgraph.errors import InputError
from relgraph.evaluation.report import as_csv, as_latex, as_markdown, as_plain, cells, summarise
from relgraph.files import replacing
from relgraph.record import RECORD_FILE, Record
from relgraph.viz.sweep import plot_sweep


def main(args: argparse.Namespace) -> None:
    """Print the table and any failures, and write ``report.csv``, ``.md``, ``.tex`` and ``.png`` beside the jobs."""
    folder = args.run_dir
    records = {path.parent: Record.read(path.parent) for path in sorted(folder.rglob(RECORD_FILE))}
    records = {path: record for path, record in records.items() if "evaluate" in record.config["job"]}
    if not records:
        raise InputError(f"{folder} holds no job of relgraph run that scores a tracker")
    notes = [
        f"{'failed' if record.error else 'unfinished'}: {path}" + (record.error and f": {record.error}")
        for path, record in records.items()
        if record.status != "finished"
    ]
    if len(notes) == len(records):
        raise InputError(f"none of the {len(records)} jobs has finished; {notes[0]}")
    table = summarise(records.values())
    lines = cells(table)
    for suffix, content in (("csv", as_csv(table)), ("md", as_markdown(lines)), ("tex", as_latex(lines))):
        with replacing(folder / f"report.{suffix}") as scratch:
            scratch.write_text(content, encoding="utf-8")
    with replacing(folder / "report.png") as scratch:
        plot_sweep(table).savefig(scratch, dpi=110)
    if table["data"].dropna().ne("real").any():
        notes.append("These scores are on simulated data, and say nothing about real footage.")
    print(as_plain(lines), "", *notes, f"Wrote {folder / 'report.csv'}, .md, .tex and .png", sep="\n")
