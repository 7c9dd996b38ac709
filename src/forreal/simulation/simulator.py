"""A simulated log and its ground truth."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from forreal._utils import limits, parallel, progress
from forreal._utils.arrays import Bools, Floats, Ints
from forreal._utils.dynamic_array import DynamicArray
from forreal._utils.seeds import check_seed
from forreal.data.log import Ids, Log, ReadReport
from forreal.data.positions import compute_positions
from forreal.errors import InputError, format_option
from forreal.ordering.policies import resolve_policy
from forreal.ordering.policy import Policy
from forreal.simulation.course import Course, generate_names
from forreal.simulation.engine import AttemptBatch, SimulationRun
from forreal.simulation.learner import Learner
from forreal.simulation.random_streams import RandomStream
from forreal.simulation.recording import shuffle_tied_rows
from forreal.simulation.scenario import Logistic, Scenario
from forreal.simulation.scenario_files import ScenarioSource, resolve_scenario
from forreal.simulation.students import compute_effective_difficulty

BLOCKS_PER_CHUNK = 24
# The fields of AttemptBatch.
STUDENT_COLUMNS = ("lengths", "starting_skill", "explored")
ATTEMPT_COLUMNS = ("item", "log_time", "correct", "known", "timestamp")


@dataclass(frozen=True, repr=False, eq=False)
class Simulation:
    """A log and its ground truth. Student ids are numbered in order of arrival.

    The `score` function of `race` receives this object, so it has the same attribute names as the
    result of `simulate`.
    """

    scenario: Scenario
    policy: str
    seed: int
    course: Course
    log: Log
    starting_skill: Floats  # [students in the log]
    explored: Bools  # [students in the log]: the policy chose a random order
    known: Bools | None  # [rows]: the BKT state before the answer

    @property
    def difficulty(self) -> Floats:
        """The true difficulty of each item in the log, in the order of `log.item.names`."""
        assert self.log.item is not None
        return self.course.difficulty[self.course.names.search_sorted(self.log.item.names)]

    def truth(self) -> pl.DataFrame:
        """Return every item's true parameters, including the items that nobody attempted."""
        course, answers = self.course, self.scenario.answers
        frame = course.to_frame()
        if self.scenario.items.discrimination is not None:
            frame = frame.with_columns(discrimination=course.discrimination)
        if isinstance(answers, Logistic) and answers.guess is not None:
            effective_difficulty = compute_effective_difficulty(answers, course.difficulty)
            frame = frame.with_columns(effective_difficulty=effective_difficulty)
        return frame

    def student_truth(self) -> pl.DataFrame:
        """Return each student's starting skill, and whether their order was random."""
        return pl.DataFrame(
            {
                "student": self.log.student.names,
                "starting_skill": self.starting_skill,
                "explored": self.explored,
            }
        )

    def to_frame(self, max_rows: int | None = None) -> pl.DataFrame:
        """Return the log or its first `max_rows`, with the position or timestamp as `order`."""
        log = self.log
        if max_rows is not None:
            log = log.take(np.arange(min(max_rows, len(log))))
        if log.order is not None:
            return log.to_frame()
        return log.to_frame().with_columns(order=compute_positions(log).astype(np.int32))

    def to_dict(self) -> dict[str, Any]:
        return {
            "scenario": self.scenario.name,
            "policy": self.policy,
            "seed": self.seed,
            "students": self.log.student.count,
            "items": len(self.course),
            "skills": self.course.skill.count,
            "attempts": len(self.log),
        }


def simulate_log(
    scenario: ScenarioSource,
    policy: str | Policy = "ordered",
    seed: int = 0,
    learner: Learner | None = None,
) -> Simulation:
    """Simulate one log. The same seed gives the same items and students under every policy."""
    scenario, policy = resolve_scenario(scenario), resolve_policy(policy)
    validate_simulation(scenario, seed, learner)
    run = SimulationRun(scenario, learner, seed)
    builder = SimulationBuilder(run)
    with progress.track_task("Simulating", scenario.students) as advance:
        for batch in _generate_batches(run, policy):
            builder.add_batch(batch)
            advance(len(batch.lengths))
    return builder.build(policy)


def validate_simulation(scenario: Scenario, seed: int, learner: Learner | None) -> None:
    check_seed(seed)
    if learner is not None and not isinstance(learner, Learner):
        raise InputError(
            f"{format_option('learner')} must be an instance of forreal.Learner, not {learner!r}."
        )
    limits.SIMULATED_ATTEMPTS.check(
        scenario.students * scenario.items.size,
        f"{scenario.students:,} students on {scenario.items.size:,} items make up to",
        f"Pass a lower {format_option('students')} value.",
    )


class SimulationBuilder:
    """Concatenates the batches of a run into a `Simulation`."""

    def __init__(self, run: SimulationRun) -> None:
        self._run = run
        student_count = run.scenario.students
        self._columns = {name: DynamicArray(student_count) for name in STUDENT_COLUMNS}
        for name in ATTEMPT_COLUMNS:
            self._columns[name] = DynamicArray(student_count * len(run.course))

    def add_batch(self, batch: AttemptBatch) -> None:
        for name, column in self._columns.items():
            if (values := getattr(batch, name)) is not None:
                column.extend(values)

    def build(self, policy: Policy) -> Simulation:
        run, has_attempts = self._run, self._get_column("lengths") > 0
        if not has_attempts.any():
            raise InputError(
                f"No student of {run.scenario.name} has a logged attempt. Increase its "
                "stopping.budget, or decrease skipping.rate or logging.unlogged."
            )
        if run.scenario.timestamps is not None and run.scenario.timestamps.shuffle_ties:
            self._shuffle_ties()
        return Simulation(
            scenario=run.scenario,
            policy=policy.name,
            seed=run.seed,
            course=run.course,
            log=self._build_log(has_attempts),
            starting_skill=self._get_column("starting_skill")[has_attempts],
            explored=self._get_column("explored")[has_attempts],
            known=self._get_column("known"),
        )

    def _shuffle_ties(self) -> None:
        rng = self._run.streams.create_rng(RandomStream.TIES)
        rows = shuffle_tied_rows(self._get_column("lengths"), self._get_column("timestamp"), rng)
        for name in ATTEMPT_COLUMNS:
            if (column := self._get_column(name)) is not None:
                column[:] = column[rows]

    def _build_log(self, has_attempts: Bools) -> Log:
        course = self._run.course
        lengths, item = self._get_column("lengths"), self._get_column("item")
        student = np.arange(has_attempts.sum(), dtype=np.int32).repeat(lengths[has_attempts])
        item_ids, timestamp = Ids(item, course.names), self._get_column("timestamp")
        if lengths.max() < len(course):
            item_ids = item_ids[np.ones(len(item), np.bool_)]  # indexing drops the unused names
        return Log(
            student=Ids(student, generate_names("s", len(lengths)).filter(has_attempts)),
            item=item_ids,
            skill=_expand_to_rows(course.skill, item),
            group=_expand_to_rows(course.type, item) if course.type.count > 1 else None,
            log_time=self._get_column("log_time"),
            correct=self._get_column("correct"),
            order=timestamp,
            # As in the saved file, the row order is the only evidence of order within a tie.
            source_row=None if timestamp is None else np.arange(len(item)),
            read_report=ReadReport(order_is_time=timestamp is not None),
        )

    def _get_column(self, name: str) -> Any:
        column = self._columns[name]
        return column.values if column.size else None


def _expand_to_rows(ids_by_item: Ids, item: Ints) -> Ids:
    if ids_by_item.count > 1:
        return ids_by_item[item]
    return Ids.from_constant(ids_by_item.names[0], len(item))


def _generate_batches(run: SimulationRun, policy: Policy) -> Iterator[AttemptBatch]:
    if policy.adaptive:
        yield from (batch for _, batch in run.simulate_batches(policy))
        return
    # Mapping a chunk of blocks at a time avoids holding a second copy of the log in memory.
    for offset in run.block_indices[::BLOCKS_PER_CHUNK]:
        chunk = run.block_indices[offset : offset + BLOCKS_PER_CHUNK]
        yield from parallel.parallel_map(partial(_simulate_block, run, policy), chunk)


def _simulate_block(run: SimulationRun, policy: Policy, block_index: int) -> AttemptBatch:
    _, batch = run.simulate_block(policy, block_index)
    return batch
