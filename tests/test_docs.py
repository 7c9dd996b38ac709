"""Run the examples of the docs and docstrings, in a directory with a simulated `log.csv`."""

import doctest
import inspect
import re
import shlex
from pathlib import Path

import pytest

import forreal
from forreal.auditing.demo import COURSE
from forreal.cli.main import run_command_line
from scripts.generate_api_reference import REFERENCE_PATH, build_reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
CODE_BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ forreal ((?:.*\\\n)*.*)", re.MULTILINE)
PUBLIC_NAMES = [name for name in forreal.__all__ if callable(getattr(forreal, name))]


def find_examples(page):
    blocks = CODE_BLOCK.findall(page.read_text("utf-8"))
    return [(kind, text) for kind, text in blocks if kind == "python" or COMMAND.search(text)]


def get_page_name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.fixture
def example_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    forreal.simulate(COURSE, "random-share:0.3", students=60).save("log.csv")


@pytest.mark.parametrize("page", list(filter(find_examples, PAGES)), ids=get_page_name)
def test_page_examples_run(page, example_directory):
    scope = {"__name__": "__main__"}
    for kind, text in find_examples(page):
        if kind == "python":
            exec(compile(text, get_page_name(page), "exec"), scope)
            continue
        for command in COMMAND.findall(text):
            arguments = shlex.split(command.replace("\\\n", ""), comments=True)
            assert run_command_line(arguments) == 0, command


@pytest.mark.parametrize("name", PUBLIC_NAMES)
def test_docstring_examples_give_their_output(name, example_directory):
    value, runner = getattr(forreal, name), doctest.DocTestRunner()
    if inspect.isfunction(value):
        assert {"Parameters", "Returns", "Examples"} <= set(inspect.getdoc(value).split("\n"))
    for test in doctest.DocTestFinder().find(value, name, globs={"forreal": forreal}):
        assert runner.run(test).failed == 0


def test_api_reference_is_current():
    assert REFERENCE_PATH.read_text("utf-8") == build_reference(), "Run `make docs`."


@pytest.mark.parametrize("page", PAGES, ids=get_page_name)
def test_link_targets_exist(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
