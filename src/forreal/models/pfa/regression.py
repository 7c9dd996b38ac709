"""PFA's logistic regression, fitted to many skills at once by Newton's method.

logit P(right) = intercept + success_slope * successes + failure_slope * failures, where the counts
are of the student's earlier answers in the skill (Pavlik, Cen and Koedinger, 2009).
"""

from typing import NamedTuple

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.data.ragged import compute_offsets
from forreal.data.sequences import AnswerSequences
from forreal.stats.intervals import approximate_t_95

PARAMETER_NAMES = ("intercept", "success_slope", "failure_slope")
MAX_LOGIT = 23.0  # keeps a probability 1e-10 from 0 and 1

# A weak normal prior keeps the estimates finite where a skill's answers are separable.
PRIOR_PRECISION = 1 / np.array([3.0, 1.0, 1.0]) ** 2

_MAX_ITERATIONS, _MAX_STEP_HALVINGS = 100, 50
_TOLERANCE = 1e-10  # of the Newton decrement, in nats


class RegressionFit(NamedTuple):
    coefficients: Floats  # (skills, 3)
    log_likelihood: Floats  # (skills,): without the prior
    hessians: Floats  # (skills, 3, 3): of the negative log posterior
    converged: Bools


class _GroupedAnswers(NamedTuple):
    """The distinct combinations of skill, history and answer, sorted by skill."""

    skills: Ints  # (groups,)
    features: Floats  # (3, groups): 1, successes, failures
    answers: Ints
    counts: Ints
    skill_offsets: Ints  # (skills,)

    def sum_by_skill(self, values: Floats) -> Floats:
        """Return the count-weighted sums over the last axis, with the skills as the first axis."""
        sums = np.add.reduceat(values * self.counts, self.skill_offsets, axis=-1)
        return np.moveaxis(sums, -1, 0)

    def compute_logits(self, coefficients: Floats) -> Floats:
        return np.asarray((coefficients.T[:, self.skills] * self.features).sum(axis=0))

    def compute_log_likelihood(self, coefficients: Floats) -> Floats:
        signed_logits = self.compute_logits(coefficients) * (1 - 2 * self.answers)
        return -self.sum_by_skill(np.logaddexp(0, signed_logits))

    def compute_log_posterior(self, coefficients: Floats) -> Floats:
        penalty = (PRIOR_PRECISION * coefficients**2).sum(axis=1) / 2
        return np.asarray(self.compute_log_likelihood(coefficients) - penalty)


def count_history(answers: Ints, offsets: Ints) -> tuple[Ints, Ints]:
    """Return the successes and the failures before each answer, within its sequence."""
    counts = []
    for outcome in (1, 0):
        running = compute_offsets(answers == outcome)
        counts.append(running[:-1] - running[offsets[:-1]].repeat(np.diff(offsets)))
    return counts[0], counts[1]


def compute_probabilities(coefficients: Floats, successes: Ints, failures: Ints) -> Floats:
    """Return P(right). `coefficients` has shape (3,), or (3, answers)."""
    intercept, success_slope, failure_slope = coefficients
    logits = intercept + success_slope * successes + failure_slope * failures
    return np.asarray(1 / (1 + np.exp(-np.clip(logits, -MAX_LOGIT, MAX_LOGIT))))


def predict_sequences(sequences: AnswerSequences, coefficients: Floats) -> Floats:
    """Return P(right) for each answer. `coefficients` has shape (3,), or (skills, 3)."""
    if coefficients.ndim == 2:
        coefficients = coefficients.T.repeat(np.diff(sequences.answer_offsets), axis=1)
    return compute_probabilities(coefficients, *count_history(sequences.answers, sequences.offsets))


def fit_regressions(sequences: AnswerSequences) -> RegressionFit:
    """Return each skill's posterior mode. A skill's result does not depend on the other skills."""
    groups = _group_answers(sequences)
    coefficients = np.zeros((sequences.skill_count, len(PARAMETER_NAMES)))
    objective = groups.compute_log_posterior(coefficients)
    is_stalled = np.zeros(sequences.skill_count, np.bool_)
    for iteration in range(_MAX_ITERATIONS + 1):
        gradients, hessians = _compute_derivatives(groups, coefficients)
        steps = np.linalg.solve(hessians, gradients[..., None])[..., 0]
        # The objective's rounding error grows with its size, and hides any smaller gain.
        converged = (gradients * steps).sum(axis=1) < _TOLERANCE + 1e-13 * np.abs(objective)
        is_active = ~converged & ~is_stalled
        if not is_active.any() or iteration == _MAX_ITERATIONS:
            break
        for _ in range(_MAX_STEP_HALVINGS):
            trial_objective = groups.compute_log_posterior(coefficients + steps)
            is_accepted = is_active & (trial_objective > objective)
            coefficients[is_accepted] += steps[is_accepted]
            objective[is_accepted] = trial_objective[is_accepted]
            is_active &= ~is_accepted
            if not is_active.any():
                break
            steps /= 2
        is_stalled |= is_active
    log_likelihood = groups.compute_log_likelihood(coefficients)
    return RegressionFit(coefficients, log_likelihood, hessians, converged)


def compute_half_widths(sequences: AnswerSequences, fit: RegressionFit) -> Floats:
    """Return the half-widths of 95% intervals, with shape (skills, 3); NaN for one student.

    The variance is the larger of the model's and the jackknife's over students, in its one-step
    form. The usual sandwich is too small when a few long sequences have most of the leverage.
    """
    successes, failures = count_history(sequences.answers, sequences.offsets)
    features = np.stack([np.ones(len(successes)), successes, failures])
    p_correct = predict_sequences(sequences, fit.coefficients)
    starts, student_counts = sequences.offsets[:-1], np.diff(sequences.skill_offsets)
    scores = np.add.reduceat(features * (sequences.answers - p_correct), starts, axis=1).T
    weighted = features * (p_correct * (1 - p_correct))
    information = np.stack([np.add.reduceat(weighted * row, starts, axis=1) for row in features]).T
    deleted_hessians = fit.hessians.repeat(student_counts, axis=0) - information
    influences = np.linalg.solve(deleted_hessians, scores[..., None])[..., 0]
    jackknife_variance = np.add.reduceat(influences**2, sequences.skill_offsets[:-1])
    model_variance = np.einsum("kii->ki", np.linalg.inv(fit.hessians))
    critical_values = approximate_t_95(np.where(student_counts > 1, student_counts - 1.0, np.nan))
    standard_errors = np.sqrt(np.maximum(jackknife_variance, model_variance))
    return np.asarray(critical_values[:, None] * standard_errors)


def _group_answers(sequences: AnswerSequences) -> _GroupedAnswers:
    """Merge equal rows, of which short sequences have very many, by sorting one key for each."""
    successes, failures = count_history(sequences.answers, sequences.offsets)
    answer_counts = np.diff(sequences.answer_offsets)
    max_lengths = np.maximum.reduceat(np.diff(sequences.offsets), sequences.skill_offsets[:-1])
    key_offsets = compute_offsets(2 * max_lengths**2)
    histories = successes * max_lengths.repeat(answer_counts) + failures
    keys = key_offsets[:-1].repeat(answer_counts) + 2 * histories + sequences.answers
    keys, counts = np.unique(keys, return_counts=True)
    skills = np.searchsorted(key_offsets, keys, side="right") - 1
    histories, answers = np.divmod(keys - key_offsets[skills], 2)
    features = np.stack([np.ones(len(keys)), *np.divmod(histories, max_lengths[skills])])
    return _GroupedAnswers(skills, features, answers, counts, keys.searchsorted(key_offsets[:-1]))


def _compute_derivatives(groups: _GroupedAnswers, coefficients: Floats) -> tuple[Floats, Floats]:
    """Return the log posterior's gradients (skills, 3) and negative Hessians (skills, 3, 3)."""
    features = groups.features
    p_correct = np.exp(-np.logaddexp(0, -groups.compute_logits(coefficients)))  # not clipped
    gradients = groups.sum_by_skill(features * (groups.answers - p_correct))
    hessians = groups.sum_by_skill(features[:, None] * (features * (p_correct * (1 - p_correct))))
    return gradients - PRIOR_PRECISION * coefficients, hessians + np.diag(PRIOR_PRECISION)
