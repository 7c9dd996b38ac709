"""Write a simulated log of a given shape: `python -m benchmarks.inputs SHAPE ROWS SEED PATH`.

The logs are generated with numpy alone, so they do not change with the code that is timed.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

BATCH_ROW_COUNT = 5_000_000


@dataclass(frozen=True)
class LogShape:
    """Each student answers `sequences_per_student` sequences, each in one skill."""

    skill_count: int
    items_per_skill: int
    sequences_per_student: int
    sequence_length: int


def build_log_shape(name: str, row_count: int) -> LogShape:
    return {
        "course": LogShape(6, 10, sequences_per_student=6, sequence_length=10),
        "short": LogShape(1, 20, sequences_per_student=1, sequence_length=4),
        "long": LogShape(2, 25, sequences_per_student=2, sequence_length=row_count // 10),
        "tiny-skills": LogShape(row_count // 15, 2, sequences_per_student=20, sequence_length=5),
        "many-items": LogShape(100, 200, sequences_per_student=10, sequence_length=10),
        "100-skills": LogShape(100, 10, sequences_per_student=10, sequence_length=10),
    }[name]


def generate_batches(shape: LogShape, row_count: int, seed: int) -> Iterator[pl.DataFrame]:
    """Sample answers from standard BKT, and solving times from a log-normal model."""
    rng = np.random.default_rng(seed)
    parameters = rng.uniform([0.1, 0.05, 0.1, 0.05], [0.6, 0.3, 0.3, 0.2], (shape.skill_count, 4))
    difficulty = rng.normal(3, 0.5, shape.skill_count * shape.items_per_skill)
    rows_per_student = shape.sequences_per_student * shape.sequence_length
    total_student_count = max(row_count // rows_per_student, 1)
    students_per_batch = max(BATCH_ROW_COUNT // rows_per_student, 1)
    for first_student in range(0, total_student_count, students_per_batch):
        student_count = min(students_per_batch, total_student_count - first_student)
        sequence_count = student_count * shape.sequences_per_student
        row_indices = np.arange(student_count * rows_per_student)
        student, position = np.divmod(row_indices, rows_per_student)
        sequence, opportunity = np.divmod(row_indices, shape.sequence_length)

        skill_offset = rng.integers(shape.skill_count, size=student_count)
        sequence_skill = (
            skill_offset.repeat(shape.sequences_per_student) + np.arange(sequence_count)
        ) % shape.skill_count
        prior, learn, guess, slip = parameters[sequence_skill].T
        mastery_opportunity = np.where(rng.random(sequence_count) < prior, 0, rng.geometric(learn))
        is_mastered = opportunity >= mastery_opportunity[sequence]
        p_correct = np.where(is_mastered, 1 - slip[sequence], guess[sequence])

        first_item = rng.integers(shape.items_per_skill, size=sequence_count)
        item = sequence_skill[sequence] * shape.items_per_skill
        item += (first_item[sequence] + opportunity) % shape.items_per_skill
        speed = rng.normal(0, 0.4, student_count)[student] + 0.1 * np.log1p(opportunity)
        yield pl.DataFrame(
            {
                "student": "s" + pl.Series(student + first_student).cast(pl.String),
                "item": "i" + pl.Series(item).cast(pl.String),
                "skill": "k" + pl.Series(sequence_skill[sequence]).cast(pl.String),
                "correct": (rng.random(len(row_indices)) < p_correct).astype(np.int8),
                "seconds": np.exp(rng.normal(difficulty[item] - speed, 0.6)).round(1),
                "order": position,
            }
        )


def write_log(shape_name: str, row_count: int, seed: int, path: Path) -> None:
    """Write CSV, one Parquet file, or a directory of Parquet files if `path` has no suffix."""
    batches = generate_batches(build_log_shape(shape_name, row_count), row_count, seed)
    if path.suffix == ".csv":
        with path.open("wb") as file:
            for index, batch in enumerate(batches):
                batch.write_csv(file, include_header=index == 0)
        return
    directory = path.with_suffix("")
    if not directory.exists():
        directory.mkdir()
        for index, batch in enumerate(batches):
            batch.write_parquet(directory / f"part-{index:03}.parquet")
    if path.suffix:
        pl.scan_parquet(directory / "*.parquet").sink_parquet(path)


if __name__ == "__main__":
    write_log(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
