"""The median positions of several logs, each with its regression line."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np

from forreal.ordering.profile import OrderProfile
from forreal.reporting.plots.style import COLORS, GRAY, StyledFigure, format_label, with_style
from forreal.reporting.plots.ticks import set_integer_ticks

MAX_POINTS = 150
MARKERS = "os^Dv"  # cycled with 8 colors, 5 markers give 40 distinct styles
MAX_SIZE_RATIO = 5  # if item counts differ by more, the axes are normalized by item count


@with_style
def plot_order_overlay(profiles: Sequence[OrderProfile]) -> StyledFigure:
    legend_row_count = math.ceil((len(profiles) + 1) / 2)
    figure = StyledFigure(
        "Each log's median item positions against their rank, with a fitted line. "
        "The steeper the line, the more fixed the order.",
        height=3.6 + 0.2 * legend_row_count,
    )
    axes = figure.subplots()
    item_counts = [len(profile.items) for profile in profiles]
    is_normalized = max(item_counts) > MAX_SIZE_RATIO * min(item_counts)
    handles: list[Any] = []
    labels = []
    for profile, color, marker in zip(profiles, cycle(COLORS), cycle(MARKERS)):
        item_count = len(profile.items)
        divisor = item_count if is_normalized else 1
        point_count = min(item_count, MAX_POINTS)
        indices = np.linspace(0, item_count - 1, point_count).round().astype(np.int64)
        x, y = (indices + 1) / divisor, profile.median_position[indices] / divisor
        (points,) = axes.plot(x, y, marker, color=color, ms=3, mew=0)
        rank_limits = np.array([1, item_count])
        fitted = profile.intercept + profile.slope * rank_limits
        (line,) = axes.plot(rank_limits / divisor, fitted / divisor, color=color, lw=1)
        handles.append((points, line))
        slope_label = f": slope {profile.slope:z.2f}" if item_count > 1 else ""
        if not profile.is_order_known:
            slope_label = ": order unknown"
        labels.append(format_label(profile.name, 34) + slope_label)
    handles.append((axes.axline((1, 1), slope=1, color=GRAY, ls="--", lw=1, zorder=1),))
    figure.legend(handles, [*labels, "One fixed order"], loc="outside upper center", ncols=2)
    axis_suffix = ", as a share of the items" if is_normalized else ""
    axes.set(xlabel=f"Rank by median position{axis_suffix}", ylabel=f"Median position{axis_suffix}")
    axes.set(xlim=(0, None), ylim=(0, None))
    if not is_normalized:
        set_integer_ticks(axes.xaxis, axes.yaxis)
    return figure
