"""Naive and corrected difficulty against the ground truth of a simulated course."""

import polars as pl

from forreal.reporting.plots.style import BLUE, GRAY, ORANGE, StyledFigure, with_style


@with_style
def plot_truth(truth: pl.DataFrame) -> StyledFigure:
    """Plot the columns `naive` and `corrected` of `truth` against its column `true`."""
    figure = StyledFigure("Each item's naive and corrected difficulty against its true difficulty.")
    axes = figure.subplots()
    axes.axline((0, 0), slope=1, color=GRAY, linewidth=0.8, label="A perfect estimate")
    axes.plot(truth["true"], truth["naive"], "x", color=ORANGE, markersize=5, label="Naive")
    axes.plot(truth["true"], truth["corrected"], "o", color=BLUE, markersize=4, label="Corrected")
    axes.set(xlabel="True difficulty (log time)", ylabel="Estimated difficulty (log time)")
    figure.legend(loc="outside upper left", ncols=3)
    return figure
