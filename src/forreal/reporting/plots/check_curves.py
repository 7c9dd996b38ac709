"""One skill's observed curves, over their 95% bands under the null hypothesis."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from forreal.model_checking.results import Curve, Reference, SkillTestResult
from forreal.reporting.plots.style import (
    BLUE,
    INK,
    RED,
    SKY,
    StyledFigure,
    format_label,
    with_style,
)
from forreal.reporting.text.check import describe_verdict, format_skill_name
from forreal.reporting.text.check_curves import CURVE_LEGENDS, CurveLegend, get_curve_titles
from forreal.reporting.text.check_groups import format_group_label

MAX_TICKS = 9
MAX_HORIZONTAL_CHARACTERS = 28  # tick labels are rotated if their total length is greater


@with_style
def plot_check_curves(
    result: SkillTestResult, reference: Reference = Reference.REPLICATES
) -> StyledFigure:
    curves = result.curves
    skill_label = format_label(format_skill_name(result.metadata), 50)
    title = f"{skill_label}: {describe_verdict(result, reference)}"
    description = f"{title}. Real points outside the band show where they differ."
    column_count = 2 if len(curves) == 4 else min(max(len(curves), 1), 3)
    row_count = math.ceil(len(curves) / column_count)
    figure = StyledFigure(description, height=0.7 + 2.15 * row_count)
    figure.suptitle(title, x=0.01, ha="left", fontsize=10)
    if not curves:
        return figure
    grid = figure.add_gridspec(row_count, column_count)
    for index, curve in enumerate(curves):
        row, column = divmod(index, column_count)
        # The last curve spans the rest of its row.
        column_stop = column_count if curve is curves[-1] else column + 1
        axes = figure.add_subplot(grid[row, column:column_stop])
        _plot_curve(axes, curve, CURVE_LEGENDS[reference])
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def _plot_curve(axes: Axes, curve: Curve, legend: CurveLegend) -> None:
    x = np.arange(len(curve.groups))
    is_ordinal = curve.groups[0].kind.is_ordinal
    if is_ordinal:
        axes.fill_between(x, curve.low, curve.high, color=SKY, alpha=0.4, lw=0, label=legend.band)
        axes.plot(x, curve.expected, color=BLUE, lw=1, label=legend.expected)
    else:
        width = min(14, 70 / len(x))
        axes.vlines(x, curve.low, curve.high, color=SKY, alpha=0.4, lw=width, label=legend.band)
        axes.plot(x, curve.expected, "_", color=BLUE, ms=width, label=legend.expected)
    y = curve.observed
    is_outside = (y < curve.low) | (y > curve.high)
    axes.plot(x[~is_outside], y[~is_outside], "o", color=INK, ms=3, label=legend.observed)
    axes.plot(x[is_outside], y[is_outside], "D", color=RED, ms=4, label=legend.outside_band)
    titles = get_curve_titles(curve)
    axes.set(title=titles.title, xlabel=titles.x_label, ylabel=titles.y_label)
    axes.set_xlim(-0.5, len(x) - 0.5)
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    if curve.quantity.is_proportion:
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    _set_group_ticks(axes, curve, stride=math.ceil(len(x) / MAX_TICKS) if is_ordinal else 1)


def _set_group_ticks(axes: Axes, curve: Curve, stride: int) -> None:
    labels = [
        format_label(format_group_label(group), 14).replace(", ", ",\n")
        for group in curve.groups[::stride]
    ]
    max_line_length = max(len(line) for label in labels for line in label.splitlines() or [""])
    rotation = 90 if len(labels) * max_line_length > MAX_HORIZONTAL_CHARACTERS else 0
    font_size = 6 if len(labels) > 12 else 7.5
    ticks = range(0, len(curve.groups), stride)
    axes.set_xticks(ticks, labels, rotation=rotation, fontsize=font_size)
