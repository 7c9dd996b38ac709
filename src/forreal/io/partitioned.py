"""Splitting a Parquet directory into partitions of whole skills, which are read independently."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from forreal._utils import limits
from forreal._utils.arrays import Ints
from forreal._utils.quoting import quote_text
from forreal.data.ids import Ids, as_text
from forreal.data.log import Log
from forreal.data.read_report import ReadReport
from forreal.io.assembly import assemble_log, build_read_report
from forreal.io.extraction import extract_attempts
from forreal.io.options import ReadOptions
from forreal.io.parsing.cells import split_skills
from forreal.io.readers.parquet import ParquetTable, scan_parquet_directory
from forreal.io.reading import validate_read_options
from forreal.io.roles.inference import infer_roles

TARGET_PARTITION_ROWS = 12_000_000  # about 1 GB while it is read
MIN_PARTITION_COUNT = 8  # if there are enough skills


@dataclass(frozen=True, eq=False)
class Partition:
    """A reference to the rows whose skill is in `skill_cells`. It is cheap to send to a worker."""

    source: str
    files: Sequence[Path]
    options: ReadOptions
    skill_column_index: int
    skill_cells: pl.Series

    def read(self, unused_roles: Collection[str] = ()) -> tuple[Log | None, ReadReport]:
        """Return the partition's log, or None if it has no attempts, and its report."""
        # Row numbers in messages are relative to the partition, so the name identifies it.
        source = f"{self.source} (the partition with skill {quote_text(str(self.skill_cells[0]))})"
        table = ParquetTable(source, self.files, is_directory=True)
        skill = _build_skill_expression(table.rows, self.skill_column_index)
        predicate = skill.is_in(self.skill_cells.drop_nulls().implode())
        if self.skill_cells.has_nulls():
            predicate |= skill.is_null()
        table.rows = table.rows.filter(predicate)
        extracted = extract_attempts(table, self.options, unused_roles)
        if extracted.row_count == 0:
            return None, build_read_report([extracted], ())
        log = assemble_log([extracted], self.options, ())
        return log, log.read_report


@dataclass(frozen=True, eq=False)
class PartitionedLog:
    partitions: Sequence[Partition]  # those with the largest skills come first
    paths: tuple[Path, ...]


def open_partitioned_log(
    source: object, options: ReadOptions | None = None
) -> PartitionedLog | None:
    """Plan the partitions of a Parquet directory, reading only its skill and order columns.

    Return None for any other source, and if one skill's rows depend on another's.
    """
    if isinstance(source, PartitionedLog):
        return source
    options = validate_read_options(options or ReadOptions())
    directory = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    if not isinstance(directory, str | os.PathLike) or not Path(directory).expanduser().is_dir():
        return None
    if options.by is not None or options.layout == "wide":
        return None
    table = scan_parquet_directory(os.fspath(directory))
    roles = infer_roles(table, options)
    skill_indices, order_indices = (
        [table.column_indices[name] for name in roles.columns.get(role, ())]
        for role in ("skill", "order")
    )
    if len(skill_indices) != 1 or "correct" not in roles.columns:
        return None
    if roles.format.first_attempts_only:
        return None
    statistics = _compute_skill_statistics(table, skill_indices[0], order_indices)
    # A row with no order follows its student's previous row, which may be in another partition.
    if statistics is None or statistics.is_empty() or statistics["has_missing_order"].any():
        return None
    partitions = [
        Partition(table.locations.source, table.files, options, skill_indices[0], skill_cells)
        for skill_cells in _partition_skill_cells(statistics, table.locations.source)
    ]
    return PartitionedLog(partitions, tuple(table.files))


def _build_skill_expression(rows: pl.LazyFrame, column_index: int) -> pl.Expr:
    """Select the skill column. Text and integers are not cast, to allow predicate pushdown."""
    dtype = rows.collect_schema().dtypes()[column_index]
    column = pl.nth(column_index)
    return column if dtype == pl.String or dtype.is_integer() else column.cast(pl.String)


def _compute_skill_statistics(
    table: ParquetTable, skill_index: int, order_indices: list[int]
) -> pl.DataFrame | None:
    """Return `row_count` and `has_missing_order` per unique skill `cell`; None for list cells."""
    dtypes = table.rows.collect_schema().dtypes()
    if dtypes[skill_index].is_nested():
        return None
    is_missing = [pl.lit(False)]
    for index in order_indices:
        order, dtype = pl.nth(index), dtypes[index]
        if dtype == pl.String:
            is_missing.append(~order.str.contains(r"[0-9]").fill_null(False))
        else:
            is_missing.append((order.fill_nan(None) if dtype.is_float() else order).is_null())
    rows = table.rows.select(
        cell=_build_skill_expression(table.rows, skill_index),
        has_missing_order=pl.any_horizontal(is_missing),
    )
    with table.translate_errors():
        statistics = rows.group_by("cell").agg(
            pl.col("has_missing_order").any(), row_count=pl.len().cast(pl.Int64)
        )
        return statistics.collect(engine="streaming").sort("cell")


def _partition_skill_cells(statistics: pl.DataFrame, source: str) -> list[pl.Series]:
    """Pack the connected components of skill cells into partitions, largest first."""
    components = _label_connected_cells(statistics["cell"])
    row_counts = np.bincount(components, statistics["row_count"].to_numpy()).astype(np.int64)
    limits.ROWS.check(
        int(row_counts.max()), f"One skill of {source} has", "Fit a sample of students."
    )
    target_rows = min(TARGET_PARTITION_ROWS, -(-int(row_counts.sum()) // MIN_PARTITION_COUNT))
    descending = np.argsort(-row_counts, kind="stable")
    row_offsets = np.cumsum(row_counts[descending]) - row_counts[descending]
    component_partitions = np.empty(len(row_counts), np.int64)
    component_partitions[descending] = row_offsets // target_rows
    cell_partitions = component_partitions[components]
    return [
        statistics["cell"].filter(cell_partitions == partition)
        for partition in np.unique(cell_partitions)
    ]


def _label_connected_cells(cells: pl.Series) -> Ints:
    """Label the connected components of cells that share a skill, as `a` and `a~~b` do."""
    skills, cell_indices = split_skills(as_text(cells))
    skill_codes = Ids.from_series(skills).codes + 1  # MISSING becomes 0
    if len(cell_indices) == len(cells):
        return skill_codes
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # A bipartite graph whose nodes are the cells, followed by the skills.
    node_count = len(cells) + int(skill_codes.max()) + 1
    edges = (cell_indices, len(cells) + skill_codes)
    graph = coo_array((np.ones(len(cell_indices)), edges), shape=(node_count, node_count))
    return connected_components(graph, directed=False)[1][: len(cells)]
