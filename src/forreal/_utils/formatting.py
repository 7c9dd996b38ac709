"""Formatting of counts, lists, ids and table cells."""

import math
from collections.abc import Iterable


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Return text such as `1 item` or `1,200 items`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_list(names: Iterable[str], max_count: int = 12, conjunction: str = "and") -> str:
    """Return `a, b and c` or, past `max_count` names, `a, b and 7 more`."""
    parts = list(names)
    if len(parts) > max_count:
        parts = [*parts[:max_count], f"{len(parts) - max_count:,} more"]
    if len(parts) < 2:
        return "".join(parts)
    return f"{', '.join(parts[:-1])} {conjunction} {parts[-1]}"


def truncate_middle(name: str, max_length: int = 40) -> str:
    """Keep both ends, since long ids often differ at only one."""
    if len(name) <= max_length:
        return name
    tail_length = (max_length - 1) // 2
    return f"{name[: max_length - 1 - tail_length]}…{name[-tail_length:]}"


def escape_control_characters(text: str) -> str:
    """Escape unprintable characters, so that an id cannot control a terminal or break a figure."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def format_cell(value: object) -> str:
    """Return the display text of a table cell."""
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float() if math.isnan(value):
            return "-"
        case float() if 0 < value < 0.001:
            return "<0.001"
        case float():
            return f"{value:z,.3f}"
        case list() | tuple():
            return ", ".join(map(format_cell, value))
    return str(value)


def deduplicate_names(names: Iterable[str]) -> list[str]:
    """Number each repeated name: `step`, `step (2)`."""
    distinct: dict[str, None] = {}
    for name in names:
        candidate, number = name, 1
        while candidate in distinct:
            number += 1
            candidate = f"{name} ({number})"
        distinct[candidate] = None
    return list(distinct)


def to_relative_change(log_ratio: float) -> float:
    """Return exp(log_ratio) - 1, for display. It saturates rather than overflows."""
    return math.expm1(min(log_ratio, 50))
