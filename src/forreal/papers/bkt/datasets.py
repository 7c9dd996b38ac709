"""The datasets of the BKT paper: found in a directory, or simulated from its Table 1."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from forreal._utils.arrays import Ints
from forreal.data.log import Log
from forreal.data.responses import ResponseData
from forreal.data.sequences import AnswerSequences
from forreal.errors import InputError, format_option
from forreal.io.reading import read
from forreal.models.bkt.parameters import Parameters
from forreal.models.bkt.sampling import sample_responses

SEQUENCE_LENGTH = 6  # answers per student, in both datasets
FILE_PATTERNS = ("G[0-9]*.[0-9]*.txt", "glops*/G[0-9]*.[0-9]*.txt", "*/glops*/G[0-9]*.[0-9]*.txt")


@dataclass(frozen=True)
class PublishedFit:
    """A row of the paper's Table 1."""

    name: str
    student_count: int
    parameters: tuple[float, float, float, float]  # prior, learn, guess, slip
    log_likelihood: float


TABLE_1 = (
    PublishedFit("G6.207", 776, (0.453, 0.068, 0.270, 0.156), -2833.443),
    PublishedFit("G6.259", 212, (0.701, 0.044, 0.243, 0.165), -713.932),
)


def find_dataset_files(directory: Path) -> list[Path]:
    """Return the GLOPs files in `directory` or, if it has none, in a `glops*` subdirectory."""
    if not directory.is_dir():
        raise InputError(
            f"{format_option('data', str(directory))} is not a directory. "
            "Pass the directory that contains the GLOPs files."
        )
    for pattern in FILE_PATTERNS:
        if paths := sorted(directory.glob(pattern)):
            return paths
    raise InputError(
        f"{format_option('data', str(directory))} contains no GLOPs file, such as "
        f"G6.207-exact.txt. Pass their directory, or omit {format_option('data')} to simulate."
    )


def simulate_datasets(
    names: list[str],
    parameters: Parameters,
    student_count: int,
    rng: np.random.Generator,
    items: Ints | None = None,
) -> Log:
    """Simulate one dataset per name, each as a skill of the returned log.

    `items`, of shape (student_count, SEQUENCE_LENGTH), is the same in every dataset.
    """
    offsets = np.arange(student_count + 1) * SEQUENCE_LENGTH
    answer_count = offsets[-1]
    placeholder = AnswerSequences.from_single_skill(np.zeros(answer_count, np.int8), offsets)
    design = ResponseData(placeholder, None if items is None else items.ravel().astype(np.int32))
    sample = sample_responses(parameters, design, len(names), rng)
    columns = {
        "student": np.tile(np.arange(student_count).repeat(SEQUENCE_LENGTH), len(names)),
        "skill": np.repeat(names, answer_count),
        "correct": sample.sequences.answers,
    }
    if sample.items is not None:
        columns["item"] = sample.items
    return read(pl.DataFrame(columns))
