"""The results of a check: a test result per skill, with its evidence and curves."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from forreal._utils.arrays import Floats
from forreal.data.measure import CORRECT
from forreal.model_checking.causes import Cause
from forreal.model_checking.groups import Group, Quantity

SIGNIFICANCE_LEVEL = 0.05


class Reference(StrEnum):
    """What a log is compared with."""

    REPLICATES = "replicates"  # simulated from a model, in a parametric bootstrap
    OTHER_LOG = "other-log"  # in a permutation test


class SkipReason(StrEnum):
    """Why a skill is not tested."""

    TOO_FEW_ANSWERS = "too-few-answers"
    TOO_FEW_LONG_SEQUENCES = "too-few-long-sequences"
    NEARLY_ALL_RIGHT = "nearly-all-right"
    NEARLY_ALL_WRONG = "nearly-all-wrong"
    TOO_FEW_TIMES = "too-few-times"
    TOO_FEW_STUDENTS = "too-few-students"
    MISSING_FROM_OTHER_LOG = "missing-from-other-log"


@dataclass(frozen=True)
class Skip:
    """A `SkipReason`, with the observed `count` and the required `minimum` where it has them."""

    reason: SkipReason
    count: int = 0
    minimum: int = 0


@dataclass(frozen=True)
class TestMetadata:
    """The skill, the model and the sample size of one test."""

    __test__ = False  # keeps pytest from collecting this class

    skill: str
    model: str
    student_count: int
    answer_count: int
    skip: Skip | None = None
    is_pooled: bool = False  # the saved model lacks this skill, so its pooled parameters are used
    item_effect_count: int = 0  # estimated again for each replicate, in a test of solving times
    is_subsample: bool = False  # only a random sample of the students is tested


@dataclass(frozen=True)
class Evidence:
    """The largest difference from the reference within one family of statistics."""

    cause: Cause
    quantity: Quantity
    group: Group
    observed: float
    expected: float  # the mean over the replicates, or the value in the other log
    p_value: float  # adjusted for all families of the test
    strength: float  # the family's z-score
    reference: Reference = Reference.REPLICATES
    is_confounded: bool = False  # the item order is fixed, so item and position effects coincide


@dataclass(frozen=True, eq=False)
class Curve:
    """A quantity over groups of one kind, with a pointwise 95% band under the null hypothesis."""

    quantity: Quantity
    groups: tuple[Group, ...]
    observed: Floats  # (groups,), as are the other arrays
    expected: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class SkillTestResult:
    """The Monte Carlo test of one skill. The numbers are None if the skill was skipped."""

    metadata: TestMetadata
    replicate_count: int = 0
    p_value: float | None = None
    q_value: float | None = None
    realism_auc: float | None = None
    evidence: tuple[Evidence, ...] = ()  # strongest first; empty unless `distinguishable`
    curves: tuple[Curve, ...] = ()

    @property
    def distinguishable(self) -> bool | None:
        """Whether the null hypothesis is rejected, with the false discovery rate controlled."""
        return None if self.q_value is None else self.q_value <= SIGNIFICANCE_LEVEL

    @property
    def has_minimum_p_value(self) -> bool:
        """Whether no replicate was as extreme, so that `p_value` is only an upper bound."""
        return self.p_value is not None and round(self.p_value * (self.replicate_count + 1)) == 1

    @property
    def main_evidence(self) -> list[Evidence]:
        """The strongest evidence for each cause, strongest first."""
        by_cause: dict[Cause, Evidence] = {}
        for evidence in self.evidence:
            by_cause.setdefault(evidence.cause, evidence)
        return list(by_cause.values())

    @property
    def causes(self) -> list[Cause]:
        return [evidence.cause for evidence in self.main_evidence]

    def compute_detection_limit(self, quantity: Quantity) -> float:
        """Return the median half-width of the widest band among the curves of `quantity`."""
        curves = [curve for curve in self.curves if curve.quantity == quantity]
        return max(float(np.median(curve.high - curve.low)) for curve in curves) / 2


@dataclass(frozen=True, eq=False, repr=False)
class ModelCheck:
    """The test results of all skills of a log."""

    skill_results: tuple[SkillTestResult, ...]
    measure: str = CORRECT
    reference: Reference = Reference.REPLICATES

    @property
    def tested(self) -> list[SkillTestResult]:
        return [result for result in self.skill_results if result.p_value is not None]

    @property
    def rejected(self) -> list[SkillTestResult]:
        """The skills whose null hypothesis is rejected, by decreasing strength of evidence."""
        rejected = [result for result in self.skill_results if result.distinguishable]
        return sorted(rejected, key=lambda result: -result.evidence[0].strength)

    @property
    def ranked(self) -> list[SkillTestResult]:
        """The rejected skills, then the other tested skills by p-value, then the skipped ones."""
        others = [result for result in self.skill_results if not result.distinguishable]
        return [*self.rejected, *sorted(others, key=lambda result: result.p_value or np.inf)]

    @property
    def realism_auc(self) -> float | None:
        """The mean of the skills' realism scores, weighted by their answer counts."""
        return compute_mean_auc(
            (result.realism_auc, result.metadata.answer_count) for result in self.skill_results
        )


def compute_mean_auc(weighted_aucs: Iterable[tuple[float | None, int]]) -> float | None:
    """Return the weighted mean of (AUC, weight) pairs, ignoring those whose AUC is None."""
    pairs = np.array([(auc, weight) for auc, weight in weighted_aucs if auc is not None])
    return float(np.average(pairs[:, 0], weights=pairs[:, 1])) if len(pairs) else None
