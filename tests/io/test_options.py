"""The reading options, as keywords and as flags."""

import re
from dataclasses import fields
from typing import get_type_hints

import pytest

import forreal
from forreal.cli.main import run_command_line
from forreal.io.options import ReadKeywords, ReadOptions


def test_read_keywords_match_read_options():
    keyword_types, option_types = get_type_hints(ReadKeywords), get_type_hints(ReadOptions)
    assert list(keyword_types) == list(option_types)
    del keyword_types["where"], option_types["where"]  # Python also accepts a string or a dict
    assert keyword_types == option_types


def test_read_docstring_lists_every_keyword():
    parameter_lines = re.findall(r"^ *([\w, ]+) : .*optional$", forreal.read.__doc__, re.MULTILINE)
    documented = [name for line in parameter_lines for name in line.split(", ")]
    assert documented == [field.name for field in fields(ReadOptions)]


def test_error_names_keyword_in_python_and_flag_on_command_line(write_file, get_read_error, capsys):
    log = "student,correct\ns,0.5\n"
    assert "Give pass_mark=," in get_read_error(log)
    assert run_command_line(["inspect", str(write_file(log))]) == 2
    assert "Give --pass-mark," in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"layout": "tall"}, "'tall' is not a valid value for layout=. Give long or wide."),
        ({"seconds": "a", "log_time": "b"}, "seconds= and log_time= both"),
        ({"pass_mark": "high"}, "Try pass_mark=0.5."),
    ],
)
def test_invalid_option_is_rejected(get_read_error, options, expected):
    assert expected in get_read_error("student\ns\n", **options)
