"""The letter-value plot of each item's positions."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.patches import Patch

from forreal._utils.arrays import Ints
from forreal.ordering.profile import LETTER_VALUE_TAILS, OrderProfile
from forreal.reporting.plots.style import (
    BLUE,
    GRAY,
    INK,
    RED,
    StyledFigure,
    format_label,
    with_style,
)
from forreal.reporting.plots.ticks import label_ranked_items, set_integer_ticks

MAX_BOXES = 120
BOX_WIDTHS = (0.9, 0.68, 0.48, 0.3, 0.16)  # of each letter value's box, in ranks
BOX_TINTS = (0.66, 0.46, 0.34, 0.26, 0.2)
MIN_TAIL_COUNT = 1  # students needed in each tail to draw a box beyond the quartiles


@with_style
def plot_order_profile(profile: OrderProfile, *, show_title: bool = False) -> StyledFigure:
    figure = StyledFigure(
        "The positions at which students met each item, with items sorted by median position. "
        "Short boxes along the diagonal mean a fixed order; tall, level boxes a random one."
    )
    axes = figure.subplots()
    if profile.is_order_known:
        _draw_profile(axes, profile)
        _add_legend(figure, axes)
    else:
        figure.description = "The order is unknown, so there are no positions to show."
        axes.text(0.5, 0.5, figure.description, ha="center", color=INK)
        axes.set_axis_off()
    if show_title:
        axes.set_title(format_label(profile.name, 80))
    return figure


def _draw_profile(axes: Axes, profile: OrderProfile) -> None:
    item_count = len(profile.items)
    plotted_items = _select_items(profile)
    rank, medians = plotted_items + 1.0, profile.median_position[plotted_items]
    _draw_boxes(axes, profile, plotted_items)
    marker_size = np.clip(220 / len(plotted_items), 1.8, 5)
    axes.plot(rank, medians, "o", color=INK, ms=marker_size, mew=0, label="Median")
    rank_limits = np.array([1, item_count])
    if item_count > 1:
        line_label = f"Line: slope {profile.slope:z.2f}, intercept {profile.intercept:z.1f}"
        fitted = profile.intercept + profile.slope * rank_limits
        axes.plot(rank_limits, fitted, color=RED, lw=1.3, label=line_label)
    max_position = max(profile.letter_values[plotted_items].max(), profile.median_position.max())
    axes.plot(rank_limits, rank_limits, "--", color=GRAY, lw=1, label="One fixed order", zorder=1.5)
    margin = 0.6 * item_count / len(plotted_items)
    axes.set(xlim=(1 - margin, item_count + margin), ylim=(0, 1.04 * max_position + 0.5))
    axes.set_ylabel("Position in a student's sequence")
    set_integer_ticks(axes.yaxis)
    label_ranked_items(axes, profile.items, len(plotted_items), "median position")


def _add_legend(figure: StyledFigure, axes: Axes) -> None:
    boxes = [
        Patch(color=_compute_tint(BOX_TINTS[0]), label="Middle half of the students"),
        Patch(color=_compute_tint(BOX_TINTS[2]), label="Tails, halved with each step"),
    ]
    handles = boxes + axes.get_legend_handles_labels()[0]
    figure.legend(handles=handles, loc="outside upper center", ncols=3)


def _select_items(profile: OrderProfile) -> Ints:
    """Return all items or, above MAX_BOXES, the most attempted item of each bin of ranks."""
    item_count = len(profile.items)
    if item_count <= MAX_BOXES:
        return np.arange(item_count)
    bins = np.array_split(np.arange(item_count), MAX_BOXES)
    return np.array([ranks[profile.item_student_counts[ranks].argmax()] for ranks in bins])


def _draw_boxes(axes: Axes, profile: OrderProfile, plotted_items: Ints) -> None:
    spacing = len(profile.items) / len(plotted_items)
    student_counts = profile.item_student_counts[plotted_items]
    for depth in reversed(range(len(LETTER_VALUE_TAILS))):
        has_tail_data = student_counts * LETTER_VALUE_TAILS[depth] >= MIN_TAIL_COUNT
        items = plotted_items[has_tail_data] if depth else plotted_items
        low, high = profile.letter_values[items, depth].T
        half_width = spacing * BOX_WIDTHS[depth] / 2
        left, right = items + 1 - half_width, items + 1 + half_width
        separator = np.full(len(items), np.nan)
        # One NaN-separated polygon per letter value keeps the SVG small.
        x, bottom, top = (
            np.column_stack(sides).ravel()
            for sides in ((left, right, separator), (low, low, separator), (high, high, separator))
        )
        axes.fill_between(x, bottom, top, color=_compute_tint(BOX_TINTS[depth]), lw=0)


def _compute_tint(strength: float) -> str:
    """Blend white (0) with BLUE (1)."""
    return to_hex(1 - strength * (1 - np.array(to_rgb(BLUE))))
