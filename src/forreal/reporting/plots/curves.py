"""Observed and adjusted learning curves, one panel per skill."""

import math

import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from forreal.curves.estimation import MIN_STUDENTS, Curves
from forreal.data.measure import TIME
from forreal.reporting.plots.style import BLUE, ORANGE, StyledFigure, format_label, with_style
from forreal.reporting.plots.ticks import set_integer_ticks

MAX_PANELS = 4
MAX_COLUMNS = 2
MIN_PROBABILITY_RANGE = 0.3  # of the y axis, so that noise in a flat curve looks small


@with_style
def plot_curves(curves: Curves) -> StyledFigure:
    """Plot the MAX_PANELS skills with the most attempts, those with an adjusted curve first."""
    skills = curves.skills.sort(
        pl.col("gain").is_not_null(), "attempts", descending=True, maintain_order=True
    ).head(MAX_PANELS)
    row_count = math.ceil(skills.height / MAX_COLUMNS)
    column_count = math.ceil(skills.height / row_count)
    figure = StyledFigure(
        "Each skill's outcomes by opportunity, as observed and as adjusted, with a 95% band.",
        height=1.0 + 1.9 * row_count,
    )
    is_timed = curves.measure == TIME
    handles: dict[str, Artist] = {}
    label = "Adjusted for items and drop-out" if curves.has_items else "Adjusted for drop-out only"
    for index, skill in enumerate(skills.iter_rows(named=True)):
        axes = figure.add_subplot(row_count, column_count, index + 1)
        points = curves.points.filter(pl.col("skill") == skill["skill"])
        if skill["gain"] is not None:
            points = points.drop_nulls("adjusted")
        elif skill["students"] >= MIN_STUDENTS:
            points = points.filter(pl.col("students") >= MIN_STUDENTS)
        _draw_curve(axes, points, is_timed, label)
        axes.set_title(f"{format_label(skill['skill'], 22)}: {skill['learning']}")
        if index % column_count == 0:
            axes.set_ylabel("Typical time" if is_timed else "Right answers")
        if index + column_count >= skills.height:
            axes.set_xlabel("Opportunity in the skill")
        handles |= {
            name: line for line, name in zip(*axes.get_legend_handles_labels(), strict=True)
        }
    if handles:
        figure.legend(handles=handles.values(), loc="outside upper left", ncols=3)
    return figure


def _draw_curve(axes: Axes, points: pl.DataFrame, is_timed: bool, adjusted_label: str) -> None:
    if points.is_empty():
        axes.text(0.5, 0.5, "The order is unknown", ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    if is_timed:
        points = points.with_columns(pl.col("observed", "adjusted", "low", "high").exp())
    else:
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    opportunity = points["opportunity"]
    axes.plot(opportunity, points["observed"], ".", color=ORANGE, label="Observed", zorder=3)
    if points["adjusted"].count():
        axes.plot(opportunity, points["adjusted"], color=BLUE, label=adjusted_label)
        band = points["low"], points["high"]
        axes.fill_between(opportunity, *band, color=BLUE, alpha=0.2, linewidth=0, label="95% band")
    if not is_timed:
        bottom, top = axes.get_ylim()
        margin = max(MIN_PROBABILITY_RANGE - (top - bottom), 0) / 2
        axes.set_ylim(max(bottom - margin, -0.02), min(top + margin, 1.02))
    axes.locator_params(axis="y", nbins=4, steps=[1, 2, 5, 10])
    set_integer_ticks(axes.xaxis)
