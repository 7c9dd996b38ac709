"""Render a page as one self-contained HTML file."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from forreal.reporting.html.blocks import (
    Block,
    Code,
    Collapsible,
    FigureBlock,
    Page,
    Section,
    Table,
)
from forreal.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A forreal command or option in backticks, or a bare option. Other backticks may be part of an id.
_INLINE_CODE = re.compile(r"`((?:forreal |--)[^`]*)`|(?<= )(--[a-z][a-z-]+)")
_BLOCK_TYPES = {
    "Collapsible": Collapsible,
    "Code": Code,
    "FigureBlock": FigureBlock,
    "Table": Table,
}


def render_page(page: Page) -> str:
    environment = Environment(
        loader=PackageLoader("forreal.reporting.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["format_prose"] = _format_prose
    environment.tests["instance_of"] = isinstance
    template = environment.get_template("page.html")
    return template.render(page=page, version=__version__, **_BLOCK_TYPES)


def build_result_page(
    title: str, sentences: Sequence[str], figures: "Sequence[Figure]", frame: pl.DataFrame
) -> Page:
    """Build the page of a single analysis: its summary, its figures and its table."""
    answer, *details = sentences or [""]
    blocks: list[Block] = [*details, *map(FigureBlock.from_figure, figures)]
    blocks.append(Table.from_frame(title, frame))
    return Page(title, sections=[Section("result", "", answer, blocks)])


def _format_prose(text: str) -> Markup:
    """Escape `text`, and wrap forreal's commands and options in `<code>`."""
    return Markup(_INLINE_CODE.sub(r"<code>\1\2</code>", str(escape(text))))
