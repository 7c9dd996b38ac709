"""The base class of a paper's reproduction, which is saved as a directory of tables and figures."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from forreal._utils import files, progress
from forreal._utils.formatting import escape_control_characters
from forreal.api.result import FIGURE_SUFFIXES, Analysis, Result
from forreal.errors import InputError
from forreal.reporting.text.papers_claims import ClaimReport, build_claims_frame, format_claim

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class DirectoryResult(Result[Analysis]):
    """A paper's claims, tables and figures."""

    @property
    def claims(self) -> tuple[ClaimReport, ...]:
        """Each claim of the paper, with what was measured and whether it holds."""
        raise NotImplementedError

    def to_frame(self) -> pl.DataFrame:
        """Return the claims, in the columns `claim`, `paper`, `measured`, `holds` and `rule`."""
        return build_claims_frame(self.claims)

    def to_frames(self) -> dict[str, pl.DataFrame]:
        """Return every table but the claims, keyed by the stem of its file name."""
        raise NotImplementedError

    def plot_figures(self) -> "dict[str, Figure]":
        """Return every figure, keyed by the stem of its file names."""
        raise NotImplementedError

    def plot(self) -> "Figure":
        """Return the first figure of `plot_figures()`."""
        return next(iter(self.plot_figures().values()))

    @classmethod
    def check_output(cls, path: files.PathLike, inputs: tuple[Path, ...] = ()) -> None:
        """Raise `InputError` unless `path` is a writable directory, or can be created as one."""
        directory = Path(path).expanduser().absolute()
        existing_path = next(filter(os.path.lexists, (directory, *directory.parents)))
        if not existing_path.is_dir():
            raise InputError(
                f"Cannot write into {path}: {existing_path} is a file. Specify a directory."
            )
        if not os.access(existing_path, os.W_OK):
            raise InputError(
                f"Cannot write into {path}: permission denied. Specify another directory."
            )

    def save(self, path: files.PathLike) -> Path:
        """Write the tables as CSV, the figures as SVG, PNG and PDF, `claims.json` and `index.html`.

        Parameters
        ----------
        path
            The output directory. It is created if it does not exist.

        Returns
        -------
        Path
            `path`.
        """
        directory = self._create_directory(path)
        tables = {"claims": self.to_frame()} | self.to_frames()
        figures = self.plot_figures()
        text_files = {f"{stem}.csv": table.write_csv() for stem, table in tables.items()}
        text_files["claims.json"] = self.to_json() + "\n"
        figure_files = {
            stem + suffix: figure for stem, figure in figures.items() for suffix in FIGURE_SUFFIXES
        }
        for name in (*text_files, *figure_files, "index.html"):
            files.check_writable(directory / name, self._inputs)
        with progress.track_task("Rendering figures", len(figure_files) + 1) as advance:
            for name, figure in figure_files.items():
                with files.atomic_write(directory / name) as temporary_path:
                    figure.savefig(temporary_path)
                advance(1)
            text_files["index.html"] = self._render_index_page(tables, figures)
        for name, text in text_files.items():
            files.write_text(directory / name, text)
        return Path(path)

    def _build_claim_dicts(self) -> list[dict[str, Any]]:
        """Return the `claims` of `to_dict()`: the rows of `to_frame()`, each with its `code`."""
        rows = zip(self.to_frame().to_dicts(), self.claims, strict=True)
        return [row | {"code": claim.code} for row, claim in rows]

    def _create_directory(self, path: files.PathLike) -> Path:
        self.check_output(path)
        directory = Path(path).expanduser()
        try:
            directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot create {path}: {error.strerror}. Specify another directory."
            ) from error
        return directory

    def _render_index_page(
        self, tables: dict[str, pl.DataFrame], figures: "dict[str, Figure]"
    ) -> str:
        """Render `index.html`. The first of `tables` is the claims."""
        from forreal.reporting.html.blocks import FigureBlock, Page, Section, Table
        from forreal.reporting.html.page import render_page

        headline, *details = self.summarize()
        claims_table, *other_tables = (
            Table.from_frame(_format_heading(stem), table) for stem, table in tables.items()
        )
        figure_sections = [
            Section(stem, _format_heading(stem), "", [FigureBlock.from_figure(figure)])
            for stem, figure in figures.items()
        ]
        sections = [
            Section("claims", "What holds?", headline, [*details, claims_table]),
            *figure_sections,
            Section("tables", "Tables", "", other_tables),
        ]
        return render_page(Page(self.title, sections=sections))

    def __repr__(self) -> str:
        summary = map(escape_control_characters, self.summarize())
        return "\n".join([*summary, "", *map(format_claim, self.claims)])


def _format_heading(stem: str) -> str:
    return stem.replace("-", " ").capitalize()
