"""Naive and corrected difficulty of each item."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from forreal.item_difficulty.estimation import Difficulty
from forreal.item_difficulty.variation import Reason
from forreal.reporting.plots.style import BLUE, GRAY, ORANGE, StyledFigure, format_label, with_style
from forreal.reporting.plots.ticks import set_integer_ticks
from forreal.reporting.text.difficulty import get_unit_name

MAX_PLOTTED_ITEMS = 300
MAX_LABELED_ITEMS = 30
MAX_HORIZONTAL_CHARACTERS = 80  # over all tick labels; longer labels are rotated
INCHES_PER_CHARACTER = 0.04  # of figure height, for rotated labels


def select_plotted_items(items: pl.DataFrame) -> tuple[pl.DataFrame, str | None]:
    """Return the most attempted items and, if any measured item was dropped, a label for them."""
    measured = items.drop_nulls("naive")
    if measured.height <= MAX_PLOTTED_ITEMS:
        return measured, None
    by_attempts = measured.sort("attempts", descending=True, maintain_order=True)
    return by_attempts.head(MAX_PLOTTED_ITEMS), f"{MAX_PLOTTED_ITEMS} most attempted items"


@with_style
def plot_difficulty(difficulty: Difficulty) -> StyledFigure:
    is_fixed = difficulty.bias is None
    items = difficulty.items if is_fixed else difficulty.items.drop_nulls("corrected")
    items, subset_label = select_plotted_items(items)
    sort_columns, sort_label = ["group", "corrected"], "corrected difficulty"
    if difficulty.reason is Reason.UNKNOWN_ORDER:
        sort_columns, sort_label = ["naive"], "naive difficulty"
    elif is_fixed:
        sort_columns, sort_label = ["mean_position"], "mean position"
    items = items.sort(sort_columns, maintain_order=True)
    figure = StyledFigure(
        f"Naive difficulty of each item, sorted by {sort_label}. It is not corrected, so a "
        "difference may be learning rather than difficulty."
        if is_fixed
        else "Each item's corrected difficulty with its 95% interval, easiest first, beside its "
        "naive difficulty. The farther apart the two are, the more the order misleads."
    )
    axes = figure.subplots()
    x = np.arange(1, items.height + 1)
    marker_size = float(np.clip(40 / np.sqrt(items.height), 2, 5.5))
    axes.axhline(0, color=GRAY, linewidth=0.5)
    axes.plot(x, items["naive"], "x", color=ORANGE, markersize=marker_size, label="Naive")
    if not is_fixed:
        axes.vlines(
            x, items["low"], items["high"], color=BLUE, linewidth=marker_size / 4, alpha=0.5
        )
        label = "Corrected, with 95% interval"
        axes.plot(x, items["corrected"], "o", color=BLUE, markersize=marker_size, label=label)
        _draw_group_boundaries(axes, items)
    _label_items(figure, axes, items)
    subject = "Items" if subset_label is None else f"The {subset_label}"
    axes.set_xlabel(f"{subject}, by {sort_label}")
    axes.set_ylabel(f"Difficulty ({get_unit_name(difficulty.measure)})")
    figure.legend(loc="outside upper left", ncols=3)
    return figure


def _draw_group_boundaries(axes: Axes, items: pl.DataFrame) -> None:
    boundaries = np.flatnonzero(np.diff(items["group"].to_numpy())) + 1.5
    if len(boundaries):
        label = "Groups that share no students"
        transform = axes.get_xaxis_transform()
        axes.vlines(
            boundaries, 0, 1, colors=GRAY, linestyles="dotted", label=label, transform=transform
        )


def _label_items(figure: StyledFigure, axes: Axes, items: pl.DataFrame) -> None:
    if items.height > MAX_LABELED_ITEMS:
        set_integer_ticks(axes.xaxis)
        return
    names = [format_label(name) for name in items["item"]]
    max_length = max(map(len, names))
    should_rotate = max_length * len(names) > MAX_HORIZONTAL_CHARACTERS
    if should_rotate:
        figure.set_figheight(figure.get_figheight() + INCHES_PER_CHARACTER * max_length)
    axes.set_xticks(
        range(1, len(names) + 1),
        names,
        rotation=45 if should_rotate else 0,
        rotation_mode="anchor" if should_rotate else "default",
        horizontalalignment="right" if should_rotate else "center",
    )
