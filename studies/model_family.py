"""Parameter recovery, coverage of the 95% intervals, and selection by `auto`, for each feature."""

import argparse
import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from forreal._utils import parallel
from forreal.data.responses import ResponseData
from forreal.data.sequences import AnswerSequences
from forreal.models.bkt.fitting import fit_skills
from forreal.models.bkt.general.fit import fit_general
from forreal.models.bkt.parameters import EFFECTS, POSITION, Parameters, decode_keys
from forreal.models.bkt.sampling import sample_responses
from forreal.models.bkt.spec import CORE, BktSpec, format_model_name, get_core_names

DEFAULT_VALUES = {"prior": 0.35, "learn": 0.12, "guess": 0.22, "slip": 0.12}
SELECTION_OUTCOMES = ("exact", "superset", "missed")


class Case(NamedTuple):
    truth: Parameters
    model: str | None = None  # the model to fit, if it is not the true one
    student_count: int = 600
    sequence_length: int = 8
    item_count: int = 0


class RecoveryMetrics(NamedTuple):
    rmse: float
    median_width: float
    coverage: float


def build_parameters(**values):
    return Parameters.from_values(**DEFAULT_VALUES | values)


def build_difficulties(item_count):
    """Return difficulties at evenly spaced quantiles of a normal with sd 0.8, centered on 0."""
    draws = np.sort(np.random.default_rng(item_count).normal(0, 0.8, 100 * item_count))
    return dict(enumerate(draws.reshape(item_count, 100).mean(axis=1) - draws.mean()))


CASES = {
    "forget": Case(build_parameters(forget=0.08)),
    "forget, 100 students": Case(build_parameters(forget=0.08), student_count=100),
    "forget, truly 0": Case(build_parameters(), "forget"),
    "forget, slip truly 0": Case(build_parameters(forget=0.08, slip=0.0)),
    "item-guess-slip": Case(
        build_parameters(
            guess=0.28, slip=0.19, item_guess={0: 0.1, 1: 0.5}, item_slip={0: 0.1, 1: 0.3}
        ),
        item_count=2,
    ),
    "item-learn": Case(build_parameters(learn=0.19, item_learn={0: 0.05, 1: 0.4}), item_count=2),
    "pair-learn": Case(
        build_parameters(
            learn=0.15, pair_learn={(0, 0): 0.08, (0, 1): 0.24, (1, 0): 0.24, (1, 1): 0.08}
        ),
        item_count=2,
    ),
    "first-answer-prior": Case(build_parameters(first_answer_prior=(0.35, 0.55))),
    "ability": Case(build_parameters(ability_sd=1.0), sequence_length=15),
    "ability, 8 answers": Case(build_parameters(ability_sd=1.0)),
    "ability, truly 0": Case(build_parameters(), "ability"),
    "item-difficulty": Case(
        build_parameters(item_difficulty=build_difficulties(10)), item_count=10
    ),
    "item-difficulty, 500 items": Case(
        build_parameters(item_difficulty=build_difficulties(500)),
        student_count=1500,
        item_count=500,
    ),
    "position": Case(build_parameters(position=[-0.5, 0.3, 0.6, -0.2, 0, 0.4, -0.6, 0])),
    "three features": Case(
        build_parameters(ability_sd=1.0, forget=0.05, item_difficulty=build_difficulties(10)),
        sequence_length=15,
        item_count=10,
    ),
}


def sample_replicates(case, replicate_count, rng):
    """Return responses in which each skill is one replicate of `case`."""
    answer_count = case.student_count * case.sequence_length
    offsets = np.arange(0, answer_count + 1, case.sequence_length)
    items = None
    if case.item_count:
        items = rng.integers(case.item_count, size=answer_count, dtype=np.int32)
    sequences = AnswerSequences.from_single_skill(np.zeros(answer_count, np.int8), offsets)
    return sample_responses(case.truth, ResponseData(sequences, items), replicate_count, rng)


def measure_recovery(case, fit_count, seed):
    """Return the RecoveryMetrics of each core parameter and each kind of effect, by name."""
    spec = BktSpec.parse(case.model or format_model_name(case.truth.features))
    replicates = sample_replicates(case, fit_count, np.random.default_rng(seed))
    estimates = fit_general(replicates, spec, with_intervals=True)
    true_values = case.truth.values
    errors = estimates.parameters.values.reshape(fit_count, -1) - true_values
    intervals = estimates.intervals.reshape(fit_count, -1, 2)
    low, high = intervals[..., 0], intervals[..., 1]
    is_covered = (low <= true_values + 1e-9) & (true_values <= high + 1e-9)

    kinds, _, _ = decode_keys(case.truth.keys)
    groups = {name: [list(CORE).index(name)] for name in get_core_names(spec.features)}
    groups |= {name: np.flatnonzero(kinds == kind) for kind, name in enumerate(EFFECTS, POSITION)}
    return {
        name: RecoveryMetrics(
            rmse=np.sqrt(np.mean(errors[:, indices] ** 2)),
            median_width=np.median(np.diff(intervals[:, indices])),
            coverage=is_covered[:, indices].mean(),
        )
        for name, indices in groups.items()
        if len(indices) and not np.isnan(intervals[:, indices]).all()
    }


def classify_selection(selected_features, true_features):
    if selected_features == true_features:
        return "exact"
    return "superset" if true_features in selected_features else "missed"


def count_selection_outcomes(case, fit_count, seed):
    """Fit `auto` to replicates of `case`, and count each of SELECTION_OUTCOMES."""
    replicates = sample_replicates(case, fit_count, np.random.default_rng(seed))
    return Counter(
        classify_selection(parameters.features, case.truth.features)
        for parameters in fit_skills(replicates, BktSpec.parse("auto"))
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="run the cases whose name matches this pattern")
    options = parser.parse_args()
    print("RMSE, median interval width and coverage; then the outcomes of selection by auto")
    for name, case in CASES.items():
        if not re.search(options.only, name):
            continue
        with parallel.parallel_config():
            metrics = measure_recovery(case, options.fits, options.seed)
            counts = count_selection_outcomes(case, options.fits // 2, options.seed)
        print(name)
        for parameter, (rmse, median_width, coverage) in metrics.items():
            print(f"  {parameter:16}{rmse:7.3f}{median_width:7.3f}{coverage:8.1%}")
        fractions = (
            f"{outcome} {counts[outcome] / counts.total():.0%}" for outcome in SELECTION_OUTCOMES
        )
        print(f"  auto: {', '.join(fractions)}", flush=True)


if __name__ == "__main__":
    main()
