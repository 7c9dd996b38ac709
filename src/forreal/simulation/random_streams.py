"""The independent random streams of a simulated run."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

from numpy.random import SFC64, Generator, SeedSequence


class RandomStream(IntEnum):
    """Spawn keys, on which seeded logs depend. Only POLICY's draws depend on the policy."""

    COURSE, ABILITY, NOISE, MAX_ATTEMPTS, POLICY = range(5)
    LEAVING, SKIPPING, SELECTION, ITEM_RATINGS, UNLOGGED, TIMESTAMPS, TIES = range(5, 12)


@dataclass(frozen=True)
class RandomStreams:
    """The streams of one block of students. Draws for the whole run use those of block 0."""

    seed: int
    run_index: int
    block_index: int = 0

    def select_block(self, block_index: int) -> Self:
        return replace(self, block_index=block_index)

    def create_rng(self, stream: RandomStream) -> Generator:
        spawn_key = self.run_index, stream, self.block_index
        return Generator(SFC64(SeedSequence(self.seed, spawn_key=spawn_key)))
