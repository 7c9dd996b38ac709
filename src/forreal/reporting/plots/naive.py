"""Each item's naive mean, with its bootstrap interval."""

import numpy as np

from forreal.ordering.naive import NaiveDifficulty
from forreal.reporting.plots.style import BLUE, INK, StyledFigure, with_style
from forreal.reporting.plots.ticks import label_ranked_items

MAX_POINTS = 300
AXIS_LABELS = {"time": "Mean log time", "correct": "Share of wrong answers"}


@with_style
def plot_naive_difficulty(naive: NaiveDifficulty) -> StyledFigure:
    figure = StyledFigure(
        "Each item's mean, easiest first, with a 95% band from resampling the students."
    )
    axes = figure.subplots()
    sorted_items = np.argsort(naive.mean, kind="stable")[: np.count_nonzero(naive.attempt_counts)]
    point_count = min(len(sorted_items), MAX_POINTS)
    indices = np.linspace(0, len(sorted_items) - 1, point_count).round().astype(np.int64)
    plotted_items, rank = sorted_items[indices], indices + 1
    axes.vlines(
        rank, naive.low[plotted_items], naive.high[plotted_items], BLUE, lw=1.2, label="95% band"
    )
    axes.plot(rank, naive.mean[plotted_items], "o", color=INK, ms=2.5, mew=0, label="Mean")
    axes.set_ylabel(AXIS_LABELS[naive.measure])
    label_ranked_items(axes, naive.items.gather(sorted_items), len(plotted_items), "their mean")
    axes.legend(loc="upper left")
    return figure
