"""Each skill's parameter estimates with their intervals, for any model family."""

import math
from collections.abc import Mapping
from textwrap import fill
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from forreal._utils.arrays import Bools, Floats
from forreal.models.estimates import ModelFit, ParameterInfo
from forreal.reporting.plots.style import BLUE, GRAY, SKY, StyledFigure, format_label, with_style
from forreal.reporting.plots.ticks import set_integer_ticks

MAX_LABELED_SKILLS = 30
MAX_PLOTTED_SKILLS = 400

_SUFFIXES = ("", "_low", "_high")

Parameters = Mapping[str, ParameterInfo]


@with_style
def plot_fit(fit: ModelFit) -> StyledFigure:
    skills = fit.skills.with_columns(thin=pl.col("flags").list.contains("thin"))
    parameters = {name: fit.parameters[name] for name in fit.parameter_names}
    if len(skills) == 1:
        return _plot_single_skill(skills, parameters)
    if len(skills) <= MAX_LABELED_SKILLS:
        return _plot_labeled_skills(skills, parameters)
    return _plot_ranked_skills(skills, parameters)


def _plot_single_skill(skills: pl.DataFrame, parameters: Parameters) -> StyledFigure:
    row, count = skills.row(0, named=True), len(parameters)
    figure = StyledFigure(
        "The skill's parameters, each with its 95% interval.", 0.95 + 0.33 * count
    )
    axes = figure.subplots()
    values, lows, highs = (
        np.array([row[name + suffix] for name in parameters], float) for suffix in _SUFFIXES
    )
    _draw_intervals(axes, values, lows, highs, np.full(count, row["thin"]))
    axes.set_yticks(range(count), [f"{name}: {info.label}" for name, info in parameters.items()])
    value_axis = axes.secondary_yaxis("right")
    value_axis.set_yticks(range(count), list(map(_format_estimate, values, lows, highs)))
    value_axis.tick_params(length=0)
    value_axis.spines["right"].set_visible(False)
    logit_names = [name for name, info in parameters.items() if not info.is_probability]
    if len(logit_names) == count:
        axes.set_xlabel("Logits, with 95% interval")
        axes.axvline(0, color=GRAY, linewidth=0.8)
    else:
        exceptions = f" ({', '.join(logit_names)}: logits)" if logit_names else ""
        axes.set_xlabel(f"Probability{exceptions}, with 95% interval")
        axes.set_xlim(-0.02, max(1.0, *highs) + 0.02)
    warning = " (too few data to trust)" if row["thin"] else ""
    axes.set_title(format_label(row["skill"], 50) + warning)
    return figure


def _format_estimate(value: float, low: float, high: float) -> str:
    return f"{value:.3f}" if math.isnan(low) else f"{value:.3f}  ({low:.3f} to {high:.3f})"


def _plot_labeled_skills(skills: pl.DataFrame, parameters: Parameters) -> StyledFigure:
    sort_keys = [-pl.col(name) for name, info in parameters.items() if info.is_sort_key]
    skills = skills.sort("thin", *sort_keys, "skill")
    row_count = math.ceil(len(parameters) / 5)
    figure = StyledFigure(
        "Each skill's parameters with their 95% intervals, the fastest learnt first.",
        row_count * (0.9 + 0.19 * len(skills)) + 0.4,
    )
    panels = _create_panels(figure, len(parameters), row_count, sharey=True)
    for axes, (name, info) in zip(panels, parameters.items(), strict=True):
        values, lows, highs = (skills[name + suffix].to_numpy() for suffix in _SUFFIXES)
        _draw_intervals(axes, values, lows, highs, skills["thin"].to_numpy())
        axes.set(title=name, xlabel=fill(info.label, 14))
        if info.is_probability:
            axes.set_xlim(-0.06, 1.06)
            axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    panels[0].set_yticks(range(len(skills)), map(format_label, skills["skill"]))
    marker: dict[str, Any] = {"marker": "o", "markersize": 4}
    handles = [Line2D([], [], color=BLUE, label="Estimate and 95% interval", **marker)]
    if skills["thin"].any():
        handles.append(
            Line2D([], [], color=GRAY, mfc="white", label="Too few data to trust", **marker)
        )
    figure.legend(handles=handles, loc="outside lower center", ncols=2)
    return figure


def _plot_ranked_skills(skills: pl.DataFrame, parameters: Parameters) -> StyledFigure:
    reliable = skills.filter(~pl.col("thin"))
    if len(reliable) < 2:
        reliable, note = skills, "Nearly all have too few data to trust."
    else:
        omitted_count = len(skills) - len(reliable)
        note = f"{omitted_count:,} with too few data are left out." if omitted_count else ""
    row_count = math.ceil(len(parameters) / 4)
    figure = StyledFigure(
        f"The parameters of {len(reliable):,} skills, each sorted by its estimate, with 95% "
        f"intervals. {note}".strip(),
        0.7 + 2.1 * row_count,
    )
    panels = _create_panels(figure, len(parameters), row_count)
    for axes, (name, info) in zip(panels, parameters.items(), strict=True):
        ranked = reliable.drop_nulls(name).sort(name).with_row_index("rank", 1)
        sample = ranked.gather_every(len(ranked) // MAX_PLOTTED_SKILLS + 1)
        values, lows, highs = (sample[name + suffix] for suffix in _SUFFIXES)
        line_width = min(max(110 / max(len(sample), 1), 0.4), 2.0)
        axes.vlines(sample["rank"], lows, highs, SKY, linewidth=line_width)
        axes.plot(sample["rank"], values, color=BLUE, marker=".", markersize=2.5, linestyle="")
        axes.set(title=name, xlabel="Skills, ranked", ylabel=info.label)
        if info.is_probability:
            axes.set_ylim(0, 1)
        set_integer_ticks(axes.xaxis)
    handles = [
        Line2D([], [], color=BLUE, marker=".", linestyle="", label="Estimate"),
        Line2D([], [], color=SKY, label="95% interval"),
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=2)
    return figure


def _create_panels(
    figure: StyledFigure, count: int, row_count: int, sharey: bool = False
) -> list[Axes]:
    grid = figure.subplots(row_count, math.ceil(count / row_count), sharey=sharey, squeeze=False)
    for unused in grid.ravel()[count:]:
        unused.remove()
    return list(grid.ravel()[:count])


def _draw_intervals(
    axes: Axes, values: Floats, lows: Floats, highs: Floats, is_thin: Bools
) -> None:
    rows, colors = np.arange(len(values)), np.where(is_thin, GRAY, BLUE).tolist()
    axes.hlines(rows, lows, highs, colors=colors, linewidth=1.3)
    axes.scatter(values, rows, 18, np.where(is_thin, "white", BLUE), edgecolors=colors, zorder=3)
    axes.set_ylim(len(values) - 0.4, -0.6)
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)
