"""The reader of JSON Lines, and of a JSON array of objects."""

import io
import json
import re

import polars as pl

from forreal._utils.quoting import summarize_exception
from forreal.errors import InputError
from forreal.io.options import ReadOptions
from forreal.io.readers.source import FileSource
from forreal.io.table import SourceLocations, Table

_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


class JsonReader:
    """Nested objects are flattened to columns such as `user.id`."""

    is_text = True

    def can_read(self, head: bytes, options: ReadOptions) -> bool:
        return re.match(rb'\s*(\[\s*)?\{\s*"', head) is not None

    def read_table(self, source: FileSource, options: ReadOptions) -> Table:
        try:
            rows = _parse_json(source.name, source.text)
            while nested := [name for name, dtype in rows.schema.items() if dtype == pl.Struct]:
                rows = rows.unnest(nested, separator=".")
        except _POLARS_ERRORS as error:
            raise InputError(
                f"{source.name} is not a table in JSON ({summarize_exception(error)}). "
                "Give one flat object per line."
            ) from error
        return Table(rows.columns, SourceLocations(source.name), rows.lazy())


def _parse_json(source: str, text: bytes) -> pl.DataFrame:
    if text[:1000].lstrip().startswith(b"["):
        return pl.read_json(io.BytesIO(text), infer_schema_length=None)
    try:
        return pl.read_ndjson(io.BytesIO(text), infer_schema_length=None)
    except _POLARS_ERRORS:
        return pl.read_ndjson(io.StringIO(_to_strict_json(source, text)), infer_schema_length=None)


def _to_strict_json(source: str, text: bytes) -> str:
    """Replace Python's NaN and Infinity with null, or raise an error that names the bad line."""
    lines = []
    for line_number, line in enumerate(text.splitlines(), start=1):
        try:
            if line.strip():
                lines.append(json.dumps(json.loads(line, parse_constant=lambda _: None)))
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{source}, row {line_number:,}: not a complete JSON object. "
                "Give one object per line."
            ) from error
    return "\n".join(lines)
