"""The dataset classifier's score for each real dataset and its replicates."""

import numpy as np

from forreal.papers.bkt.dataset_classifier import ClassifierScores
from forreal.reporting.plots.style import BLUE, RED, StyledFigure, format_label, with_style
from forreal.reporting.text.papers_bkt import describe_classifier_figure, format_classifier_title


@with_style
def plot_classifier_scores(scores: ClassifierScores) -> StyledFigure:
    figure = StyledFigure(describe_classifier_figure(scores.auc), height=3.8)
    axes = figure.add_subplot()
    order = np.argsort(scores.real_scores)
    x = np.arange(len(order))
    replicate_x = x.repeat(scores.replicate_scores.shape[1])
    replicate_y = scores.replicate_scores[order].ravel()
    axes.plot(replicate_x, replicate_y, ".", color=BLUE, alpha=0.4, label="twins")
    axes.plot(x, scores.real_scores[order], "D", color=RED, ms=4, label="real")
    names = [scores.dataset_names[index].removesuffix("-exact") for index in order.tolist()]
    axes.set_xticks(x, [format_label(name, 12) for name in names], rotation=90, fontsize=7)
    axes.set(xlabel="Data set", ylabel="Score (higher looks more real)", xlim=(-1, len(x)))
    axes.set_title(format_classifier_title(scores.auc))
    axes.legend(loc="upper left")
    return figure
