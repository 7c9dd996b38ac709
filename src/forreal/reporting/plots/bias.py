"""The bias of naive difficulty along the order, and its causes."""

import numpy as np
import polars as pl

from forreal.item_difficulty.bias import center_by_group, rank_items
from forreal.item_difficulty.estimation import Difficulty
from forreal.reporting.plots.difficulty import select_plotted_items
from forreal.reporting.plots.style import BLUE, GRAY, INK, ORANGE, StyledFigure, with_style
from forreal.reporting.text.difficulty import get_unit_name


@with_style
def plot_bias(difficulty: Difficulty) -> StyledFigure:
    """Plot the ranked items' bias by mean position. `difficulty.bias` must not be None."""
    figure = StyledFigure(
        "Naive minus corrected difficulty against where each item comes, with the parts due to "
        "learning and to drop-out. Above 0, the item looks harder than it is.",
        height=3.2,
    )
    items, subset_label = select_plotted_items(rank_items(difficulty.items))
    items = items.with_columns(bias=pl.col("naive") - pl.col("corrected"))
    series = {
        "Whole bias": ("bias", "o", INK),
        "Learning": ("learning", "+", BLUE),
        "Drop-out": ("drop_out", "x", ORANGE),
    }
    axes = figure.subplots()
    axes.axhline(0, color=GRAY, linewidth=0.5)
    marker_size = float(np.clip(45 / np.sqrt(items.height), 3, 6))
    for label, (column, marker, color) in series.items():
        values = center_by_group(items, column)
        (points,) = axes.plot(items["mean_position"], values, marker, color=color, label=label)
        points.set(markersize=marker_size, markerfacecolor="none", markeredgewidth=0.8)
    suffix = "" if subset_label is None else f" (the {subset_label})"
    axes.set_xlabel(f"Mean position of the item{suffix}")
    axes.set_ylabel(f"Naive minus corrected ({get_unit_name(difficulty.measure)})")
    figure.legend(loc="outside upper left", ncols=3)
    return figure
