"""An overview of a check of many skills: counts by cause, and realism scores by sample size."""

from collections import Counter
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter

from forreal.model_checking.results import ModelCheck
from forreal.reporting.plots.style import BLUE, GRAY, INK, RED, StyledFigure, with_style
from forreal.reporting.text.check import describe_cause, describe_reference

MAX_VECTOR_POINTS = 500  # more points are rasterized, to keep the file small

_SERIES = ((True, "told apart", "D", RED), (False, "not told apart", "o", BLUE))


@with_style
def plot_check_overview(check: ModelCheck) -> StyledFigure:
    reference = describe_reference(check.reference)
    description = f"How many skills can be told from {reference}, by their strongest cause"
    if check.realism_auc is None:
        figure = StyledFigure(f"{description}.", height=2.4)
        _plot_cause_counts(figure.subplots(), check)
        return figure
    description += ", and each skill's realism score by its size. A score of 0.5 is best."
    figure = StyledFigure(description, height=3.4)
    count_axes, score_axes = figure.subplots(1, 2, width_ratios=(2, 3))
    _plot_cause_counts(count_axes, check)
    _plot_realism_scores(score_axes, check)
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def _plot_cause_counts(axes: Axes, check: ModelCheck) -> None:
    cause_counts = Counter(result.causes[0] for result in check.rejected)
    rows = [(describe_cause(cause), count, RED) for cause, count in cause_counts.most_common()]
    rows.append(("not told apart", len(check.tested) - cause_counts.total(), BLUE))
    rows.append(("too few data", len(check.skill_results) - len(check.tested), GRAY))
    labels, counts, colors = zip(*rows, strict=True)
    bars = axes.barh(range(len(rows)), counts, color=colors, height=0.6)
    axes.bar_label(bars, [f"{count:,}" for count in counts], padding=2)
    axes.set_yticks(range(len(rows)), [fill(label, 24) for label in labels], fontsize=8)
    axes.set(title="Verdicts", xlabel="Skills", ylim=(len(rows) - 0.5, -0.5))
    axes.margins(x=0.2)
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))


def _plot_realism_scores(axes: Axes, check: ModelCheck) -> None:
    scored = [result for result in check.tested if result.realism_auc is not None]
    axes.axhline(0.5, color=INK, lw=0.8, ls="--", label="a classifier that can only guess")
    for distinguishable, label, marker, color in _SERIES:
        results = [result for result in scored if result.distinguishable == distinguishable]
        axes.plot(
            [result.metadata.student_count for result in results],
            np.array([result.realism_auc for result in results]),
            marker,
            color=color,
            ms=4,
            mew=0,
            alpha=0.75,
            label=label,
            rasterized=len(scored) > MAX_VECTOR_POINTS,
        )
    student_counts = [result.metadata.student_count for result in scored]
    if max(student_counts) > 10 * min(student_counts):
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlim(0.8 * min(student_counts), 1.15 * max(student_counts))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(title="Each skill", xlabel="Students", ylabel="Realism score (AUC)")
