"""Item difficulty, naive and corrected for learning and drop-out."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from forreal._utils import progress
from forreal._utils.arrays import Floats
from forreal.data.log import Log
from forreal.item_difficulty.bias import MIN_RANKED_ATTEMPTS, Bias, rank_items
from forreal.item_difficulty.comparison_groups import ComparisonGroups
from forreal.item_difficulty.identifiability import Identifiability, Identified
from forreal.item_difficulty.learning_curve import (
    CURVE_SCHEMA,
    PracticeGain,
    compute_practice_gains,
    tabulate_learning_curve,
)
from forreal.item_difficulty.mixed_model.fit import MixedModelFit
from forreal.item_difficulty.mixed_model.outcomes import TimeOutcome
from forreal.item_difficulty.mixed_model.standard_errors import (
    CRITICAL_VALUE,
)
from forreal.item_difficulty.preparation import DifficultyData, prepare_difficulty_data
from forreal.item_difficulty.self_selection import CenteredFit, SelfSelection, assess_self_selection
from forreal.item_difficulty.variation import Reason

DEFAULT_RANK_CHANGE_COUNT = 10
_CORRECTED_COLUMNS = ("corrected", "low", "high", "error", "learning", "drop_out")


@dataclass(frozen=True)
class Counts:
    """The sample sizes, and the number of attempts and items that got special treatment."""

    student_count: int
    attempt_count: int  # first attempts with a time, or an answer
    repeat_count: int  # later attempts at the same item, which are excluded
    unmeasured_count: int  # first attempts without a usable outcome; they count as practice
    censored_count: int  # unsolved attempts, whose times are lower bounds
    outlier_count: int  # idle times, which are excluded
    group_count: int  # comparison groups, each centred separately
    unlinked_item_count: int  # items in components too small to be a comparison group

    def to_dict(self) -> dict[str, int]:
        return {
            "students": self.student_count,
            "attempts": self.attempt_count,
            "repeats": self.repeat_count,
            "unmeasured": self.unmeasured_count,
            "unsolved": self.censored_count,
            "idle": self.outlier_count,
            "groups": self.group_count,
            "unlinked_items": self.unlinked_item_count,
        }


@dataclass(frozen=True, repr=False, eq=False)
class Difficulty:
    """Difficulty in natural log time, or in logits of a wrong answer. Higher is harder."""

    measure: str
    identifiability: Identifiability
    items: pl.DataFrame  # hardest first
    curve: pl.DataFrame  # empty if `identified` is `no`
    bias: Bias | None  # None if `identified` is `no`
    slope_sd: float  # the sd of the items' gains from learning, relative to the mean gain
    counts: Counts
    self_selection: SelfSelection | None  # None if the order alone makes `identified` `no`

    @property
    def identified(self) -> Identified:
        return self.identifiability.overall.identified

    @property
    def reason(self) -> Reason | None:
        return self.identifiability.overall.reason

    @property
    def student_effects(self) -> Literal["random", "fixed"] | None:
        """How the corrected difficulties model ability; None if there are none."""
        if self.self_selection is None or self.identified == "no":
            return None
        return "fixed" if self.self_selection.is_detected else "random"

    @property
    def practice_gain(self) -> PracticeGain | None:
        """The gain that summarises the curves: a significant one if any, and then the largest."""
        return max(
            compute_practice_gains(self.curve),
            key=lambda point: (point.is_significant, abs(point.gain)),
            default=None,
        )

    @property
    def is_more_precise_within_skills(self) -> bool:
        """Whether the intervals are wide although several skills are identified on their own."""
        results = self.identifiability.skills.values()
        return (
            self.bias is not None
            and self.bias.has_wide_errors
            and self.identified != "yes"
            and sum(result.identified == "yes" for result in results) > 1
        )

    @property
    def rare_item_count(self) -> int:
        return int(self.items["attempts"].is_between(1, MIN_RANKED_ATTEMPTS - 1).sum())

    @property
    def unmeasured_item_count(self) -> int:
        return int((self.items["attempts"] == 0).sum())

    @property
    def uncorrected_item_count(self) -> int:
        """The number of measured items that have no corrected difficulty."""
        return self.items.filter(pl.col("attempts") > 0)["corrected"].null_count()

    def rank_changes(self, max_count: int = DEFAULT_RANK_CHANGE_COUNT) -> pl.DataFrame:
        """Return the items whose rank the correction changes most. Rank 1 is the easiest."""
        return (
            rank_items(self.items)
            .with_columns(change=pl.col("corrected_rank") - pl.col("naive_rank"))
            .filter(pl.col("change") != 0)
            .sort(pl.col("change").abs(), descending=True, maintain_order=True)
            .select("item", "naive_rank", "corrected_rank", "change")
            .head(max_count)
        )

    def to_dict(self) -> dict[str, Any]:
        skills, variation = self.identifiability.skills, self.identifiability.variation
        selection = self.self_selection
        return {
            "measure": self.measure,
            **self.identifiability.overall.to_dict(),
            "skills": [{"skill": name, **result.to_dict()} for name, result in skills.items()],
            "variation": None if variation is None else variation.to_dict(),
            "self_selection": None if selection is None else selection.to_dict(),
            "student_effects": self.student_effects,
            "counts": self.counts.to_dict(),
            "bias": None if self.bias is None else self.bias.to_dict(),
            "slope_sd": self.slope_sd,
            "rank_changes": self.rank_changes().to_dicts(),
            "learning_curve": self.curve.to_dicts(),
            "items": self.items.to_dicts(),
        }


def estimate_log_difficulty(log: Log, measure: str | None = None) -> Difficulty:
    """Estimate difficulty by `measure`: `time` or `correct`. The default is time, if available."""
    with progress.track_task("Correcting difficulty"):
        return estimate_difficulty(prepare_difficulty_data(log, measure))


def estimate_difficulty(data: DifficultyData) -> Difficulty:
    """Estimate naive difficulty and, if it is identified, corrected difficulty."""
    groups, identifiability = ComparisonGroups.from_data(data), data.identifiability
    centered_fit = selection = None
    if not data.has_fixed_order:
        selection, centered_fit = assess_self_selection(data, groups)
        if selection.has_feedback:
            overall = identifiability.overall.reject(Reason.SELF_SELECTION)
            centered_fit, identifiability = None, replace(identifiability, overall=overall)
    naive = data.outcome.compute_naive_difficulty()
    columns = {"naive": naive - naive.mean()}
    if centered_fit is None:
        columns |= dict.fromkeys(_CORRECTED_COLUMNS, np.full(len(naive), np.nan))
    else:
        columns |= _compute_corrected_columns(centered_fit)
    fit = None if centered_fit is None else centered_fit.fit
    items = _build_item_table(data, columns, groups)
    return Difficulty(
        measure=data.measure,
        identifiability=identifiability,
        items=items,
        curve=CURVE_SCHEMA.to_frame() if fit is None else tabulate_learning_curve(fit),
        bias=Bias.from_ranked_items(rank_items(items)) if items["corrected"].count() else None,
        slope_sd=0.0 if fit is None else fit.slope_sd,
        counts=_count_attempts(data, fit, groups),
        self_selection=selection,
    )


def _count_attempts(
    data: DifficultyData, fit: MixedModelFit | None, groups: ComparisonGroups
) -> Counts:
    outcome, design = data.outcome, data.outcome.design
    fit_outlier_count = 0 if fit is None else int(fit.pseudo_observations.is_outlier.sum())
    return Counts(
        student_count=design.student_count,
        attempt_count=design.row_count,
        repeat_count=data.repeat_count,
        unmeasured_count=len(data.first_attempts) - design.row_count - data.outlier_count,
        censored_count=int(outcome.is_censored.sum()) if isinstance(outcome, TimeOutcome) else 0,
        outlier_count=data.outlier_count + fit_outlier_count,
        group_count=groups.group_count,
        unlinked_item_count=groups.unlinked_item_count,
    )


def _compute_corrected_columns(centered_fit: CenteredFit) -> dict[str, Floats]:
    """Return `_CORRECTED_COLUMNS`, each [items], with NaN for an item that is not estimable."""
    fit, groups = centered_fit.fit, centered_fit.groups
    design = fit.design
    corrected = groups.center(fit.item_effect)
    standard_error = centered_fit.standard_errors
    half_width = CRITICAL_VALUE * standard_error
    columns = {
        "corrected": corrected,
        "low": corrected - half_width,
        "high": corrected + half_width,
        "error": standard_error,
        "learning": groups.center(
            design.compute_item_means(fit.predict_outcomes()) - fit.item_effect
        ),
        "drop_out": groups.center(design.compute_item_means(fit.predict_student_effects())),
    }
    return {name: np.where(groups.is_estimable, values, np.nan) for name, values in columns.items()}


def _build_item_table(
    data: DifficultyData, columns: dict[str, Floats], groups: ComparisonGroups
) -> pl.DataFrame:
    """Return one row for every item of the log, including those without a measured attempt."""
    design, names = data.outcome.design, data.items.names
    all_items = pl.DataFrame(
        {"item": names, "skill": data.first_attempts.compute_item_skills().to_series()}
    )
    estimates = pl.DataFrame(
        {
            "item": names.gather(design.source_item),
            "attempts": design.item_attempt_counts,
            **columns,
            "mean_position": design.compute_item_means(design.position[design.stage]),
            "group": pl.Series(groups.item_group + 1).replace(0, None),
        },
        nan_to_null=True,
    )
    return (
        estimates.join(all_items, "item", "right", maintain_order="left_right")
        .select("item", pl.col("attempts").fill_null(0), pl.exclude("item", "attempts"))
        .sort("corrected", "naive", descending=True, nulls_last=True, maintain_order=True)
    )
