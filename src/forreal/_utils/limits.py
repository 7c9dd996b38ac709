"""The stated limits. Each is far above real use, and is checked before allocation."""

from dataclasses import dataclass

from forreal.errors import InputError


@dataclass(frozen=True)
class Limit:
    maximum: int
    unit: str

    def check(self, count: int, subject: str, fix: str) -> None:
        """Raise `InputError` if `count` exceeds the limit. `subject` reads like `log.csv has`."""
        if count > self.maximum:
            raise InputError(
                f"{subject} {count:,} {self.unit}, and the limit is {self.maximum:,}. {fix}"
            )


ROWS = Limit(250_000_000, "rows")
ITEMS = Limit(2_000_000, "items")
UNPACKED_BYTES = Limit(4_000_000_000, "bytes unpacked")
SHEET_CELLS = Limit(100_000_000, "cells")
GRID_POINTS = Limit(120_000_000, "grid points")
SIMULATED_ATTEMPTS = Limit(250_000_000, "simulated attempts")
TWINS = Limit(1_000_000, "twins")
COHORTS = Limit(1_000, "cohorts")
RACE_RUNS = Limit(100_000, "runs of a policy")
ITEM_PAIRS = Limit(3_000_000, "pairs of items")
