"""Ticks for axes of integers and of ranked items."""

import polars as pl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from forreal.reporting.plots.style import format_label

MAX_NAMED_ITEMS = 30
MAX_HORIZONTAL_CHARACTERS = 70  # along the axis; with more, the labels are rotated
CHARACTER_WIDTH = 0.07  # inches


def set_integer_ticks(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_locator(
            MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        )
        axis.set_major_formatter("{x:z,.0f}")


def label_ranked_items(axes: Axes, items: pl.Series, plotted_count: int, ranked_by: str) -> None:
    """Label an x axis that has `items` at 1, 2, ...: by name if they are few, otherwise by rank."""
    item_count = len(items)
    if item_count > MAX_NAMED_ITEMS:
        set_integer_ticks(axes.xaxis)
        suffix = f" ({plotted_count} of {item_count:,} shown)" if plotted_count < item_count else ""
        axes.set_xlabel(f"Items, ranked by {ranked_by}{suffix}")
        return
    labels = [format_label(name, 16) for name in items]
    label_length = max(map(len, labels))
    is_rotated = item_count * label_length > MAX_HORIZONTAL_CHARACTERS
    axes.set_xticks(range(1, item_count + 1), labels, rotation=90 if is_rotated else 0)
    if is_rotated and (figure := axes.get_figure(root=True)):
        figure.set_figheight(figure.get_figheight() + CHARACTER_WIDTH * label_length)
    axes.set_xlabel(f"Items, sorted by {ranked_by}")
