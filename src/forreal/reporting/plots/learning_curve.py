"""The fitted learning curve."""

from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter
from polars import DataFrame

from forreal.item_difficulty.estimation import Difficulty
from forreal.reporting.plots.style import BLUE, GRAY, StyledFigure, with_style
from forreal.reporting.plots.ticks import set_integer_ticks
from forreal.reporting.text.difficulty import get_unit_name

PLOTTED_QUANTILE = 0.99  # of the attempts; the sparse tail would otherwise set the axis limits
MAX_LINEAR_POSITION = 150  # a longer curve gets a logarithmic axis
MAX_MARKED_POINTS = 14
_AXIS_LABELS = {
    "position": "Position in the student's sequence",
    "opportunity": "Position in the skill",
}
_PANEL_TITLES = {
    "position": "From practice in other skills",
    "opportunity": "From practice in the skill",
}


@with_style
def plot_learning_curve(difficulty: Difficulty) -> StyledFigure:
    """Plot one panel for each axis of `difficulty.curve`, which must not be empty."""
    figure = StyledFigure(
        "How much easier the same item is for the same student after practice than at the start, "
        "with a 95% band. A rising curve is learning.",
        height=3.0,
    )
    curves = difficulty.curve.partition_by("axis")
    panels = figure.subplots(1, len(curves), squeeze=False)[0]
    for axes, curve in zip(panels, curves, strict=True):
        counts = curve["attempts"]
        is_plotted = counts.cum_sum() - counts < PLOTTED_QUANTILE * float(counts.sum())
        _draw_curve(axes, curve.filter(is_plotted))
        if len(curves) > 1:
            axes.set_title(_PANEL_TITLES[curve["axis"][0]])
    panels[0].set_ylabel(f"Gain since the start ({get_unit_name(difficulty.measure)})")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper left", ncols=2)
    return figure


def _draw_curve(axes: Axes, curve: DataFrame) -> None:
    positions = curve["at"]
    marker = "o" if len(positions) <= MAX_MARKED_POINTS else ""
    axes.axhline(0, color=GRAY, linewidth=0.5)
    axes.plot(positions, curve["gain"], color=BLUE, marker=marker, label="Fitted")
    band = curve["low"], curve["high"]
    axes.fill_between(positions, *band, color=BLUE, alpha=0.2, linewidth=0, label="95% band")
    axes.set_xlabel(_AXIS_LABELS[curve["axis"][0]])
    if positions[-1] > MAX_LINEAR_POSITION:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        set_integer_ticks(axes.xaxis)
