"""Parsing and validation of stored documents, and the translation of pydantic's errors."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from forreal._utils.files import PathLike
from forreal._utils.formatting import truncate_middle
from forreal.errors import InputError

Schema = TypeVar("Schema", bound=BaseModel)

# Message templates by pydantic's error type. `value` is the rejected input; the other
# placeholders are keys of the error's context. Types and contexts are stable across pydantic's
# releases, unlike the wording of its messages.
_ERROR_TEMPLATES = {
    "missing": "is missing",
    "extra_forbidden": "is not a known key",
    "value_error": "{error}",
    "greater_than": "must be greater than {gt}, not {value}",
    "greater_than_equal": "must be greater than or equal to {ge}, not {value}",
    "less_than": "must be less than {lt}, not {value}",
    "less_than_equal": "must be less than or equal to {le}, not {value}",
    "multiple_of": "must be a multiple of {multiple_of}, not {value}",
    "finite_number": "must be a finite number, not {value}",
    "literal_error": "must be {expected}, not {value}",
    "enum": "must be {expected}, not {value}",
    "too_short": "must have a length of at least {min_length}, not {actual_length}",
    "too_long": "must have a length of at most {max_length}, not {actual_length}",
    "string_too_short": "must have a length of at least {min_length}, not {value}",
    "bool_type": "must be a valid boolean, not {value}",
    "int_type": "must be a valid integer, not {value}",
    "float_type": "must be a valid number, not {value}",
    "string_type": "must be a valid string, not {value}",
    "list_type": "must be a valid list, not {value}",
    "dict_type": "must be a mapping of keys to values, not {value}",
    "model_type": "must be a mapping of keys to values, not {value}",
    "model_attributes_type": "must be a mapping of keys to values, not {value}",
}


class StrictSchema(BaseModel):
    """An object in a JSON document. Unknown keys are rejected, since most are misspellings."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)


def read_bytes(path: PathLike) -> bytes:
    """Return the contents of `path`, or raise `InputError`."""
    try:
        return Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def parse_json(text: str | bytes, source: str, fix: str) -> Any:
    """Parse JSON and reject duplicate keys. An error names `source` and ends with `fix`."""
    try:
        return json.loads(text, object_pairs_hook=_reject_duplicate_keys)
    except json.JSONDecodeError as error:
        cause = f"line {error.lineno}, column {error.colno}: {error.msg.removesuffix(' at')}"
    except (UnicodeDecodeError, RecursionError):
        cause = "it is not JSON text"
    except ValueError as error:
        cause = str(error)
    raise InputError(f"{source} is not valid JSON ({cause}). {fix}")


def validate_document(
    document: Any, schema: type[Schema], kind: str, max_version: int, source: str, fix: str
) -> Schema:
    """Validate a parsed JSON document whose "format" must be `forreal-<kind>`."""
    if not isinstance(document, dict) or document.get("format") != f"forreal-{kind}":
        raise InputError(
            f'{source} is not a saved {kind}: it lacks "format": "forreal-{kind}". {fix}'
        )
    check_format_version(document, max_version, source)
    return validate_schema(document, schema, source, fix)


def validate_schema(document: Any, schema: type[Schema], source: str, fix: str) -> Schema:
    """Validate parsed JSON. An error names `source` and the key, and ends with `fix`."""
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        raise InputError(f"{source}: {describe_validation_error(error)}. {fix}") from None


def check_format_version(document: Mapping[str, Any], max_version: int, source: str) -> None:
    """Reject a newer document before validation reports its new keys as unknown."""
    version = document.get("format_version")
    if isinstance(version, int) and version > max_version:
        raise InputError(
            f"{source} has format_version {version}, and this forreal reads up to {max_version}. "
            "Upgrade forreal."
        )


def describe_validation_error(
    error: ValidationError,
    format_value: Callable[[Any], str] = json.dumps,
    union_tags: Collection[str] = (),
    overrides: Mapping[tuple[str, str], str] | None = None,
) -> str:
    """Describe one failure as its key path and the violated constraint, without a full stop.

    Parameters
    ----------
    error
        The exception that pydantic raised.
    format_value
        Renders the rejected input in the syntax of the document.
    union_tags
        Tags of discriminated unions. pydantic inserts them in locations, but they are not keys.
    overrides
        Messages that replace the default one, by key path and error type.
    """
    # A misspelt key is reported as both unknown and missing. The unknown one shows the typo.
    details = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
    key_path = _format_key_path([key for key in details["loc"] if key not in union_tags])
    if overrides and (message := overrides.get((key_path, details["type"]))):
        return f"{key_path} {message}"
    value = truncate_middle(format_value(details["input"]))
    if details["type"] not in _ERROR_TEMPLATES:
        return f"{key_path} has the invalid value {value} ({details['msg']})"
    context = {
        name: int(bound) if isinstance(bound, float) and bound.is_integer() else bound
        for name, bound in details.get("ctx", {}).items()
    }
    return f"{key_path} {_ERROR_TEMPLATES[details['type']].format(value=value, **context)}"


def _format_key_path(keys: list[int | str]) -> str:
    """Return a path such as `skills[0].slip`, or `it` for the root of the document."""
    parts = (f"[{key}]" if isinstance(key, int) else f".{truncate_middle(key)}" for key in keys)
    return "".join(parts).removeprefix(".") or "it"


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise ValueError(f"an object has the key {truncate_middle(key)!r} twice")
    return entries
