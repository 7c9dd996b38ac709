"""Choosing a table's format, and the columns of each role."""

from forreal._utils.formatting import format_list
from forreal._utils.quoting import quote_text
from forreal.data.read_report import NoteCode, ReadNote
from forreal.errors import InputError, format_option
from forreal.io import formats
from forreal.io.formats import ROLES, TIME_ROLES, Format, normalize_column_name
from forreal.io.options import ReadOptions
from forreal.io.roles import lookup, time_columns
from forreal.io.roles.lookup import KC_MODEL_PATTERN
from forreal.io.roles.mapping import NO_COLUMN, RoleMapping
from forreal.io.table import Table

# Unit names that are specific enough to name a column of solving times on their own.
_STANDALONE_UNIT_NAMES = ("seconds", "secs", "ms", "milliseconds", "minutes")


def infer_roles(table: Table, options: ReadOptions) -> RoleMapping:
    """Assign columns to roles: by `options` first, then by the format, then by common names."""
    roles = RoleMapping(_detect_format(table, options.format))
    # A fixed role is assigned or disabled, and is not subject to inference.
    fixed_roles = _assign_from_options(table, roles, options)
    fixed_roles |= _assign_from_format(table, roles, fixed_roles)
    for role in ROLES:
        if role not in fixed_roles:
            _assign_by_name(table, roles, role)
    if "student" not in roles.columns:
        raise InputError(
            f"{table.locations.source}: no column identifies the student. Name one with "
            f"{format_option('student')}, or give {format_option('layout', 'wide')} for a "
            f"gradebook. {lookup.format_available_columns(table)}"
        )
    roles.is_attempt_inferred = "attempt" not in fixed_roles
    time_columns.resolve_time_columns(table, roles, options, fixed_roles)
    if options.by is not None:
        roles.columns["cohort"] = lookup.resolve_column_or_role(table, roles, options.by, "by")
    roles.notes += _build_notes(table, roles, options)
    return roles


def _detect_format(table: Table, requested_name: str | None) -> Format:
    """Return the first format whose required columns are present.

    `requested_name` restricts the search to names with that prefix, such as `datashop`. The
    closest of those is returned even if it lacks required columns.
    """
    if table.format is not None:
        return Format(table.format)
    present_names = set(map(normalize_column_name, table.columns))

    def normalize_required_columns(format: Format) -> set[str]:
        return set(map(normalize_column_name, format.required_columns))

    prefix = requested_name or ""
    candidates = [format for format in formats.FORMATS if format.name.startswith(prefix)]
    for format in candidates:
        if normalize_required_columns(format) <= present_names:
            return format
    if requested_name is None or not candidates:
        return formats.GENERIC_FORMAT
    return max(
        candidates, key=lambda format: len(normalize_required_columns(format) & present_names)
    )


def _assign_from_options(table: Table, roles: RoleMapping, options: ReadOptions) -> set[str]:
    """Assign the columns that `options` name, and return the roles that this fixes."""
    names = {role: name for role in ROLES if (name := getattr(options, role)) is not None}
    for role, name in names.items():
        if name.lower() == NO_COLUMN and name not in table.columns:
            continue
        column = lookup.find_column(table, name, role)
        if role == "skill" and KC_MODEL_PATTERN.fullmatch(column):
            roles.columns[role] = lookup.get_kc_model_columns(table, column)
        else:
            roles.columns[role] = (column,)
    return _link_time_roles(set(names))


def _assign_from_format(table: Table, roles: RoleMapping, fixed_roles: set[str]) -> set[str]:
    """Assign the format's columns to the roles not yet fixed, and return the roles this fixes."""
    newly_fixed = set()
    for role, candidates in roles.format.roles.items():
        if role in fixed_roles:
            continue
        columns = _find_first_candidate(table, candidates)
        if columns:
            roles.columns[role] = columns
        if columns or not candidates:
            newly_fixed.add(role)
    return _link_time_roles(newly_fixed)


def _link_time_roles(fixed_roles: set[str]) -> set[str]:
    """`seconds` and `log_time` are alternatives, so fixing either fixes both."""
    return fixed_roles if fixed_roles.isdisjoint(TIME_ROLES) else fixed_roles.union(TIME_ROLES)


def _find_first_candidate(table: Table, candidates: tuple[str, ...]) -> tuple[str, ...]:
    columns_by_key = lookup.index_by_normalized_name(table.columns)
    for candidate in candidates:
        if candidate == formats.KC_MODEL and (models := lookup.list_kc_models(table)):
            return lookup.get_kc_model_columns(table, models[0])
        keys = [normalize_column_name(name) for name in candidate.split(" + ")]
        if all(key in columns_by_key for key in keys):
            return tuple(columns_by_key[key] for key in keys)
    return ()


def _assign_by_name(table: Table, roles: RoleMapping, role: str) -> None:
    """Assign the column with the role's name, or else a common name, or else a fallback name."""
    if role == "log_time" and "seconds" in roles.columns:
        return
    unassigned = roles.get_unassigned_columns(table)
    keys = {column: normalize_column_name(name) for column, name in unassigned.items()}

    def find_columns(name: str) -> list[str]:
        target_key = normalize_column_name(name)
        return [column for column, key in keys.items() if key == target_key]

    matches = find_columns(role)
    # A column called log_time takes precedence over the synonyms of seconds.
    if not matches and not (role == "seconds" and find_columns("log_time")):
        matches = [column for column, name in unassigned.items() if _is_common_name(name, role)]
    for fallback_name in formats.FALLBACK_NAMES.get(role, ()):
        matches = matches or find_columns(fallback_name)
    if len(matches) > 1:
        raise InputError(
            f"{table.locations.source}: the columns {format_list(map(quote_text, matches))} could "
            f"each be the {role}. Choose one with {format_option(role)}."
        )
    if matches:
        roles.columns[role] = (matches[0],)


def _is_common_name(name: str, role: str) -> bool:
    common_names, key = formats.COMMON_NAMES[role], normalize_column_name(name)
    if role == "skill" and KC_MODEL_PATTERN.fullmatch(name):
        return True
    if role not in ("seconds", "order") or time_columns.find_time_unit(name) is None:
        return key in common_names
    stem = time_columns.strip_time_unit(name)
    is_standalone_unit = not stem and key in _STANDALONE_UNIT_NAMES
    return stem in common_names or (role == "seconds" and (stem == "time" or is_standalone_unit))


def _build_notes(table: Table, roles: RoleMapping, options: ReadOptions) -> list[ReadNote]:
    notes = []
    if len(models := lookup.list_kc_models(table)) > 1 and options.skill is None:
        other_models = [
            KC_MODEL_PATTERN.sub(r"\1", model)
            for model in models
            if model not in roles.columns.get("skill", ())
        ]
        notes.append(ReadNote(NoteCode.OTHER_KC_MODELS, {"models": other_models}))
    has_content = roles.columns.keys() & {"item", "correct", *TIME_ROLES}
    if not has_content and len(table.columns) > 2:
        notes.append(ReadNote(NoteCode.NO_CONTENT_COLUMNS))
    return notes
