"""A sweep's summary as a figure."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from relgraph.evaluation.report import CURVE, setting_columns, text
from relgraph.evaluation.tracking import THRESHOLDS


def plot_sweep(table: pd.DataFrame) -> Figure:
    """HOTA against ``d_th`` with its spread, and AssA against the overlap threshold (the paper's Figure 7)."""
    table = table[table["seeds"] > 0]
    figure = Figure(figsize=(12, 4.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    (_against_d_th if table["d_th"].nunique() > 1 else _side_by_side)(left, table)
    colours = colormaps["tab10" if len(table) <= 10 else "tab20"]
    for index, (label, (_, row)) in enumerate(zip(_labels(table), table.iterrows(), strict=True)):
        style = "--" if pd.isna(row["d_th"]) else "-"
        right.plot(np.array(THRESHOLDS, float), row[list(CURVE)], style, color=colours(index % 20), label=label)
    right.set(xlabel="overlap threshold", ylabel="AssA", title="Association against localisation")
    right.legend(fontsize="small", frameon=False)
    for axes in (left, right):
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    if (table["data"] != "real").any():
        figure.suptitle("On simulated data")
    return figure


def _against_d_th(axes: Axes, table: pd.DataFrame) -> None:
    """A line for each swept model, and a level band for each row that has no graph."""
    for index, (label, rows) in enumerate(table.groupby(np.array(_labels(table, "d_th")), sort=False)):
        mean, spread, colour = rows["HOTA"], rows["HOTA_std"].fillna(0), f"C{index}"
        if rows["d_th"].notna().all():
            thresholds = rows["d_th"].astype(float)
            axes.errorbar(thresholds, mean, spread, fmt="o-", color=colour, capsize=3, label=label, zorder=3)
            for threshold, level, degree in zip(thresholds, mean, rows["mean_degree"], strict=True):
                axes.annotate(f"{degree:.1f}", (threshold, level), (5, 5), textcoords="offset points", color=colour)
        else:
            axes.axhline(mean.iloc[0], color=colour, linestyle="--", label=label)
            axes.axhspan(*(mean.iloc[0] + sign * spread.iloc[0] for sign in (-1, 1)), color=colour, alpha=0.1, lw=0)
    axes.set(xlabel="d_th (beside each point, the mean degree)", ylabel="HOTA", title="Mean and deviation over seeds")
    axes.legend(fontsize="small", frameon=False)


def _side_by_side(axes: Axes, table: pd.DataFrame) -> None:
    axes.errorbar(table["HOTA"], range(len(table)), xerr=table["HOTA_std"].fillna(0), fmt="o", capsize=3)
    axes.set_yticks(range(len(table)), _labels(table))
    axes.set(xlabel="HOTA", ylim=(len(table) - 0.5, -0.5), title="Mean and deviation over seeds")


def _labels(table: pd.DataFrame, *skipped: str) -> list[str]:
    """Each row's model, or its tracker if it has none, with whatever else sets it apart."""
    settings = [name for name in setting_columns(table)[2:] if name not in skipped]
    same_tracker = table["tracker"][table["model"].notna()].nunique() == 1

    def label(row: pd.Series) -> str:
        names = [row["model"]] if same_tracker and pd.notna(row["model"]) else row[["tracker", "model"]].dropna()
        values = (f"{name}={text(row[name])[-40:]}" for name in settings if pd.notna(row[name]))
        return " ".join([*names, *values, *["(offline)"] * (row["mode"] == "offline")]).replace("$", r"\$")

    return [label(row) for _, row in table.iterrows()]
