"""The type I error rate and the power of `check`: python -m studies.realism [PART...] [--sets N]

The parts are alarms, designs, models, stored, against, power, scores, skills and glops. The last
needs FORREAL_DATA.
"""

import argparse
import os
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import forreal
from forreal._utils import parallel
from forreal.api.model import resolve_model
from forreal.model_checking.answers.realism_score import compute_log_realism_auc
from forreal.model_checking.answers.setup import build_answer_tests
from forreal.model_checking.causes import Cause
from forreal.model_checking.monte_carlo.protocol import MonteCarloTest
from forreal.model_checking.monte_carlo.runner import run_tests
from forreal.model_checking.results import SIGNIFICANCE_LEVEL, TestMetadata
from forreal.models.registry import create_estimator
from studies.realism_logs import MASTERY_STOP, DataGeneratingProcess

REDUCED_REPLICATE_COUNT = 39  # for the slower parts; any count gives a valid p-value


class Alternative(NamedTuple):
    process: DataGeneratingProcess
    cause: Cause
    set_divisor: int  # the case runs on `--sets` divided by this


BASE_DESIGNS = {
    "equal lengths": DataGeneratingProcess(),
    "ragged lengths": DataGeneratingProcess(length=30, drop_out=0.15),
    "mastery stop": DataGeneratingProcess(**MASTERY_STOP),
    "50 students": DataGeneratingProcess(50),
    "learn = 0": DataGeneratingProcess(learn=0),
}
EDGE_DESIGNS = {
    "the smallest that is tested (20 x 5)": DataGeneratingProcess(20, length=5),
    "mastery stop, 30 students": DataGeneratingProcess(30, **MASTERY_STOP),
    "mastery at 5, giving up at 3 wrong": DataGeneratingProcess(
        200, length=40, mastery=5, failure_streak=3
    ),
    "mastery stop and 3 sequences of 2,000": DataGeneratingProcess(
        200, length=2000, mastery=3, exempt_student_count=3
    ),
    "one student, 1,000 answers": DataGeneratingProcess(1, length=1000, prior=0, learn=0.005),
    "nearly all right": DataGeneratingProcess(200, prior=0.9, slip=0.02),
    "guess + slip near 1": DataGeneratingProcess(200, guess=0.45, slip=0.45),
    "fixed item order, mastery stop": DataGeneratingProcess(
        200, item_count=20, has_fixed_order=True, **MASTERY_STOP
    ),
    "1,000 rare items": DataGeneratingProcess(200, item_count=1000),
}
MODELS = {
    "forget": ("forget", DataGeneratingProcess(200, forget=0.1)),
    "ability, mastery stop": ("ability", DataGeneratingProcess(200, ability_sd=1, **MASTERY_STOP)),
    "ability+position": (
        "ability+position",
        DataGeneratingProcess(200, ability_sd=1, position_effect=0.5),
    ),
    "first-answer-prior": ("first-answer-prior", DataGeneratingProcess(200)),
    "item-difficulty, 200 items": (
        "item-difficulty",
        DataGeneratingProcess(200, item_count=200, difficulty_sd=1),
    ),
    "item-difficulty, fixed item order": (
        "item-difficulty",
        DataGeneratingProcess(
            200, item_count=20, difficulty_sd=1, has_fixed_order=True, **MASTERY_STOP
        ),
    ),
    "item-guess-slip": (
        "item-guess-slip",
        DataGeneratingProcess(200, item_count=10, difficulty_sd=0.7),
    ),
    "item-learn": ("item-learn", DataGeneratingProcess(200, item_count=10, learn_sd=1)),
    "pair-learn": ("pair-learn", DataGeneratingProcess(200, item_count=5, learn_sd=1)),
    "auto, on standard BKT": ("auto", DataGeneratingProcess(200)),
    "auto, on ability and position": (
        "auto",
        DataGeneratingProcess(200, ability_sd=1, position_effect=0.5),
    ),
}
# The process, the model, and how many of the students are used only to fit it.
SAVED_MODELS = {
    "fitted to this log": (DataGeneratingProcess(200), "standard", 0),
    "fitted to 50 other students": (DataGeneratingProcess(250), "standard", 50),
    "fitted to 200 others, mastery stop": (
        DataGeneratingProcess(400, **MASTERY_STOP),
        "standard",
        200,
    ),
    "item-difficulty, fitted to 200 others": (
        DataGeneratingProcess(400, item_count=40, difficulty_sd=1),
        "item-difficulty",
        200,
    ),
}
ALTERNATIVES = {
    "ability sd 1": Alternative(DataGeneratingProcess(ability_sd=1), Cause.STUDENT_DIFFERENCES, 4),
    "ability sd 1, mastery stop": Alternative(
        DataGeneratingProcess(ability_sd=1, **MASTERY_STOP), Cause.STUDENT_DIFFERENCES, 4
    ),
    "forgetting 0.1": Alternative(DataGeneratingProcess(forget=0.1), Cause.FORGETTING, 4),
    "forgetting 0.1, mastery stop": Alternative(
        DataGeneratingProcess(forget=0.1, **MASTERY_STOP), Cause.FORGETTING, 10
    ),
    "every third answer easier by 0.6": Alternative(
        DataGeneratingProcess(position_effect=0.6), Cause.LEARNING_CURVE, 10
    ),
    "30 items, difficulty sd 0.4": Alternative(
        DataGeneratingProcess(item_count=30, difficulty_sd=0.4), Cause.ITEM_DIFFERENCES, 10
    ),
    "5 items, learn rates differ": Alternative(
        DataGeneratingProcess(item_count=5, learn_sd=1.5), Cause.ITEM_LEARNING, 10
    ),
}


class WithoutClassifier:
    """A `MonteCarloTest` that skips the realism score, which p-values do not need."""

    def __init__(self, test: MonteCarloTest):
        self.metadata, self.content_hash = test.metadata, test.content_hash
        self.observed, self.families = test.observed, test.families
        self.draw_statistics, self.explain = test.draw_statistics, test.explain

    def compute_realism_auc(self, rng):
        return None


def check_without_classifier(log, model, seed, replicate_count):
    tests = [
        test if isinstance(test, TestMetadata) else WithoutClassifier(test)
        for test in build_answer_tests(log, model)
    ]
    return run_tests(tests, seed, replicate_count)


def check_process(process: DataGeneratingProcess, seed, model="standard", replicate_count=None):
    return check_without_classifier(
        process.simulate_log(seed), create_estimator(model), seed, replicate_count
    )


def check_saved_model(process: DataGeneratingProcess, model, training_count, seed):
    frame = process.simulate_log(seed).to_frame()
    is_tested = pl.col("student").cast(int) >= training_count
    fit = forreal.fit(frame.filter(~is_tested) if training_count else frame, model)
    log = forreal.read(frame.filter(is_tested))
    return check_without_classifier(log, resolve_model(fit), seed, REDUCED_REPLICATE_COUNT)


def compare_processes(
    first: DataGeneratingProcess, second: DataGeneratingProcess, measure, seed_offset, seed
):
    other_log = second.simulate_log(seed + seed_offset)
    return forreal.check(first.simulate_log(seed), against=other_log, measure=measure, seed=seed)


def collect_results(run_check, set_count):
    """Call `run_check(seed)` for `set_count` seeds, and return the skills that were tested."""
    with parallel.parallel_config():
        checks = parallel.parallel_map(run_check, range(set_count))
    return [result for check in checks for result in check.tested]


def compute_rejection_rate(results):
    return np.mean([result.p_value <= SIGNIFICANCE_LEVEL for result in results])


def report_rejection_rate(label, run_check, set_count):
    results = collect_results(run_check, set_count)
    print(f"{label:48} {compute_rejection_rate(results):5.1%} of {len(results):,}", flush=True)


def report_base_designs(set_count):
    for label, process in BASE_DESIGNS.items():
        report_rejection_rate(label, partial(check_process, process), set_count)


def report_edge_designs(set_count):
    for label, process in EDGE_DESIGNS.items():
        run_check = partial(check_process, process, replicate_count=REDUCED_REPLICATE_COUNT)
        report_rejection_rate(label, run_check, set_count // 2)


def report_models(set_count):
    for label, (model, process) in MODELS.items():
        run_check = partial(
            check_process, process, model=model, replicate_count=REDUCED_REPLICATE_COUNT
        )
        report_rejection_rate(label, run_check, set_count // 4)


def report_saved_models(set_count):
    for label, case in SAVED_MODELS.items():
        report_rejection_rate(f"--from: {label}", partial(check_saved_model, *case), set_count // 4)


def report_two_sample_tests(set_count):
    cases = {label: (process, process, None) for label, process in BASE_DESIGNS.items()}
    cases["500 against 30 students"] = (
        DataGeneratingProcess(item_count=10),
        DataGeneratingProcess(30, item_count=10),
        None,
    )
    time_process = DataGeneratingProcess(200, has_times=True, **MASTERY_STOP)
    cases["solving times"] = (time_process, time_process, "time")
    for label, case in cases.items():
        run_check = partial(compare_processes, *case, set_count)
        report_rejection_rate(f"--against: {label}", run_check, set_count)


def report_power(set_count):
    for label, (process, cause, set_divisor) in ALTERNATIVES.items():
        results = collect_results(partial(check_process, process), set_count // set_divisor)
        is_true_cause = [result.causes[0] == cause for result in results if result.distinguishable]
        print(
            f"{label:34} {len(is_true_cause) / len(results):6.1%} of {len(results):,}, "
            f"true cause first in {np.mean(is_true_cause):.0%}",
            flush=True,
        )


def report_realism_scores(set_count):
    processes = BASE_DESIGNS | EDGE_DESIGNS
    processes |= {label: case.process for label, case in ALTERNATIVES.items()}
    for label in (
        "equal lengths",
        "mastery stop",
        "50 students",
        "mastery at 5, giving up at 3 wrong",
        "mastery stop and 3 sequences of 2,000",
        "ability sd 1",
        "forgetting 0.1",
    ):
        aucs = [
            compute_log_realism_auc(processes[label].simulate_log(seed), create_estimator(), seed)
            for seed in range(set_count // 20)
        ]
        print(f"{label:38} realism {np.mean(aucs):.3f}, sd {np.std(aucs):.3f}, {len(aucs)} sets")


def report_many_skills(skill_count):
    check = forreal.check(DataGeneratingProcess(25, **MASTERY_STOP).simulate_log(0, skill_count))
    print(
        f"{len(check.tested):,} small skills of one log: "
        f"{compute_rejection_rate(check.tested):.1%} at p ≤ 0.05, "
        f"{len(check.told_apart)} told apart"
    )
    rng = np.random.default_rng(0)
    forgetting_skill = (
        DataGeneratingProcess(forget=0.15)
        .simulate_frame(rng)
        .with_columns(skill=pl.lit("forgetting"))
    )
    null_skills = (
        DataGeneratingProcess(40).simulate_log(0, 300).to_frame().select(forgetting_skill.columns)
    )
    check = forreal.check(pl.concat([forgetting_skill, null_skills], how="vertical_relaxed"))
    rejected = ", ".join(
        f"{verdict.subject.skill} (q {verdict.q_value:.3f}, {verdict.twins:,} twins)"
        for verdict in check.told_apart
    )
    print(f"Told apart, where one of 301 skills has forgetting: {rejected}")


def report_glops(_set_count):
    paths = sorted((Path(os.environ["FORREAL_DATA"]) / "data/glops").glob("G*.txt"))
    for model in ("standard", "auto"):
        check = forreal.check(paths, model)
        unadjusted_count = sum(verdict.p_value <= SIGNIFICANCE_LEVEL for verdict in check.tested)
        print(
            f"{model}: {len(check.told_apart)} of {len(check.tested)} sets told apart, "
            f"{unadjusted_count} at p ≤ 0.05, realism {check.realism_auc:.3f}"
        )
        for path in paths:
            if path.stem.startswith(("G6.207", "G6.259")):
                summary = forreal.check(path, model, twins=999).summarize()[0]
                print(f"  {path.stem}: {summary}", flush=True)


PARTS = {
    "alarms": report_base_designs,
    "designs": report_edge_designs,
    "models": report_models,
    "stored": report_saved_models,
    "against": report_two_sample_tests,
    "power": report_power,
    "scores": report_realism_scores,
    "skills": report_many_skills,
    "glops": report_glops,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--sets", type=int, default=1000)
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](options.sets)


if __name__ == "__main__":
    main()
