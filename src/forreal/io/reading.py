"""`read`: the entry point that turns files and frames into a `Log`."""

import math
import numbers
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from forreal._utils import progress
from forreal._utils.formatting import format_list
from forreal._utils.quoting import quote_text
from forreal.data.ids import MISSING
from forreal.data.log import Log
from forreal.data.sorting import sort_by_source_row
from forreal.errors import InputError, format_option
from forreal.io import formats
from forreal.io.assembly import assemble_log
from forreal.io.extraction import ExtractedTable, extract_attempts
from forreal.io.formats import TIME_ROLES as TIME_ROLES
from forreal.io.options import ReadKeywords, ReadOptions
from forreal.io.readers.files import read_file_table
from forreal.io.readers.frames import read_frame_table
from forreal.io.readers.headerless import HEADERLESS_READERS
from forreal.io.readers.parquet import list_parquet_files
from forreal.io.readers.source import STANDARD_INPUT
from forreal.io.roles.mapping import NO_COLUMN
from forreal.io.table import AllRowsDroppedError, EmptyLogError, Table
from forreal.io.wide import unpivot_gradebook

_FORMAT_NAMES = (
    formats.GENERIC_FORMAT.name,
    *(format.name for format in formats.FORMATS),
    *(reader.format_name for reader in HEADERLESS_READERS),
    "datashop",  # either of the formats with this prefix
)
# For each option with a fixed set of values, the canonical value of each accepted one.
_CANONICAL_VALUES = {
    "time_unit": formats.TIME_UNIT_ALIASES,
    "decimal": {"point": "point", "comma": "comma", ".": "point", ",": "comma"},
    "layout": {"long": "long", "wide": "wide"},
    "format": {name: name for name in _FORMAT_NAMES} | {"kdd": "kdd-cup"},
}
# Applying one of these to a Log would convert its values twice, or have no effect.
_PARSING_OPTIONS = (
    "time_unit",
    "date_format",
    "decimal",
    "pass_mark",
    "format",
    "layout",
    "encoding",
    "sheet",
)


def read(source: Any, **read_options: Unpack[ReadKeywords]) -> Log:
    """Read a student log. Known export formats and common column names need no options.

    The other functions that take a log accept these keywords too, except `by`.

    Parameters
    ----------
    source
        A path (`"-"` is standard input), a pandas, polars or Arrow frame, a dict of columns, or
        a list of these, which is read as one log. A `Log`, or a result that holds one, is already
        parsed: it takes only `where`, `by` and the options that name columns.
    student, item, skill, correct, seconds, log_time, order, attempt, group : str, optional
        The column that fills each role, or `"none"` to leave the role empty. By default the
        columns are inferred from their names. `skill` may also name a DataShop KC model.
    time_unit : {"ms", "s", "min", "h"}, optional
        The unit of the solving times. By default, the unit in the column's name, or seconds.
    date_format : str, optional
        `"day-first"`, `"month-first"`, `"year-first"`, or a format such as `"%d/%m/%Y"`.
    decimal : {"point", "comma"}, optional
        The decimal mark, if a number such as 1,234 is ambiguous.
    pass_mark : float, optional
        The lowest score that counts as right. Without it, scores must be 0 or 1.
    where : str, list of str or dict, optional
        Keep only matching rows: `"arm=b"`, `["arm=b", "year!=2020"]` or `{"arm": ["a", "b"]}`.
    by : str, optional
        The column of cohorts, for `forreal.by_cohort`.
    format : str, optional
        A format such as `"assistments"`, instead of detecting it. `"table"` means no format.
    layout : {"long", "wide"}, optional
        `"wide"` reads a gradebook, with one row per student and one column per item.
    encoding : str, optional
        The encoding of a text file, such as `"cp1250"`, instead of detecting it.
    sheet : str, optional
        The sheet of a workbook. By default, the one with a student column.

    Returns
    -------
    Log
        The attempts, sorted by student and order.

    Raises
    ------
    InputError
        If the source is unreadable or ambiguous. The message names the cause and the fix.

    Examples
    --------
    >>> forreal.read("log.csv").student.count
    60
    >>> columns = {"who": ["ann", "ann"], "points": [7, 3]}
    >>> forreal.read(columns, student="who", correct="points", pass_mark=5).correct.tolist()
    [1, 0]
    """
    return read_with_options(source, build_read_options(read_options))


def read_with_options(source: Any, options: ReadOptions, unused_roles: Collection[str] = ()) -> Log:
    """Read `source` as `read` does. The log may lack the columns of `unused_roles`."""
    sources = list(map(unwrap_log, source if isinstance(source, list | tuple) else [source]))
    if not sources:
        raise InputError("No log was given. Name a file, or pass a frame.")
    logs = [source for source in sources if isinstance(source, Log)]
    if len(logs) == len(sources) == 1 and options == ReadOptions():
        return logs[0]
    if logs:
        _reject_parsing_options(options)
    if options.by is None and sum(log.cohort is not None for log in logs) == len(sources):
        options = replace(options, by="cohort")  # the name that `Log.to_frame` gives it
    options = validate_read_options(options)
    with progress.track_task("Reading the log"):
        tables = [
            _extract_table(table, options, unused_roles) for table in _iter_tables(sources, options)
        ]
        log = assemble_log(tables, options, _list_input_paths(sources))
    _check_answers_present(log)
    return log


def read_or_none(source: Any, options: ReadOptions) -> Log | None:
    """Read `source`, or return None if it is empty or only a header, as for a new course."""
    try:
        return read_with_options(source, options)
    except EmptyLogError:
        return None


def read_other_log(read_log: Callable[[ReadOptions], Log], options: ReadOptions) -> Log:
    """Call `read_log` for the second of two logs, with as many of `options` as fit it.

    The second log is either an export like the first or a file that needs no options, such as a
    twin. `where` is omitted only if the log lacks its column. The log is never split into cohorts.
    """
    candidates = [replace(options, by=None), ReadOptions(where=options.where), ReadOptions()]
    *preferred, last = dict.fromkeys(candidates)
    for candidate in preferred:
        try:
            return read_log(candidate)
        except AllRowsDroppedError:
            if candidate.where:
                raise
        except InputError:
            continue
    return read_log(last)


def unwrap_log(source: Any) -> Any:
    """Return the log of a result such as a simulation, and any other source unchanged."""
    # Looking at the class first keeps a pandas column called "log" from being evaluated.
    if hasattr(type(source), "log") and isinstance(log := source.log, Log):
        return log
    return source


def build_read_options(keywords: Mapping[str, Any]) -> ReadOptions:
    """Convert the reading keywords of a Python call, and reject an unknown one."""
    names = [field.name for field in fields(ReadOptions)]
    for name in keywords.keys() - names:
        if matches := get_close_matches(name, names, 1, cutoff=0.7):
            raise InputError(f"There is no option {quote_text(name)}. Try {matches[0]}.")
        raise InputError(
            f"{quote_text(name)} is neither a parameter of this function nor a reading option. "
            f"The reading options are {format_list(names, len(names))}."
        )
    return ReadOptions(**{**keywords, "where": _normalize_where(keywords.get("where"))})


def validate_read_options(options: ReadOptions) -> ReadOptions:
    """Return `options` with canonical values, or raise an `InputError` that names a bad one."""
    text_options: dict[str, Any] = {
        field.name: str(value)
        for field in fields(options)
        if field.type == str | None and (value := getattr(options, field.name)) is not None
    }
    for name, canonical_values in _CANONICAL_VALUES.items():
        if (value := text_options.get(name)) is None:
            continue
        if value.lower() not in canonical_values:
            choices = format_list(dict.fromkeys(canonical_values.values()), 20, "or")
            raise InputError(
                f"{quote_text(value)} is not a valid value for {format_option(name)}. "
                f"Give {choices}."
            )
        text_options[name] = canonical_values[value.lower()]
    if all(text_options.get(role, NO_COLUMN).lower() != NO_COLUMN for role in TIME_ROLES):
        raise InputError(
            f"{format_option('seconds')} and {format_option('log_time')} both name the solving "
            "time. Give only one."
        )
    pass_mark = options.pass_mark
    if pass_mark is not None and not (
        isinstance(pass_mark, numbers.Real) and math.isfinite(pass_mark)
    ):
        raise InputError(
            f"{format_option('pass_mark')} must be a number, not {pass_mark!r}. "
            f"Try {format_option('pass_mark', 0.5)}."
        )
    return replace(options, **text_options)


def _normalize_where(where: str | Sequence[str] | Mapping[str, object] | None) -> tuple[str, ...]:
    if isinstance(where, Mapping):
        return tuple(
            f"{column}={value}"
            for column, values in where.items()
            for value in (values if isinstance(values, list | tuple | set) else [values])
        )
    if where is not None and not isinstance(where, Iterable):
        raise InputError(
            f"{format_option('where')} must be a condition such as 'arm=b', a list of conditions "
            f"or a dict, not {where!r}."
        )
    return (where,) if isinstance(where, str) else tuple(map(str, where or ()))


def _reject_parsing_options(options: ReadOptions) -> None:
    for name in _PARSING_OPTIONS:
        if getattr(options, name) is not None:
            raise InputError(
                f"{format_option(name)} cannot apply to a Log, which is already parsed. "
                "Pass it to forreal.read with the original file or frame."
            )


def _check_answers_present(log: Log) -> None:
    if log.correct is not None and log.correct.max() == MISSING:
        report = log.read_report
        raise InputError(
            f"{format_list(report.sources, 3)}: every answer in the column "
            f"{quote_text(report.columns['correct'])} is empty. Name another with "
            f"{format_option('correct')}, or give {format_option('correct', NO_COLUMN)}."
        )


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _list_input_paths(sources: Sequence[Any]) -> tuple[Path, ...]:
    """List the files behind `sources`, which saving a result must not overwrite."""
    paths: list[Path] = []
    for source in sources:
        if isinstance(source, Log):
            paths += source.read_report.paths
        elif _is_path(source) and source != STANDARD_INPUT:
            path = Path(source).expanduser().absolute()
            paths += list_parquet_files(path) if path.is_dir() else [path]
    return tuple(paths)


def _iter_tables(sources: Sequence[Any], options: ReadOptions) -> Iterator[Table]:
    names = [os.fspath(source) for source in sources if _is_path(source)]
    for path, count in Counter(map(os.path.realpath, names)).items():
        if count > 1:
            raise InputError(f"{path} is given twice, which would double its rows. Give it once.")
    stem_counts = Counter(map(_get_stem, names))
    for source in sources:
        if _is_path(source):
            name = os.fspath(source)
            # Some formats name students or skills after the stem, so it must be unique.
            stem = _get_stem(name) if stem_counts[_get_stem(name)] == 1 else name
            yield read_file_table(name, stem, options)
        elif isinstance(source, Log):
            frame = _restore_source_rows(source) if len(sources) == 1 else source.to_frame()
            yield read_frame_table(frame)
        else:
            yield read_frame_table(source)


def _restore_source_rows(log: Log) -> pl.DataFrame:
    """Return `log` in its source's row order, so that a re-read has the same evidence of order."""
    frame = log.to_frame()
    if log.source_row is None or log.read_report.is_row_order_declared:
        return frame
    frame = sort_by_source_row(frame, log.source_row)
    return frame.drop("order") if log.order is None else frame


def _get_stem(name: str) -> str:
    return "stdin" if name == STANDARD_INPUT else Path(name.removesuffix(".gz")).stem


def _extract_table(
    table: Table, options: ReadOptions, unused_roles: Collection[str]
) -> ExtractedTable:
    if not table.columns:
        raise EmptyLogError(
            f"{table.locations.source} is empty. Give a table with one row per attempt."
        )
    if options.layout == "wide":
        table, options = unpivot_gradebook(table, options)
    return extract_attempts(table, options, unused_roles)
