"""Parsing of right and wrong answers, and of scores."""

import polars as pl

from forreal._utils.arrays import Ints
from forreal.data.ids import MISSING, factorize_series
from forreal.errors import format_option
from forreal.io.parsing.cells import normalize_text
from forreal.io.table import SourceColumn

_ANSWER_WORDS = {
    word: answer
    for answer, words in {
        "1": "true t yes y correct right pass passed solved success ✓ ✔",
        "0": "false f no n incorrect wrong fail failed unsolved failure hint ✗ ✘",
    }.items()
    for word in words.split()
}


def parse_answers(column: SourceColumn, pass_mark: float | None) -> Ints:
    """Return 1, 0 or MISSING per row, as int8. Without `pass_mark`, other scores are errors."""
    values = column.values
    is_integer = values.dtype.is_integer() or values.dtype == pl.Boolean
    if is_integer and pass_mark is None and {values.min(), values.max()} <= {0, 1}:
        return values.cast(pl.Int8).fill_null(MISSING).to_numpy()

    unique_values, expand_to_rows = factorize_series(values)
    text = normalize_text(unique_values)
    word_answers, scores = _parse_words_and_scores(text)
    if pass_mark is not None:
        if pass_mark <= 1:  # the mark is a fraction, so 90% means 0.9
            scores = (scores / 100).zip_with(text.str.ends_with("%"), scores)
        scores = (scores >= pass_mark).cast(pl.Float64)
    answers = word_answers.fill_null(scores)

    def reject_values(is_invalid: pl.Series, message: str) -> None:
        if is_invalid.any():
            row = int(expand_to_rows(is_invalid.cast(pl.Int8).to_numpy()).argmax())
            raise column.build_error(row, message)

    reject_values(
        answers.is_null() & text.is_not_null(),
        "is neither right nor wrong. "
        f"Use 1 and 0, or name another column with {format_option('correct')}.",
    )
    reject_values(
        answers.is_not_null() & ~answers.is_in([0.0, 1.0]),
        f"is not 1 or 0. Give {format_option('pass_mark')}, the lowest score that counts as right.",
    )
    return expand_to_rows(answers.fill_null(MISSING).cast(pl.Int8).to_numpy())


def is_score(values: pl.Series) -> pl.Series:
    """Mask the values that are numbers, or words for right and wrong."""
    word_answers, scores = _parse_words_and_scores(normalize_text(values))
    return word_answers.is_not_null() | scores.is_not_null()


def _parse_words_and_scores(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Parse `text` both as answer words and as numbers. Each result is null where it fails."""
    text = text.str.to_lowercase()
    word_answers = text.replace_strict(_ANSWER_WORDS, default=None, return_dtype=pl.String)
    # Quiz forms append the maximum score, as in `1.00 / 1`.
    scores = text.str.replace(r" / \d+$", "").str.replace(",", ".").str.strip_suffix("%")
    return word_answers.cast(pl.Float64), scores.cast(pl.Float64, strict=False)
