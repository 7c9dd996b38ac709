"""The parametric bootstrap test of one skill's answers against replicates from a model."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

import numpy as np

from forreal._utils.arrays import Floats
from forreal.data.responses import ResponseData
from forreal.model_checking.answers.realism_score import compute_skill_realism_auc
from forreal.model_checking.answers.statistics import AnswerStatistics, SkillItems
from forreal.model_checking.monte_carlo.max_statistic import MaxStatisticResult, StatisticFamily
from forreal.model_checking.monte_carlo.protocol import Explanation
from forreal.model_checking.realism.classifier import choose_replicate_count
from forreal.model_checking.residuals import GroupSums
from forreal.model_checking.results import TestMetadata
from forreal.models.design import ResponseDesign
from forreal.models.protocols import NullModel


class ParameterSource(Enum):
    THIS_LOG = auto()  # fitted to the log under test
    OTHER_STUDENTS = auto()
    EXACT = auto()  # given, with no sampling error
    POOLED = auto()  # a saved model's default for a skill that it lacks, also taken as exact


@dataclass(frozen=True, eq=False)
class NullHypothesis:
    """A skill's model and the source of its parameters. Each replicate repeats that estimation."""

    model: NullModel
    source: ParameterSource
    training_design: ResponseDesign | None = None  # a resample that represents OTHER_STUDENTS
    local_fit: NullModel | None = None  # this log's own fit, if it has at least as many students

    @property
    def generating_model(self) -> NullModel:
        """The best estimate of the process behind all students, from which replicates are drawn."""
        return self.local_fit or self.model

    @property
    def is_estimated(self) -> bool:
        return self.source in (ParameterSource.THIS_LOG, ParameterSource.OTHER_STUDENTS)

    def predict_replicates(self, batch: ResponseData, rng: np.random.Generator) -> Floats:
        """Predict each replicate with the parameters that the same estimation would give it."""
        if not self.is_estimated:
            return self.model.predict_proba(batch)
        model, training = self.generating_model, None
        if self.training_design is not None:
            training = model.sample_responses(self.training_design, batch.skill_count, rng)
        return model.refit_and_predict(batch, training)

    def predict_observed(self, responses: ResponseData) -> Floats:
        if self.source is ParameterSource.THIS_LOG and self.model.selects_structure:
            # A refit's faster search may select another model, so the real data gets it too.
            return self.model.refit_and_predict(responses)
        return self.model.predict_proba(responses)

    def predict_unconstrained(self, batch: ResponseData) -> Floats | None:
        """Predict each data set with its own free fit, for the likelihood-ratio statistic.

        Returns None where that statistic is not valid. Per-item parameters are shrunk, so a
        refit gains less on a replicate than on real data.
        """
        if self.source is ParameterSource.THIS_LOG or self.model.item_effects:
            return None
        unconstrained = self.model.remove_constraints()
        return None if unconstrained is None else unconstrained.refit_and_predict(batch)


@dataclass(frozen=True, eq=False)
class AnswerBootstrapTest:
    """A `MonteCarloTest` of one skill's answers."""

    design: ResponseDesign
    hypothesis: NullHypothesis
    statistics: AnswerStatistics
    observed: Floats
    observed_sums: GroupSums
    split_count: int  # assignments of the students to folds, for the realism score

    @classmethod
    def from_design(
        cls,
        design: ResponseDesign,
        hypothesis: NullHypothesis,
        items: SkillItems | None,
        split_count: int,
    ) -> Self:
        lengths = np.diff(design.sequences.offsets)
        has_common_length = (
            design.stopping is None and design.student_count > 1 and lengths.min() == lengths.max()
        )
        predictions = hypothesis.predict_observed(design.responses)
        refit_predictions = hypothesis.predict_unconstrained(design.responses)
        statistics = AnswerStatistics.from_design(
            items,
            hypothesis.model.item_effects if hypothesis.is_estimated else (),
            int(lengths[0]) if has_common_length else None,
            refit_predictions is not None,
        )
        observed, sums = statistics.compute(design.responses, predictions, refit_predictions)
        observed_sums = GroupSums(sums.sums[0])
        return cls(design, hypothesis, statistics, observed[0], observed_sums, split_count)

    @property
    def metadata(self) -> TestMetadata:
        return TestMetadata(
            self.design.skill,
            self.hypothesis.model.name,
            self.design.student_count,
            self.design.answer_count,
            is_pooled=self.hypothesis.source is ParameterSource.POOLED,
        )

    @property
    def content_hash(self) -> int:
        return self.design.content_hash

    @property
    def families(self) -> tuple[StatisticFamily, ...]:
        return self.statistics.families

    def draw_statistics(self, rng: np.random.Generator, count: int) -> Floats:
        batch = self.hypothesis.generating_model.sample_responses(self.design, count, rng)
        predictions = self.hypothesis.predict_replicates(batch, rng)
        refit_predictions = self.hypothesis.predict_unconstrained(batch)
        return self.statistics.compute(batch, predictions, refit_predictions)[0]

    def explain(self, result: MaxStatisticResult) -> Explanation:
        student_count = self.design.student_count
        return self.statistics.explain(self.observed, self.observed_sums, result, student_count)

    def compute_realism_auc(self, rng: np.random.Generator) -> float | None:
        return compute_skill_realism_auc(
            self.design,
            self.hypothesis.model,
            self.hypothesis.source is ParameterSource.THIS_LOG,
            choose_replicate_count(self.design.answer_count),
            self.split_count,
            rng,
        )
