"""The public results of `check` and `twin`."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from forreal._utils.formatting import format_list
from forreal.api.result import PlottedResult, Result
from forreal.data.log import Log
from forreal.errors import InputError
from forreal.io.writers import TABLE_SUFFIXES
from forreal.model_checking.check import Twin
from forreal.model_checking.results import Evidence, ModelCheck, SkillTestResult
from forreal.reporting.text.check import (
    build_check_dict,
    build_check_frame,
    build_evidence_dict,
    describe_check,
    describe_note,
    describe_twin,
    format_skill_name,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PRINTED_ROWS = 5
MAX_PLOTTED_SKILLS = 8


@dataclass(frozen=True)
class CheckSubject:
    """What one verdict is about.

    Attributes
    ----------
    skill
        The skill's id.
    model
        The model that was tested: under `auto`, the one selected for this skill.
    student_count, answer_count
        The size of the tested data.
    """

    skill: str
    model: str
    student_count: int
    answer_count: int


@dataclass(frozen=True)
class CheckEvidence:
    """One significant difference between a log and its twins, or another log.

    Attributes
    ----------
    cause, code
        The likely cause, as a phrase and as a stable code such as `student-differences`.
    text
        A sentence that describes the difference.
    real, twins
        The compared quantity in the log, and in the twins or the other log.
    p_value
        The p-value of this difference, adjusted for all the statistics of the skill's test.
    strength
        The size of the difference, in standard deviations.
    """

    cause: str
    code: str
    text: str
    real: float
    twins: float
    p_value: float
    strength: float


@dataclass(frozen=True)
class SkillVerdict:
    """The result of `check` for one skill. The numbers are None if the skill was not tested.

    Attributes
    ----------
    subject
        The skill, the model and the sample size.
    twins
        The number of twins that were drawn.
    p_value, q_value
        The Monte Carlo p-value, and the same adjusted for all skills (Benjamini-Hochberg).
    distinguishable
        Whether `q_value` is at most 0.05.
    realism_auc
        The AUC of a classifier of single students, real against twin. 0.5 is best.
    evidence
        The significant differences, strongest first. Empty unless `distinguishable`.
    main_evidence
        The strongest entry of `evidence` for each cause.
    note
        Why the skill was not tested, or that the saved model lacks it.
    """

    subject: CheckSubject
    twins: int
    p_value: float | None
    q_value: float | None
    distinguishable: bool | None
    realism_auc: float | None
    evidence: tuple[CheckEvidence, ...]
    main_evidence: tuple[CheckEvidence, ...]
    note: str | None

    @property
    def causes(self) -> list[str]:
        """The distinct causes in `evidence`, strongest first."""
        return [evidence.cause for evidence in self.main_evidence]


class CheckResult(PlottedResult[ModelCheck]):
    """The result of `check`: a verdict for each skill."""

    title = "Real or simulated?"

    @property
    def verdicts(self) -> tuple[SkillVerdict, ...]:
        """A verdict for each skill, including those with too few data to test."""
        return tuple(self._verdict_by_result.values())

    @property
    def tested(self) -> list[SkillVerdict]:
        """The verdicts that have a p-value."""
        return [self._verdict_by_result[result] for result in self._analysis.tested]

    @property
    def told_apart(self) -> list[SkillVerdict]:
        """The verdicts that are `distinguishable`, with the strongest evidence first."""
        return [self._verdict_by_result[result] for result in self._analysis.rejected]

    @property
    def realism_auc(self) -> float | None:
        """The mean of the skills' realism scores, weighted by their answers. 0.5 is best."""
        return self._analysis.realism_auc

    @property
    def measure(self) -> str:
        """What was checked: `correct` or `time`."""
        return self._analysis.measure

    def to_frame(self) -> pl.DataFrame:
        """Return a row per skill, with its verdict, its strongest cause and the evidence."""
        return build_check_frame(self._analysis)

    def to_dict(self) -> dict[str, Any]:
        """Return what `forreal check --json` prints."""
        return build_check_dict(self._analysis)

    def summarize(self) -> list[str]:
        """Return the verdict as sentences."""
        return describe_check(self._analysis)

    def to_summary_frame(self) -> pl.DataFrame:
        """Return the printed table, with the skills that were told apart first."""
        table = build_check_frame(ModelCheck(tuple(self._analysis.ranked)))
        model_count = table.filter(pl.col("p_value").is_not_null())["model"].n_unique()
        return table.select(
            "skill",
            *(["model"] if model_count > 1 else []),
            "students",
            "p_value",
            "q_value",
            pl.col("distinguishable").alias("told_apart"),
            "realism_auc",
            "cause",
        )

    def plot(self, skill: str | None = None) -> "Figure":
        """Plot a skill's real curves over the twins' bands, or an overview of all skills.

        Parameters
        ----------
        skill
            The skill to plot. By default, the only skill or else the overview.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> result = forreal.check("log.csv", twins=19)
        >>> figure = result.plot(result.verdicts[0].subject.skill)
        """
        from forreal.reporting.plots.check_curves import plot_check_curves
        from forreal.reporting.plots.check_overview import plot_check_overview

        check = self._analysis
        if skill is None and len(check.skill_results) > 1:
            return plot_check_overview(check)
        result = check.skill_results[0] if skill is None else self._get_skill_result(skill)
        return plot_check_curves(result, check.reference)

    def plot_all(self) -> "list[Figure]":
        """Return the main figure and, with several skills, the curves of the clearest ones."""
        if len(self._analysis.skill_results) == 1:
            return [self.plot()]
        plotted = [result for result in self._analysis.ranked[:MAX_PLOTTED_SKILLS] if result.curves]
        return [self.plot(), *(self.plot(result.metadata.skill) for result in plotted)]

    @cached_property
    def _verdict_by_result(self) -> dict[SkillTestResult, SkillVerdict]:
        return {result: _build_verdict(result) for result in self._analysis.skill_results}

    def _get_skill_result(self, skill: str) -> SkillTestResult:
        by_skill = {
            format_skill_name(result.metadata): result for result in self._analysis.skill_results
        }
        if skill not in by_skill:
            choices = format_list(by_skill, conjunction="or")
            raise InputError(f"There is no skill {skill!r}. Choose {choices}.")
        return by_skill[skill]


class TwinResult(Result[Twin]):
    """The result of `twin`: a simulated log. `save` writes it as a table."""

    title = "A twin"
    suffixes = TABLE_SUFFIXES

    @property
    def log(self) -> Log:
        """The simulated log."""
        return self._analysis.log

    @property
    def model(self) -> str:
        """The name of the model that it was simulated from."""
        return self._analysis.model

    @property
    def measure(self) -> str:
        """What was simulated: `correct` or `time`."""
        return self._analysis.measure

    @property
    def seed(self) -> int:
        """The random seed."""
        return self._analysis.seed

    def to_frame(self) -> pl.DataFrame:
        """Return the simulated log, with a row per attempt."""
        return self.log.to_frame()

    def to_dict(self) -> dict[str, Any]:
        """Return what `forreal twin --json` prints: the settings and the size of the log."""
        return self._analysis.to_dict()

    def summarize(self) -> list[str]:
        """Return sentences on the model, the size of the log and how its students stop."""
        return describe_twin(self._analysis)

    def to_summary_frame(self) -> pl.DataFrame:
        """Return the first rows of the simulated log."""
        return self.log.take(np.arange(min(MAX_PRINTED_ROWS, len(self.log)))).to_frame()


def _build_verdict(result: SkillTestResult) -> SkillVerdict:
    metadata = result.metadata
    return SkillVerdict(
        subject=CheckSubject(
            format_skill_name(metadata),
            metadata.model,
            metadata.student_count,
            metadata.answer_count,
        ),
        twins=result.replicate_count,
        p_value=result.p_value,
        q_value=result.q_value,
        distinguishable=result.distinguishable,
        realism_auc=result.realism_auc,
        evidence=tuple(map(_render_evidence, result.evidence)),
        main_evidence=tuple(map(_render_evidence, result.main_evidence)),
        note=describe_note(metadata),
    )


def _render_evidence(evidence: Evidence) -> CheckEvidence:
    return CheckEvidence(**build_evidence_dict(evidence))
