"""What the public functions accept as a log."""

from collections.abc import Collection, Mapping
from typing import Any

from forreal.data.log import Log
from forreal.errors import InputError
from forreal.io.options import ReadOptions
from forreal.io.reading import build_read_options, read_with_options

# A Log, a path, a list of paths, a pandas, polars or Arrow frame, or a result that holds a log.
Source = Any


def resolve_log(
    source: Source, keywords: Mapping[str, Any] | None = None, unused_roles: Collection[str] = ()
) -> Log:
    """Read `source` under the caller's reading `keywords`. `unused_roles` may be left unread."""
    return read_with_options(source, resolve_read_options(keywords), unused_roles)


def resolve_read_options(keywords: Mapping[str, Any] | None) -> ReadOptions:
    options = build_read_options(keywords or {})
    if options.by is not None:
        raise InputError(
            "by= gives one result for each cohort. "
            f"Call forreal.by_cohort(log, analysis, by={options.by!r})."
        )
    return options
