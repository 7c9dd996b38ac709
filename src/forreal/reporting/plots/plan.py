"""The RMSE and the order quality of each design of a plan."""

import numpy as np
from matplotlib.ticker import LogLocator, NullFormatter

from forreal.planning.plan import Plan
from forreal.reporting.plots.style import BLUE, GRAY, INK, RED, StyledFigure, with_style
from forreal.reporting.text.difficulty import get_unit_name


@with_style
def plot_plan(plan: Plan) -> StyledFigure:
    figure = StyledFigure(
        "For each way of ordering the items: the error of the difficulties that it yields, where "
        "left is better, and how well it serves easy items first, where right is better.",
        height=1.3 + 0.22 * len(plan.designs),
    )
    rmse_axes, quality_axes = figure.subplots(1, 2, sharey=True)
    rows = np.arange(len(plan.designs))
    is_recommended = np.array([design.policy == plan.recommended for design in plan.designs])
    # The floor keeps an RMSE of 0 on the logarithmic axis.
    rmse = np.maximum([design.rmse for design in plan.designs], plan.precision / 100)
    spearman = np.array([design.spearman_served for design in plan.designs])
    for axes, values in ((rmse_axes, rmse), (quality_axes, spearman)):
        axes.grid(axis="y", color=GRAY, linewidth=0.3)
        axes.plot(
            values[is_recommended],
            rows[is_recommended],
            "D",
            color=RED,
            markersize=7,
            label="Recommended",
        )
        axes.plot(
            values[~is_recommended], rows[~is_recommended], "o", color=BLUE, label="Other designs"
        )
    rmse_axes.axvline(plan.precision, color=INK, linestyle="--", linewidth=0.8, label="Aim")
    if plan.current is not None:
        rmse_axes.axvline(
            plan.current.rmse, color=GRAY, linestyle=":", label="The log as it stands"
        )
        quality_axes.axvline(plan.current.spearman_served, color=GRAY, linestyle=":")
    rmse_axes.set_xscale("log")
    low, high = rmse_axes.get_xlim()
    rmse_axes.set_xlim(low / 1.4, high * 1.4)
    rmse_axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 80 * low else (1,)))
    rmse_axes.xaxis.set_major_formatter("{x:g}")
    rmse_axes.xaxis.set_minor_formatter(NullFormatter())
    rmse_axes.set_title(f"Error with {plan.scenario.students:,} students")
    rmse_axes.set_xlabel(f"RMSE of difficulty ({get_unit_name(plan.measure)})")
    rmse_axes.set_yticks(rows, [design.policy for design in plan.designs])
    rmse_axes.invert_yaxis()
    quality_axes.set_xlim(min(quality_axes.get_xlim()[0], -0.05), 1.05)
    quality_axes.set_title("Order quality")
    quality_axes.set_xlabel("Spearman of order served and difficulty")
    figure.legend(*rmse_axes.get_legend_handles_labels(), loc="outside upper left", ncols=4)
    return figure
