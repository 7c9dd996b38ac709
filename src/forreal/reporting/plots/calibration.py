"""The reliability diagram: observed accuracy against predicted probability."""

from collections.abc import Mapping
from itertools import cycle

import polars as pl

from forreal.reporting.plots.style import GRAY, StyledFigure, format_label, with_style

MARKERS = "osD^v<>P"


@with_style
def plot_calibration(tables: Mapping[str, pl.DataFrame]) -> StyledFigure:
    """`tables` holds each model's result of `compute_calibration`."""
    figure = StyledFigure(
        "The share of answers that were right, with its 95% interval, against the predicted "
        "chance. A well-calibrated model follows the diagonal. Right: where its predictions lie.",
        height=3.9,
    )
    reliability, histogram = figure.subplots(1, 2)
    reliability.plot([0, 1], [0, 1], color=GRAY, linewidth=0.8, linestyle="--")
    for (name, table), marker in zip(tables.items(), cycle(MARKERS)):
        predicted, observed = table["predicted"], table["observed"]
        style = {"marker": marker, "markersize": 3.5, "linewidth": 1.1}
        (line,) = reliability.plot(predicted, observed, label=format_label(name, 60), **style)
        color = line.get_color()
        reliability.vlines(predicted, table["low"], table["high"], color=color, linewidth=0.8)
        histogram.plot(predicted, table["answers"] / table["answers"].sum(), **style)
    reliability.set(xlim=(0, 1), ylim=(0, 1), ylabel="Share of answers that were right")
    histogram.set(xlim=(0, 1), ylim=(0, None), ylabel="Share of all answers, by tenth of chance")
    for axes in (reliability, histogram):
        axes.set_xlabel("Predicted chance of a right answer")
    figure.legend(loc="outside upper center", ncols=2 if max(map(len, tables)) > 20 else 4)
    return figure
