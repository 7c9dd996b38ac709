"""The base classes of the public results: printing, converting, plotting and saving."""

import json
import math
from dataclasses import FrozenInstanceError
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import polars as pl

from forreal._utils import files, progress
from forreal._utils.formatting import escape_control_characters, format_list
from forreal.errors import InputError
from forreal.io.writers import TABLE_SUFFIXES, write_table
from forreal.reporting.text.tables import format_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from forreal.reporting.html.blocks import Page

FIGURE_SUFFIXES = (".svg", ".png", ".pdf")

Analysis = TypeVar("Analysis")


class Result(Generic[Analysis]):
    """The immutable result of an analysis. It prints as a few sentences and a table."""

    title: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = (".json", *TABLE_SUFFIXES)

    _analysis: Analysis
    _inputs: tuple[Path, ...]  # the files that `save` must not replace

    def __init__(self, analysis: Analysis, inputs: tuple[Path, ...] = ()) -> None:
        vars(self).update(_analysis=analysis, _inputs=inputs)

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"cannot assign to {name!r}: a result is immutable")

    def to_frame(self) -> pl.DataFrame:
        """Return the main table, as a polars frame."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints, as plain Python values."""
        raise NotImplementedError

    def to_json(self) -> str:
        """Return `to_dict()` as strict JSON, with null for a number that is not finite."""
        return json.dumps(_replace_non_finite(self.to_dict()), allow_nan=False)

    def summarize(self) -> list[str]:
        """Return the sentences that are printed above the table."""
        raise NotImplementedError

    def to_summary_frame(self) -> pl.DataFrame:
        """Return the table as printed, with few enough columns for a terminal."""
        return self.to_frame()

    @classmethod
    def check_output(cls, path: files.PathLike, inputs: tuple[Path, ...] = ()) -> None:
        """Raise `InputError` for a `path` that `save` would refuse, given the `inputs` read."""
        if not str(path).lower().endswith(cls.suffixes):
            allowed = format_list(cls.suffixes, max_count=len(cls.suffixes), conjunction="or")
            raise InputError(f"Cannot write {path}: its name must end in {allowed}.")
        files.check_writable(path, inputs)

    def save(self, path: files.PathLike) -> Path:
        """Write the result atomically, in the format that the extension of `path` names."""
        self.check_output(path, self._inputs)
        with files.atomic_write(path, self._inputs) as temporary_path:
            self._write_file(temporary_path, Path(path).name.lower())
        return Path(path)

    def _write_file(self, temporary_path: Path, file_name: str) -> None:
        """Write to `temporary_path` in the format that the lower-case `file_name` ends in."""
        if file_name.endswith(".json"):
            temporary_path.write_text(self.to_json() + "\n", encoding="utf-8")
        else:
            write_table(self.to_frame(), temporary_path, file_name)

    def _get_summary_tables(self) -> list[pl.DataFrame]:
        return [] if (table := self.to_summary_frame()).is_empty() else [table]

    def __repr__(self) -> str:
        sentences = "\n".join(map(escape_control_characters, self.summarize()))
        return "\n\n".join([sentences, *map(format_table, self._get_summary_tables())]).strip()

    def _repr_html_(self) -> str:
        sentences = "".join(f"<p>{escape(sentence)}</p>" for sentence in self.summarize())
        tables = "".join(table._repr_html_() for table in self._get_summary_tables())
        # These classes keep a notebook from typesetting an id such as $x^2$.
        return f'<div class="tex2jax_ignore mathjax_ignore">{sentences}{tables}</div>'


class PlottedResult(Result[Analysis]):
    """A result that has figures, and an HTML page that shows them."""

    suffixes: ClassVar[tuple[str, ...]] = (*Result.suffixes, *FIGURE_SUFFIXES, ".html")

    def plot(self) -> "Figure":
        """Return the main figure."""
        raise NotImplementedError

    def plot_all(self) -> "list[Figure]":
        """Return every figure of the result's HTML page."""
        return [self.plot()]

    def _build_page(self) -> "Page":
        from forreal.reporting.html.page import build_result_page

        return build_result_page(self.title, self.summarize(), self.plot_all(), self.to_frame())

    def _write_file(self, temporary_path: Path, file_name: str) -> None:
        if file_name.endswith(FIGURE_SUFFIXES):
            self.plot().savefig(temporary_path)
        elif file_name.endswith(".html"):
            from forreal.reporting.html.page import render_page

            with progress.track_task("Drawing the page"):
                temporary_path.write_text(render_page(self._build_page()), encoding="utf-8")
        else:
            super()._write_file(temporary_path, file_name)


def _replace_non_finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _replace_non_finite(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_replace_non_finite(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
