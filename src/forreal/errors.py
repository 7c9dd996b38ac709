"""The user-facing error type, and how messages refer to a parameter."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

OptionStyle = Literal["keyword", "flag"]

_option_style: ContextVar[OptionStyle] = ContextVar("option_style", default="keyword")


class InputError(ValueError):
    """Input that the user must fix. The message is one line: the location, cause and fix."""


def format_option(name: str, value: object = None) -> str:
    """Refer to the parameter `name` in the syntax of the interface that the user is calling.

    Examples
    --------
    >>> format_option("pass_mark"), format_option("layout", "wide")
    ('pass_mark=', "layout='wide'")
    >>> with use_option_style("flag"):
    ...     format_option("pass_mark"), format_option("layout", "wide")
    ('--pass-mark', '--layout wide')
    """
    if _option_style.get() == "keyword":
        return f"{name}=" if value is None else f"{name}={value!r}"
    flag = "--" + name.rstrip("_").replace("_", "-")
    return flag if value is None else f"{flag} {shlex.quote(str(value))}"


def get_option_style() -> OptionStyle:
    return _option_style.get()


@contextmanager
def use_option_style(style: OptionStyle) -> Iterator[None]:
    """Set the style of `format_option` for this block, and for the parallel tasks it starts."""
    token = _option_style.set(style)
    try:
        yield
    finally:
        _option_style.reset(token)
