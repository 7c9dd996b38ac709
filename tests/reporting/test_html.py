"""Rendering a page from blocks."""

import numpy as np
import polars as pl

from forreal.reporting.html.blocks import MAX_TABLE_BYTES, Page, Section, Table
from forreal.reporting.html.page import render_page


def render_blocks(*blocks):
    return render_page(Page("", sections=[Section("", "", "", blocks)]))


def test_oversized_table_is_truncated_with_notice():
    frame = pl.DataFrame({"item": ["<é>" * 100] * 20_000, "value": np.linspace(0, 1, 20_000)})
    page = render_blocks(Table.from_frame("Items", frame))
    assert len(page.encode()) < 1.1 * MAX_TABLE_BYTES
    assert "further rows are left out" in page


def test_paragraph_marks_up_only_commands_and_options():
    page = render_blocks("Run `forreal plan` with --seed on `a<b`.")
    assert "Run <code>forreal plan</code> with <code>--seed</code> on `a&lt;b`." in page
