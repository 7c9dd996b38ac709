"""The simulation loop: a policy serves orders, and a scenario's students answer them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.data.ragged import compute_offsets, get_segment_indices
from forreal.ordering.history import Attempts, History
from forreal.ordering.policy import Policy
from forreal.simulation.course import draw_course
from forreal.simulation.learner import Answers, Cohort, Learner
from forreal.simulation.random_streams import RandomStream, RandomStreams
from forreal.simulation.recording import Recorder
from forreal.simulation.scenario import Scenario
from forreal.simulation.selection import ItemSelector
from forreal.simulation.stopping import StoppingRules
from forreal.simulation.students import ScenarioCohort, compute_starting_skill

# Students are drawn in blocks of about this many attempts, which fit in the CPU cache.
ATTEMPTS_PER_BLOCK = 1 << 17


@dataclass(frozen=True, eq=False)
class AttemptBatch:
    """The logged attempts of consecutive students, and their ground truth."""

    lengths: Ints  # [students]
    starting_skill: Floats  # [students]
    explored: Bools  # [students]
    item: Ints  # [attempts], like the remaining fields
    log_time: Floats | None
    correct: Ints | None
    known: Bools | None
    timestamp: Floats | None

    def to_attempts(self) -> Attempts:
        offsets = compute_offsets(self.lengths)
        position = np.add(get_segment_indices(offsets), 1, dtype=np.float64)
        return Attempts(offsets, self.item, position, self.log_time, self.correct)


@dataclass(frozen=True, eq=False)
class _StudentBlock:
    index: int
    starting_skill: Floats
    cohort: Cohort
    selector: ItemSelector
    stopping_rules: StoppingRules
    recorder: Recorder


class SimulationRun:
    """One draw of a scenario's items and students: common random numbers for all policies."""

    def __init__(
        self, scenario: Scenario, learner: Learner | None, seed: int, run_index: int = 0
    ) -> None:
        self.scenario = scenario
        self.seed = seed
        self._learner = learner
        self.streams = RandomStreams(seed, run_index)
        self.course = draw_course(scenario.items, self.streams.create_rng(RandomStream.COURSE))
        self._block_size = max(1, ATTEMPTS_PER_BLOCK // len(self.course))
        self.block_indices = range(math.ceil(scenario.students / self._block_size))
        self._cached_block: _StudentBlock | None = None

    def simulate_batches(self, policy: Policy) -> Iterator[tuple[Ints, AttemptBatch]]:
        """Yield the planned orders and the logged attempts of all students, in arrival order."""
        if not policy.adaptive:
            yield from (self.simulate_block(policy, index) for index in self.block_indices)
            return
        history, rng = self._create_history(), self.streams.create_rng(RandomStream.POLICY)
        while (remaining_count := self.scenario.students - history.students) > 0:
            # Doubling the request bounds the orders in memory, and seldom makes a policy refit.
            request_size = min(remaining_count, max(self._block_size, history.students))
            orders, explored = _serve_orders(policy, history, request_size, rng)
            for block_orders, batch in self._simulate_students(history.students, orders, explored):
                history.add(batch.to_attempts(), batch.explored)
                yield block_orders, batch

    def simulate_block(self, policy: Policy, block_index: int) -> tuple[Ints, AttemptBatch]:
        """Simulate one block under a non-adaptive policy, independently of the other blocks."""
        block = self._get_block(block_index)
        history = self._create_history()
        rng = self.streams.select_block(block_index).create_rng(RandomStream.POLICY)
        order_chunks, explored_chunks = [], []
        remaining_count = len(block.starting_skill)
        while remaining_count:
            orders, explored = _serve_orders(policy, history, remaining_count, rng)
            order_chunks.append(orders)
            explored_chunks.append(explored)
            remaining_count -= len(orders)
        orders, explored = np.concatenate(order_chunks), np.concatenate(explored_chunks)
        return orders, self._simulate_attempts(block, 0, orders, explored)

    def _simulate_students(
        self, first_student: int, orders: Ints, explored: Bools
    ) -> Iterator[tuple[Ints, AttemptBatch]]:
        """Simulate consecutive students, split at the block boundaries."""
        start = 0
        while start < len(orders):
            block_index, offset = divmod(first_student + start, self._block_size)
            rows = slice(start, start + self._block_size - offset)
            block = self._get_block(block_index)
            yield orders[rows], self._simulate_attempts(block, offset, orders[rows], explored[rows])
            start = rows.stop

    def _simulate_attempts(
        self, block: _StudentBlock, offset: int, orders: Ints, explored: Bools
    ) -> AttemptBatch:
        """Simulate the planned `orders`, from student `offset` of `block` on."""
        students = slice(offset, offset + len(orders))

        def attempt_orders(
            orders: Ints, is_available: Bools | None
        ) -> tuple[Answers, Bools | None]:
            answers = block.cohort.answer(students, orders)
            rules = block.stopping_rules
            return answers, rules.compute_attempt_mask(students, orders, answers, is_available)

        orders, is_available = block.selector.select_items(
            students, orders, explored, attempt_orders
        )
        answers, is_attempted = attempt_orders(orders, is_available)
        timestamp = block.recorder.compute_timestamps(students, answers, is_attempted)
        mask = block.recorder.compute_logged_mask(students, orders, is_attempted)

        def select_logged(column: NDArray[Any] | None) -> Any:
            if column is None:
                return None
            return column.ravel() if mask is None else column[mask]

        return AttemptBatch(
            lengths=np.full(len(orders), len(self.course)) if mask is None else mask.sum(axis=1),
            starting_skill=block.starting_skill[students],
            explored=explored,
            item=select_logged(orders),
            log_time=select_logged(answers.log_time),
            correct=select_logged(answers.correct),
            known=select_logged(answers.known),
            timestamp=select_logged(timestamp),
        )

    def _get_block(self, index: int) -> _StudentBlock:
        block = self._cached_block  # read once, because other threads may replace it
        if block is None or block.index != index:
            block = self._cached_block = self._draw_block(index)
        return block

    def _draw_block(self, index: int) -> _StudentBlock:
        scenario, course = self.scenario, self.course
        first_student = index * self._block_size
        students = range(first_student, min(first_student + self._block_size, scenario.students))
        streams = self.streams.select_block(index)
        noise_rng = streams.create_rng(RandomStream.NOISE)
        ability_rng = streams.create_rng(RandomStream.ABILITY)
        standardized_ability = ability_rng.standard_normal(len(students))
        starting_skill = compute_starting_skill(scenario, standardized_ability)
        cohort: Cohort
        if self._learner is None:
            cohort = ScenarioCohort(scenario, course, standardized_ability, noise_rng)
        else:
            cohort = self._learner.create_cohort(course, starting_skill, noise_rng)
        return _StudentBlock(
            index,
            starting_skill,
            cohort,
            ItemSelector(scenario, course, standardized_ability, streams),
            StoppingRules(scenario.stopping, course, standardized_ability, streams),
            Recorder(scenario, students, streams),
        )

    def _create_history(self) -> History:
        course = self.course
        item_skill = course.skill.codes if course.skill.count > 1 else None
        return History(course.base, item_skill, course.names)


def _serve_orders(
    policy: Policy, history: History, max_count: int, rng: Generator
) -> tuple[Ints, Bools]:
    """Return at most `max_count` orders from `policy`, and which of them are random."""
    batch = policy.serve(history, max_count, rng)
    orders = np.ascontiguousarray(batch.orders[:max_count], np.int32)
    if batch.explored is None:
        return orders, np.zeros(len(orders), np.bool_)
    return orders, batch.explored[:max_count]
