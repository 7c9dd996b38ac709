"""What a log records of the attempts made: which rows it has, and their timestamps."""

import numpy as np
from numpy.random import Generator

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.errors import InputError
from forreal.simulation.learner import Answers
from forreal.simulation.random_streams import RandomStream, RandomStreams
from forreal.simulation.scenario import Scenario

FIRST_ARRIVAL = 1_735_689_600  # 2025-01-01, in Unix time
ARRIVAL_PERIOD = 365 * 86_400  # in seconds
MAX_TIMESTAMP = 7_258_118_400  # 2200-01-01, so that nanoseconds fit in int64


class Recorder:
    """The logging of a block of students, with its random variates drawn in advance."""

    def __init__(self, scenario: Scenario, students: range, streams: RandomStreams) -> None:
        shape = len(students), scenario.items.size
        self._timestamps = scenario.timestamps
        self._is_logged = None  # [students, items]
        if scenario.logging is not None:
            uniforms = streams.create_rng(RandomStream.UNLOGGED).random(shape)
            self._is_logged = uniforms >= scenario.logging.unlogged
        if self._timestamps is not None:
            rng = streams.create_rng(RandomStream.TIMESTAMPS)
            # Stratified, so that students start in the order of their ids.
            arrival_fraction = (np.array(students) + rng.random(len(students))) / scenario.students
            self._arrival = FIRST_ARRIVAL + ARRIVAL_PERIOD * arrival_fraction
            self._gaps = rng.exponential(self._timestamps.gap, shape)  # [students, positions]

    def compute_logged_mask(
        self, students: slice, orders: Ints, is_attempted: Bools | None
    ) -> Bools | None:
        """Return which cells of `orders` are logged. In either mask, None means all."""
        if self._is_logged is None:
            return is_attempted
        is_logged = np.take_along_axis(self._is_logged[students], orders, axis=1)
        return is_logged if is_attempted is None else is_logged & is_attempted

    def compute_timestamps(
        self, students: slice, answers: Answers, is_attempted: Bools | None
    ) -> Floats | None:
        """Return the Unix time, rounded down, at the end of each attempt: [students, positions]."""
        if self._timestamps is None:
            return None
        durations = self._gaps[students]
        if answers.log_time is not None:
            durations = durations + np.exp(np.minimum(answers.log_time, np.log(MAX_TIMESTAMP)))
        if is_attempted is not None:
            durations = durations * is_attempted
        end_times = self._arrival[students, np.newaxis] + durations.cumsum(axis=1)
        if end_times[:, -1].max() > MAX_TIMESTAMP:
            raise InputError(
                "With [timestamps], a student's attempts would last beyond the year 2200. "
                "items.difficulty is in log seconds (4 is about a minute): decrease it, "
                "times.noise or timestamps.gap."
            )
        resolution = self._timestamps.resolution
        return np.asarray(np.floor(end_times / resolution) * resolution)


def shuffle_tied_rows(lengths: Ints, timestamp: Floats, rng: Generator) -> Ints:
    """Return a permutation of the rows that shuffles each student's equal timestamps."""
    student = np.arange(len(lengths)).repeat(lengths)
    is_run_start = (np.diff(student, prepend=0) != 0) | (np.diff(timestamp, prepend=0) != 0)
    return np.argsort(is_run_start.cumsum() + rng.random(len(timestamp)) / 2, kind="stable")
