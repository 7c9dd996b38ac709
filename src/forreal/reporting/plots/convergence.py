"""The convergence of each policy's orders to the true difficulty order."""

import math
import warnings
from collections.abc import Sequence
from itertools import cycle
from string import ascii_lowercase

import numpy as np
from matplotlib.axes import Axes

from forreal.reporting.plots.style import COLORS, StyledFigure, format_label, with_style
from forreal.reporting.plots.ticks import set_integer_ticks
from forreal.simulation.race import Race, RaceEntry

BAND_PERCENTILES = (10, 90)  # across runs
LINE_STYLES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
MAX_PANELS = 12
MAX_LEGEND_COLUMNS = 4


@with_style
def plot_convergence(race: Race) -> StyledFigure:
    all_scenarios = race.group_by_scenario()
    scenarios = all_scenarios[:MAX_PANELS]
    column_count = 1 if len(scenarios) == 1 else 2 if len(scenarios) <= 4 else 3
    row_count = math.ceil(len(scenarios) / column_count)
    legend_row_count = math.ceil(race.policy_count / MAX_LEGEND_COLUMNS)
    figure = StyledFigure(
        "For each policy, the rank correlation between the order that students met and the true "
        "difficulty, as students arrive. A good policy climbs to 1 early and stays there.",
        height=max(3.2, 2.2 * row_count) + 0.4 + 0.2 * legend_row_count,
    )
    panels = figure.subplots(row_count, column_count, sharey=True, squeeze=False).ravel()
    for axes, entries, letter in zip(panels, scenarios, ascii_lowercase, strict=False):
        _draw_scenario(axes, entries)
        prefix = f"({letter}) " if len(scenarios) > 1 else ""
        axes.set_title(prefix + format_label(entries[0].scenario))
    for axes in panels[len(scenarios) :]:
        axes.remove()
    panels[0].set_ylim(max(panels[0].get_ylim()[0], -1.03), 1.03)
    x_label = "Students so far"
    if len(all_scenarios) > MAX_PANELS:
        x_label += f" (the first {MAX_PANELS} of {len(all_scenarios)} scenarios)"
    figure.supxlabel(x_label, fontsize="medium")
    figure.supylabel("Spearman correlation of order and true difficulty", fontsize="medium")
    legend_title = (
        f"Mean of {race.run_count:,} runs; the band holds the middle 80%"
        if race.run_count > 1
        else None
    )
    labels = [format_label(entry.policy) for entry in scenarios[0]]
    figure.legend(
        panels[0].lines,
        labels,
        loc="outside upper center",
        ncols=math.ceil(race.policy_count / legend_row_count),
        title=legend_title,
    )
    return figure


def _draw_scenario(axes: Axes, entries: Sequence[RaceEntry]) -> None:
    for entry, color, line_style in zip(entries, cycle(COLORS), cycle(LINE_STYLES)):
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            mean = np.nanmean(entry.curves, axis=0)  # NaN where no student attempted two items
            low, high = np.nanpercentile(entry.curves, BAND_PERCENTILES, axis=0)
        student_counts = entry.curve_student_counts
        marker = "o" if len(student_counts) == 1 else ""
        axes.fill_between(student_counts, low, high, color=color, alpha=0.16, lw=0)
        axes.plot(student_counts, mean, color=color, ls=line_style, lw=1.4, marker=marker)
    axes.set_xlim(left=0)
    set_integer_ticks(axes.xaxis)
