"""Figure 1: naive difficulty estimates against the simulated truth."""

import math
from collections.abc import Sequence
from itertools import cycle
from string import ascii_lowercase

import numpy as np

from forreal.papers.ordering.naive_bias import BiasPanel
from forreal.reporting.plots.style import COLORS, INK, StyledFigure, with_style
from forreal.reporting.text.papers_ordering import NAIVE_BIAS_DESCRIPTION

LINE_STYLES = ("-", "--", "-.")
POLICY_LABELS = {"ordered": "fixed order", "random": "random order"}
LEGEND_MARGIN = 0.22  # added above the curves, as a fraction of the y range


@with_style
def plot_naive_bias(panels: Sequence[BiasPanel]) -> StyledFigure:
    figure = StyledFigure(NAIVE_BIAS_DESCRIPTION, height=6.2)
    grid = figure.subplots(math.ceil(len(panels) / 2), 2, sharex=True).ravel()
    for axes, panel, letter in zip(grid, panels, ascii_lowercase, strict=False):
        truth = panel.true_difficulty
        rank = np.arange(1, len(truth) + 1)
        axes.plot(rank, truth, color=INK, ls=":", lw=1.6, label="true difficulty", zorder=3)
        for curve, color, line_style in zip(panel.curves, cycle(COLORS), cycle(LINE_STYLES)):
            axes.fill_between(rank, curve.low, curve.high, color=color, alpha=0.3, lw=0)
            axes.plot(rank, curve.mean, color=color, ls=line_style, lw=1.3, label=curve.scenario)
        low, high = axes.get_ylim()
        axes.set_ylim(low, high + LEGEND_MARGIN * (high - low))
        axes.set_title(f"({letter}) {panel.title}, {POLICY_LABELS[panel.policy]}")
        axes.legend(loc="upper center", ncols=2, fontsize="small", borderaxespad=0)
    figure.supxlabel("True rank of the item, easiest first", fontsize="medium")
    figure.supylabel("Mean log time, with its 95% band", fontsize="medium")
    return figure
