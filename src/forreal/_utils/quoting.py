"""Embedding untrusted text in a one-line message."""

from forreal._utils.formatting import escape_control_characters, truncate_middle

_MAX_QUOTED_LENGTH = 60
_MAX_EXCEPTION_LENGTH = 160


def quote_text(text: str) -> str:
    """Return `text` in single quotes, truncated and with control characters escaped."""
    return f"'{truncate_middle(escape_control_characters(text), _MAX_QUOTED_LENGTH)}'"


def summarize_exception(error: BaseException) -> str:
    """Return the first line of a library's error message, truncated and escaped."""
    first_line = str(error).strip().partition("\n")[0].rstrip(".")
    return truncate_middle(escape_control_characters(first_line), _MAX_EXCEPTION_LENGTH)
