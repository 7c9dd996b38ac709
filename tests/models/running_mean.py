"""A user's own model, which has only the protocols: a smoothed mean of the earlier answers."""

from dataclasses import dataclass

import numpy as np
import polars as pl

PRIOR_WEIGHT = 2.0


@dataclass
class RunningMeanEstimator:
    name: str = "running-mean"
    scope: str = "skill"

    def fit(self, log):
        means = log.to_frame().group_by("skill").agg(pl.mean("correct").clip(0.02, 0.98))
        return RunningMeanModel(dict(means.drop_nulls().iter_rows()))


@dataclass
class RunningMeanModel:
    prior_means: dict

    def predict_proba(self, log):
        online_filter, predictions = self.create_filter(), []
        for student, skill, correct in log.to_frame()["student", "skill", "correct"].iter_rows():
            predictions.append(online_filter.predict_proba(student, skill, None))
            if correct is not None:
                online_filter.update(student, [skill], correct, None)
        return np.array(predictions)

    def create_filter(self):
        return RunningMeanFilter(self.prior_means)

    def to_dict(self):
        return {"family": "running-mean", "prior_means": self.prior_means}


class RunningMeanFilter:
    item_column = None

    def __init__(self, prior_means):
        self.prior_means, self.counts = prior_means, {}

    def predict_proba(self, student, skill, item):
        successes, count = self.counts.get((student, skill), (0, 0))
        return (successes + PRIOR_WEIGHT * self.prior_means.get(skill, 0.5)) / (
            count + PRIOR_WEIGHT
        )

    def update(self, student, skills, correct, item):
        for skill in skills:
            successes, count = self.counts.get((student, skill), (0, 0))
            self.counts[student, skill] = successes + correct, count + 1

    def remove(self, student, skill):
        for key in [key for key in self.counts if key[0] == student and skill in (None, key[1])]:
            del self.counts[key]

    def get_answer_counts(self):
        return {key: count for key, (_, count) in self.counts.items()}
