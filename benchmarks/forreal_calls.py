"""The worker that times forreal's functions. Each `prepare_*` function is a `CallFactory`."""

import math
import random
from functools import partial

import numpy as np
import polars as pl

import forreal
from benchmarks.constants import (
    GRID_SIZE,
    PYBKT_KEYWORDS,
    SIMULATED_ITEM_COUNT,
    TRACKER_UPDATE_COUNT,
)
from benchmarks.timing import serve_requests

# The likelihood and grid rows time kernels that have no public function of their own.
from forreal.data.sequences import group_answers_by_skill
from forreal.models.bkt.standard.grid import compute_grid_log_likelihood
from forreal.models.bkt.standard.multistart import compute_log_likelihoods


def bind_function(function_name, **keywords):
    """Return a `CallFactory` for a public function that takes the frame as its log."""
    return lambda frame: partial(getattr(forreal, function_name), frame, **keywords)


def prepare_fit(frame, model="standard"):
    pandas_frame = frame.to_pandas()  # the input that the peers take
    return lambda: forreal.fit(pandas_frame, model).log_likelihood


def prepare_predict(frame):
    fit, pandas_frame = forreal.fit(frame), frame.to_pandas()
    return lambda: forreal.predict(fit, pandas_frame).to_frame()


def prepare_cross_validation(frame):
    return partial(forreal.evaluate, frame.to_pandas(), realism=False)


def select_first_skill(frame):
    return group_answers_by_skill(forreal.read(frame)).sequences.select_skill(0)


def prepare_likelihood(frame):
    sequences, parameters = select_first_skill(frame), np.array([[0.4, 0.1, 0.2, 0.1]])
    return lambda: float(compute_log_likelihoods(sequences, parameters)[0])


def prepare_grid(frame):
    midpoints = (np.arange(GRID_SIZE) + 0.5) / GRID_SIZE
    return partial(compute_grid_log_likelihood, select_first_skill(frame), midpoints)


def prepare_tracker_updates(frame):
    tracker = forreal.fit(frame).tracker()
    rows = frame.select("student", "skill", "correct").rows()
    rows = (rows * math.ceil(TRACKER_UPDATE_COUNT / len(rows)))[:TRACKER_UPDATE_COUNT]

    def update_tracker():
        for student, skill, correct in rows:
            tracker.update(student, skill, correct)

    return update_tracker


def prepare_two_sample_check(frame):
    is_even_student = pl.col("student").rank("dense") % 2 == 0
    first_sample, second_sample = frame.filter(is_even_student), frame.filter(~is_even_student)
    return partial(forreal.check, first_sample, against=second_sample)


def count_simulated_students(frame):
    """Return the student count for which a simulation has as many rows as `frame`."""
    return max(frame.height // SIMULATED_ITEM_COUNT, 1)


def prepare_simulation(frame, policy="ordered"):
    student_count = count_simulated_students(frame)
    return partial(forreal.simulate, "incremental", policy, students=student_count)


def prepare_attrition_simulation(frame):
    """Simulate enough students for about as many rows as `frame` has, despite attrition."""
    scenario, pilot_student_count = "diverse-attrition", 1000
    pilot_log = forreal.simulate(scenario, students=pilot_student_count).log
    student_count = round(frame.height / (len(pilot_log) / pilot_student_count))
    return partial(forreal.simulate, scenario, "random", students=student_count)


def prepare_race(frame):
    return partial(forreal.race, "incremental", runs=5, students=count_simulated_students(frame))


def prepare_plain_python_simulation(frame):
    def simulate_attempts():
        difficulties = sorted(random.gauss(20, 1) for _ in range(SIMULATED_ITEM_COUNT))
        attempts = []
        for student in range(count_simulated_students(frame)):
            skill = random.gauss(-3, 0.1)
            for item, difficulty in enumerate(difficulties):
                attempts.append((student, item, difficulty - skill + random.gauss(0, 1)))
                skill += 0.06
        return attempts

    return simulate_attempts


CALLS = {
    "read": bind_function("read"),
    "inspect": bind_function("inspect"),
    "fit": prepare_fit,
    **{
        f"fit {model}": partial(prepare_fit, model=model)
        for model in (*PYBKT_KEYWORDS, "ability", "auto")
    },
    "fit rich": partial(prepare_fit, model="ability+item-difficulty+forget"),
    "predict": prepare_predict,
    "evaluate": bind_function("evaluate"),
    "cross-validation": prepare_cross_validation,
    "likelihood": prepare_likelihood,
    "grid": prepare_grid,
    "tracker": prepare_tracker_updates,
    "twin": bind_function("twin"),
    "check": bind_function("check"),
    "check 999 twins": bind_function("check", twins=999),
    "check against": prepare_two_sample_check,
    "landscape": bind_function("landscape", largest=1),
    "order": bind_function("order"),
    "difficulty": bind_function("difficulty"),
    "difficulty correct": bind_function("difficulty", measure="correct"),
    "naive_difficulty": bind_function("naive_difficulty"),
    "plan": bind_function("plan"),
    "next_order": bind_function("next_order"),
    "next_order model": bind_function("next_order", policy="model"),
    "audit": bind_function("audit"),
    "simulate": prepare_simulation,
    **{
        f"simulate {policy}": partial(prepare_simulation, policy=policy)
        for policy in ("random", "window:10", "model")
    },
    "simulate attrition": prepare_attrition_simulation,
    "race": prepare_race,
    "plain Python simulate": prepare_plain_python_simulation,
}

if __name__ == "__main__":
    serve_requests(CALLS, pl.read_parquet)
