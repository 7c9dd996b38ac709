"""Estimate when students stop practicing: a discrete-time hazard by position and streak.

Under a mastery rule, the length of a sequence depends on its answers. A replicate that copied the
lengths would end in a wrong answer far more often than the observed sequences do.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal._utils.jit import jit_cached
from forreal.data.ragged import compute_offsets, gather_segments
from forreal.data.sequences import AnswerSequences
from forreal.models.design import StoppingRule

MAX_STREAK = 10  # longer streaks are clipped to this length
STREAK_COUNT = 2 * MAX_STREAK + 1  # from MAX_STREAK wrong answers in a row to MAX_STREAK correct
MIN_UNPOOLED_STUDENTS = 30  # skills with fewer students share one streak hazard
MIN_FIXED_LENGTH_STUDENTS = 5  # with fewer students, equal lengths may be a coincidence
LOG_RANK_THRESHOLD = 3.3  # a z-score that is rare if stopping is independent of the answers
MAX_CUMULATIVE_HAZARD = 8.0  # under the rule, the survival probability is then about 1 / 3,000
EM_ITERATIONS = 30
MAX_EXEMPTION_ITERATIONS = 4
_INITIAL_HAZARD = 0.1


def fit_stopping_rules(sequences: AnswerSequences) -> list[StoppingRule | None]:
    """Return a rule per skill, or None where a log-rank test finds no dependence on the answers.

    Without a rule, the sequence lengths are part of the design, and replicates keep them.
    """
    rules: dict[int, StoppingRule] = {}
    for skills, pool in _pool_skills(sequences):
        table = _RiskTable.from_sequences(pool, np.zeros(len(pool.offsets) - 1, np.bool_))
        if _compute_log_rank_z(table.at_risk_counts, table.stop_counts) >= LOG_RANK_THRESHOLD:
            rules.update(zip(skills, table.with_exemptions().build_rules(), strict=True))
    return [rules.get(skill) for skill in range(sequences.skill_count)]


def refit_stopping_rule(
    rule: StoppingRule, sequences: AnswerSequences, students: Ints
) -> StoppingRule:
    """Estimate the hazards again from `sequences`, those of the rule's `students`."""
    (refitted,) = _RiskTable.from_sequences(sequences, rule.is_exempt[students]).build_rules()
    return rule._replace(hazards=refitted.hazards)


def _pool_skills(sequences: AnswerSequences) -> list[tuple[list[int], AnswerSequences]]:
    """Return (skill indices, their sequences) for each large skill, and for all small ones.

    Skills with a fixed sequence length are left out.
    """
    lengths, first_sequences = np.diff(sequences.offsets), sequences.skill_offsets[:-1]
    student_counts = np.diff(sequences.skill_offsets)
    min_lengths = np.minimum.reduceat(lengths, first_sequences)
    max_lengths = np.maximum.reduceat(lengths, first_sequences)
    is_candidate = (max_lengths > min_lengths) | (student_counts < MIN_FIXED_LENGTH_STUDENTS)
    is_small = is_candidate & (student_counts < MIN_UNPOOLED_STUDENTS)
    large_skills = np.flatnonzero(is_candidate & ~is_small).tolist()
    pools = [([skill], sequences.select_skill(skill)) for skill in large_skills]
    if is_small.any():
        small_sequences = np.flatnonzero(is_small.repeat(student_counts))
        indices, offsets = gather_segments(sequences.offsets, small_sequences)
        skill_offsets = compute_offsets(student_counts[is_small])
        pool = AnswerSequences(sequences.answers[indices], offsets, skill_offsets)
        pools.append((np.flatnonzero(is_small).tolist(), pool))
    return pools


@dataclass(frozen=True, eq=False)
class _RiskTable:
    """The students at risk and the stops by stratum and streak, in skills with one streak hazard.

    Each position of a skill at which a student stopped is a stratum. The skill's other positions
    form one more.
    """

    sequences: AnswerSequences
    is_exempt: Bools  # (sequences,): not counted
    streak_indices: Ints  # (answers,): the column of each answer
    strata: Ints  # (positions,): the stratum of each position, skill after skill
    position_offsets: Ints  # (skills + 1,): where each skill starts in `strata`
    at_risk_counts: Floats  # (strata, STREAK_COUNT)
    stop_counts: Floats  # (strata, STREAK_COUNT)

    @classmethod
    def from_sequences(cls, sequences: AnswerSequences, is_exempt: Bools) -> Self:
        answers, offsets, skill_offsets = sequences.get_arrays()
        skill_count = sequences.skill_count
        lengths = np.diff(offsets) * ~is_exempt
        max_lengths = np.maximum.reduceat(lengths, skill_offsets[:-1]).clip(min=1)
        # A small skill's longest sequence underestimates how long its replicates may be.
        position_counts = np.minimum(2 * max_lengths + MAX_STREAK, max_lengths.max())
        position_offsets = compute_offsets(position_counts)
        first_positions = position_offsets[:-1].repeat(np.diff(skill_offsets))
        stop_positions = np.unique((first_positions + lengths - 1)[~is_exempt])
        strata = np.arange(skill_count).repeat(position_counts)
        strata[stop_positions] = skill_count + np.arange(len(stop_positions))
        streak_indices = np.empty_like(answers)
        counts = np.zeros((2, skill_count + len(stop_positions), STREAK_COUNT))
        _count_events(answers, offsets, is_exempt, first_positions, strata, streak_indices, *counts)
        return cls(sequences, is_exempt, streak_indices, strata, position_offsets, *counts)

    def with_exemptions(self) -> "_RiskTable":
        """Exempt the sequences whose cumulative streak hazard exceeds MAX_CUMULATIVE_HAZARD.

        A few sequences of thousands of answers would otherwise bias the hazards toward 0, and no
        replicate would contain such a sequence.
        """
        table, offsets = self, self.sequences.offsets
        for _ in range(MAX_EXEMPTION_ITERATIONS):
            _, streak_hazards = _fit_competing_hazards(table.at_risk_counts, table.stop_counts)
            survived_hazards = streak_hazards[table.streak_indices]
            survived_hazards[offsets[1:] - 1] = 0  # the student did stop after the last answer
            is_exempt = np.add.reduceat(survived_hazards, offsets[:-1]) > MAX_CUMULATIVE_HAZARD
            if is_exempt.all() or np.array_equal(is_exempt, table.is_exempt):
                break
            table = self.from_sequences(self.sequences, is_exempt)
        return table

    def build_rules(self) -> list[StoppingRule]:
        """Return each skill's empirical hazards, smoothed toward the competing-risks model."""
        stratum_hazards, streak_hazards = _fit_competing_hazards(
            self.at_risk_counts, self.stop_counts
        )
        # The model has the weight of one student in each cell, and so fills the empty cells.
        model_hazards = 1 - np.outer(1 - stratum_hazards, 1 - streak_hazards)
        hazards = ((self.stop_counts + model_hazards) / (self.at_risk_counts + 1))[self.strata]
        ranges = zip(
            pairwise(self.position_offsets), pairwise(self.sequences.skill_offsets), strict=True
        )
        return [
            StoppingRule(hazards[slice(*positions)], self.is_exempt[slice(*students)])
            for positions, students in ranges
        ]


def _compute_log_rank_z(at_risk_counts: Floats, stop_counts: Floats) -> float:
    """Return the largest absolute log-rank z-score over all splits into lower and higher streaks.

    Both arrays are (strata, STREAK_COUNT). The variance is hypergeometric, as in Mantel (1966).
    """
    at_risk = at_risk_counts.sum(axis=1, keepdims=True)
    stops = stop_counts.sum(axis=1, keepdims=True)
    lower_fraction = at_risk_counts.cumsum(axis=1) / at_risk.clip(min=1)
    excess_stops = (stop_counts.cumsum(axis=1) - lower_fraction * stops).sum(axis=0)
    variances = lower_fraction * (1 - lower_fraction) * stops * (at_risk - stops)
    variances /= (at_risk - 1).clip(min=1)
    return float(np.max(np.abs(excess_stops) / np.sqrt(variances.sum(axis=0) + 0.5)))


def _fit_competing_hazards(at_risk_counts: Floats, stop_counts: Floats) -> tuple[Floats, Floats]:
    """Fit independent competing risks: a hazard per stratum, and a hazard per streak."""
    stratum_hazards = np.full(len(stop_counts), _INITIAL_HAZARD)
    streak_hazards = np.full(STREAK_COUNT, _INITIAL_HAZARD)
    at_risk_by_stratum, at_risk_by_streak = at_risk_counts.sum(axis=1), at_risk_counts.sum(axis=0)
    _run_em(stop_counts, at_risk_by_stratum, at_risk_by_streak, stratum_hazards, streak_hazards)
    # A streak outside the observed range takes the hazard of the nearest observed streak.
    is_observed = at_risk_by_streak > 0
    lowest, highest = is_observed.argmax(), STREAK_COUNT - 1 - is_observed[::-1].argmax()
    return stratum_hazards, streak_hazards[np.arange(STREAK_COUNT).clip(lowest, highest)]


@jit_cached
def _run_em(
    stop_counts: Floats,
    at_risk_by_stratum: Floats,
    at_risk_by_streak: Floats,
    stratum_hazards: Floats,
    streak_hazards: Floats,
) -> None:
    """Update both hazards in place by the EM algorithm. Which risk caused a stop is latent.

    `stop_counts` is (strata, STREAK_COUNT). The other arrays are (strata,) or (STREAK_COUNT,).
    """
    for _ in range(EM_ITERATIONS):
        # A risk's expected number of events is its hazard times its weight.
        streak_weights = np.zeros(STREAK_COUNT)
        for stratum in range(len(stop_counts)):
            stratum_hazard, stratum_weight = stratum_hazards[stratum], 0.0
            for streak in range(STREAK_COUNT):
                if stop_counts[stratum, streak]:
                    total_hazard = stratum_hazard + streak_hazards[streak] * (1 - stratum_hazard)
                    weight = stop_counts[stratum, streak] / total_hazard
                    stratum_weight += weight
                    streak_weights[streak] += weight
            stratum_hazards[stratum] *= stratum_weight / max(at_risk_by_stratum[stratum], 1.0)
        for streak in range(STREAK_COUNT):
            streak_hazards[streak] *= streak_weights[streak] / max(at_risk_by_streak[streak], 1.0)


@jit_cached
def _count_events(
    answers: Ints,
    offsets: Ints,
    is_exempt: Bools,
    first_positions: Ints,
    strata: Ints,
    streak_indices: Ints,
    at_risk_counts: Floats,
    stop_counts: Floats,
) -> None:
    """Fill the last three arrays, whose shapes `_RiskTable` gives.

    `first_positions` (sequences,) is the index in `strata` of each sequence's first position.
    """
    for sequence in range(len(offsets) - 1):
        start, stop = offsets[sequence], offsets[sequence + 1]
        streak = 0  # positive for correct answers in a row, and negative for wrong ones
        for index in range(start, stop):
            streak = max(streak, 0) + 1 if answers[index] else min(streak, 0) - 1
            streak_indices[index] = MAX_STREAK + min(max(streak, -MAX_STREAK), MAX_STREAK)
            if not is_exempt[sequence]:
                stratum = strata[first_positions[sequence] + index - start]
                at_risk_counts[stratum, streak_indices[index]] += 1
                stop_counts[stratum, streak_indices[index]] += index + 1 == stop
