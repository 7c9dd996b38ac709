"""Finding a table's columns by name."""

import re
from difflib import get_close_matches

from forreal._utils.formatting import format_list
from forreal._utils.quoting import quote_text
from forreal.errors import InputError, format_option
from forreal.io.formats import normalize_column_name
from forreal.io.roles.mapping import RoleMapping
from forreal.io.table import Table

# Matches a DataShop knowledge component (KC) model's column, and captures the model's name.
KC_MODEL_PATTERN = re.compile(r"kc\s*\((.*)\)", re.IGNORECASE)


def find_column(table: Table, name: str, option_name: str) -> str:
    """Return the one column that matches `name`, the value of the option `option_name`."""
    matches = _match_columns(table, name)
    if len(matches) == 1:
        return matches[0]
    hint = ""
    if suggestions := matches or get_close_matches(name, table.columns, 1):
        hint = f"Did you mean {format_list(map(quote_text, suggestions), conjunction='or')}? "
    raise InputError(
        f"{table.locations.source} has no column {quote_text(name)} for "
        f"{format_option(option_name)}. {hint}{format_available_columns(table)}"
    )


def resolve_column_or_role(
    table: Table, roles: RoleMapping, name: str, option_name: str
) -> tuple[str, ...]:
    """Return the columns that `name` refers to. A column's name takes precedence over a role's."""
    matches = _match_columns(table, name)
    if name in roles.columns and (not matches or matches[0] in roles.columns[name]):
        return roles.columns[name]
    return (find_column(table, name, option_name),)


def index_by_normalized_name(columns: list[str]) -> dict[str, str]:
    """Map each normalized name to the first of `columns` that has it."""
    return {normalize_column_name(column): column for column in reversed(columns)}


def list_kc_models(table: Table) -> list[str]:
    return list(dict.fromkeys(name for name in table.header if KC_MODEL_PATTERN.fullmatch(name)))


def get_kc_model_columns(table: Table, model: str) -> tuple[str, ...]:
    """Return every column headed `model`: DataShop repeats it for each extra skill of a step."""
    pairs = zip(table.columns, table.header, strict=True)
    return tuple(column for column, header_name in pairs if header_name == model) or (model,)


def format_available_columns(table: Table) -> str:
    names = (quote_text(name) for name in table.columns if name)
    return f"Its columns are {format_list(names, max_count=20)}."


def _match_columns(table: Table, name: str) -> list[str]:
    """Match `name` exactly, or else by normalized name, or else as the name of a KC model."""
    if name.strip() in table.columns:
        return [name.strip()]
    key = normalize_column_name(name)
    matches = [column for column in table.columns if key and normalize_column_name(column) == key]
    model_key = normalize_column_name(f"kc{name}")
    return matches or [
        model for model in list_kc_models(table) if normalize_column_name(model) == model_key
    ]
