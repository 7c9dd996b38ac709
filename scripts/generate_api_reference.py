"""Write docs/api.md from the docstrings of the public names. Run it with `make docs`."""

import ast
import inspect
import re
from functools import cached_property
from pathlib import Path
from textwrap import dedent

import forreal

REFERENCE_PATH = Path(__file__).parents[1] / "docs" / "api.md"
INTRODUCTION = """\
# Python API reference

This page lists every public name of `forreal`. It is generated from the docstrings by `make docs`.
[Python](python.md) is the introduction. The examples assume `import forreal` and a `log.csv` with
60 students.
"""
SECTION_HEADING = re.compile(r"^(\w+)\n-{3,}\n", re.MULTILINE)


def format_signature(name, function):
    """Return the call signature with its default values, and without annotations."""
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}"


def join_lines(text):
    return " ".join(text.split()).replace("|", r"\|")


def parse_entries(body):
    """Return the name and description of each entry of a numpydoc section."""
    entries = re.findall(r"^(\S.*)\n((?:[ ]+.*\n?)*)", body + "\n", re.MULTILINE)
    return [(name.partition(" : ")[0], join_lines(text)) for name, text in entries]


def format_docstring(docstring):
    summary, *sections = SECTION_HEADING.split(docstring)
    blocks = [summary.strip()]
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        if heading == "Examples":
            blocks.append(f"```pycon\n{body.strip()}\n```")
        elif heading in ("Parameters", "Attributes"):
            rows = (f"| `{name}` | {text} |" for name, text in parse_entries(body))
            blocks.append("\n".join([f"| {heading[:-1]} | Meaning |", "|---|---|", *rows]))
        elif heading in ("Returns", "Raises"):
            blocks += [f"{heading} `{name}`. {text}" for name, text in parse_entries(body)]
        else:
            blocks.append(body.strip())
    return blocks


def list_fields(cls):
    """Yield each annotated public attribute, with the string literal that follows it."""
    (definition,) = ast.parse(dedent(inspect.getsource(cls))).body
    for node, following in zip(definition.body, definition.body[1:], strict=False):
        is_documented = isinstance(following, ast.Expr) and isinstance(
            following.value, ast.Constant
        )
        if isinstance(node, ast.AnnAssign) and is_documented:
            yield node.target.id, following.value.value


def list_members(cls):
    """Yield the signature and summary of each documented member that no public base class has."""
    public = [getattr(forreal, name) for name in forreal.__all__]
    bases = [base for base in cls.__mro__ if base.__module__.startswith("forreal")]
    inherited = [parent for base in bases[1:] if base in public for parent in base.__mro__]
    for base in (base for base in bases if base not in inherited):
        yield from list_fields(base)
        for name, member in list(vars(base).items()):
            function = member.__func__ if isinstance(member, classmethod) else member
            if name.startswith("_") or not function.__doc__:
                continue
            summary = inspect.cleandoc(function.__doc__).partition("\n\n")[0]
            if isinstance(member, property | cached_property):
                yield name, summary
            elif inspect.isfunction(function):
                yield format_signature(name, getattr(cls, name)), summary


def format_class(name, cls):
    blocks = [f"### {name}", *format_docstring(inspect.cleandoc(cls.__doc__))]
    rows = [f"| `{member}` | {join_lines(text)} |" for member, text in list_members(cls)]
    return blocks + ["\n".join(["| Member | Meaning |", "|---|---|", *rows])] * bool(rows)


def format_function(name, function):
    signature = f"`forreal.{format_signature(name, function)}`"
    return [f"### {name}", signature, *format_docstring(inspect.getdoc(function))]


def build_reference():
    blocks = [INTRODUCTION.strip()]
    groups = {"Functions": [], "Classes": [], "Results": []}
    for name in forreal.__all__:
        value = getattr(forreal, name)
        if inspect.isclass(value):
            is_result = issubclass(value, forreal.Result)
            groups["Results" if is_result else "Classes"] += format_class(name, value)
        elif callable(value):
            groups["Functions"] += format_function(name, value)
    for heading, group in groups.items():
        blocks += [f"## {heading}", *group]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    REFERENCE_PATH.write_text(build_reference(), encoding="utf-8")
