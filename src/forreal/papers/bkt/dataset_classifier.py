"""The BKT paper's first proposal: a classifier that labels a whole dataset real or simulated."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from forreal._utils import parallel
from forreal._utils.arrays import Floats
from forreal._utils.seeds import create_rng
from forreal.data.log import Log
from forreal.model_checking.answers import statistics
from forreal.model_checking.answers.bootstrap import AnswerBootstrapTest
from forreal.model_checking.answers.setup import build_answer_tests
from forreal.model_checking.monte_carlo.protocol import REPLICATE_STREAM
from forreal.model_checking.realism.classifier import LinearDiscriminant, compute_score_auc
from forreal.models.registry import create_estimator

MIN_DATASET_COUNT = 8
REPLICATES_PER_DATASET = 20


@dataclass(frozen=True, eq=False)
class ClassifierScores:
    """Leave-one-dataset-out scores. A higher score means more likely real."""

    dataset_names: list[str]
    real_scores: Floats  # (dataset_count,)
    replicate_scores: Floats  # (dataset_count, REPLICATES_PER_DATASET)

    @property
    def auc(self) -> float:
        return compute_score_auc(self.real_scores, self.replicate_scores.ravel())

    @property
    def top_ranked_count(self) -> int:
        """The number of real datasets that score above all of their own replicates."""
        return int((self.real_scores > self.replicate_scores.max(axis=1)).sum())

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "set": self.dataset_names,
                "real_score": self.real_scores,
                "twins_score": self.replicate_scores.mean(axis=1),
                "twins_below": (self.replicate_scores < self.real_scores[:, None]).mean(axis=1),
            }
        )


def classify_datasets(log: Log, seed: int) -> ClassifierScores | None:
    """Score each skill of `log` as a dataset. Return None below MIN_DATASET_COUNT datasets."""
    tests = [
        test
        for test in build_answer_tests(log, create_estimator())
        if isinstance(test, AnswerBootstrapTest)
    ]
    if len(tests) < MIN_DATASET_COUNT:
        return None
    features = np.concatenate(parallel.parallel_map(partial(_extract_features, seed), tests))
    folds, index_in_fold = np.divmod(np.arange(len(features)), 1 + REPLICATES_PER_DATASET)
    is_real = index_in_fold == 0
    discriminant = LinearDiscriminant.from_features(features, folds, len(tests))
    scores = discriminant.compute_scores(is_real[None]).reshape(len(tests), -1)
    return ClassifierScores([test.metadata.skill for test in tests], scores[:, 0], scores[:, 1:])


def _extract_features(seed: int, test: AnswerBootstrapTest) -> Floats:
    """Return the residual statistics of the real dataset (row 0) and of each of its replicates."""
    rng = create_rng(seed, test.content_hash, REPLICATE_STREAM)
    residuals = np.vstack([test.observed, test.draw_statistics(rng, REPLICATES_PER_DATASET)])
    signed = (
        statistics.EARLIER_RESIDUALS,
        statistics.RECENT_RESIDUALS,
        statistics.LAST_TWO,
        statistics.CORRECT_FRACTION,
    )
    # The position or pattern that deviates varies between datasets, so use only the squared norm.
    unsigned = (statistics.POSITION, statistics.PREFIX)
    return np.column_stack(
        [
            *(residuals[:, family.columns] for family in signed),
            *(np.log1p((residuals[:, family.columns] ** 2).sum(axis=1)) for family in unsigned),
        ]
    )
