"""Dictionary-encoded columns of text ids."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from forreal._utils.arrays import Bools, Ints

MISSING = -1
MAX_EXACT_FLOAT = 2.0**53  # float64 represents every integer up to this

# Maps an array with one integer per unique value to one per row, with MISSING for a null row.
RowExpander = Callable[[Ints], Ints]

_RUN_SAMPLE_SIZE = 2_000
_MIN_ROWS_FOR_RUN_ENCODING = 20_000


@dataclass(frozen=True, eq=False)
class Ids:
    """A column of text ids: row i holds `names[codes[i]]`, or null where the code is MISSING."""

    codes: Ints  # int32
    names: pl.Series  # unique strings, each used by some row

    @classmethod
    def from_constant(cls, name: str, row_count: int) -> "Ids":
        return cls(np.zeros(row_count, np.int32), pl.Series([name], dtype=pl.String))

    @classmethod
    def from_series(cls, values: pl.Series) -> "Ids":
        """Encode a column of any type. Names are sorted, so codes do not depend on row order."""
        unique_values, expand_to_rows = factorize_series(values)
        return cls.from_names(as_text(unique_values), expand_to_rows)

    @classmethod
    def from_names(cls, names: pl.Series, expand_to_rows: RowExpander) -> "Ids":
        """Sort and deduplicate `names`, which must all be in use but may repeat or be null."""
        sort_indices = names.arg_sort(nulls_last=True).head(names.count())
        sorted_names = names.gather(sort_indices).rename("")
        is_new = sorted_names.ne_missing(sorted_names.shift())
        codes = np.full(len(names), MISSING, np.int32)
        codes[sort_indices.to_numpy()] = np.cumsum(is_new.to_numpy(), dtype=np.int32) - 1
        return cls(expand_to_rows(codes), sorted_names.filter(is_new))

    @classmethod
    def concatenate(cls, columns: "Sequence[Ids]") -> "Ids":
        if len(columns) == 1:
            return columns[0]
        codes, offset = [], 0
        for column in columns:
            codes.append(np.where(column.codes == MISSING, MISSING, column.codes + offset))
            offset += column.count
        names = pl.concat(column.names for column in columns)
        return cls.from_names(names, partial(map_codes, codes=np.concatenate(codes)))

    @property
    def count(self) -> int:
        """The number of unique ids."""
        return len(self.names)

    def to_series(self) -> pl.Series:
        return self.names.gather(to_nullable_series(self.codes))

    def to_row_mask(self, name_mask: pl.Series) -> Bools:
        """Expand a mask over `names` to a mask over rows, which is False for a null row."""
        return np.append(name_mask.to_numpy(), False)[self.codes]

    def __getitem__(self, rows: Ints | Bools) -> "Ids":
        """Select `rows`, and remove the names that are no longer used."""
        codes = self.codes[rows]
        is_used = np.zeros(self.count + 1, np.bool_)  # MISSING indexes the extra last element
        is_used[codes] = True
        if is_used[:-1].all():
            return Ids(codes, self.names)
        new_codes = np.cumsum(is_used[:-1], dtype=np.int32) - 1
        return Ids(map_codes(new_codes, codes), self.names.filter(is_used[:-1]))


def to_nullable_series(codes: Ints) -> pl.Series:
    """Convert `codes` to a series with null for MISSING."""
    series = pl.Series(codes)
    return series.replace(MISSING, None) if codes.min(initial=0) == MISSING else series


def map_codes(lookup_table: Ints, codes: Ints) -> Ints:
    """Return `lookup_table[codes]`, except that MISSING maps to MISSING."""
    return np.append(lookup_table, lookup_table.dtype.type(MISSING))[codes]


def as_text(values: pl.Series) -> pl.Series:
    """Cast to strings, with `7` for the float 7.0 and `a~~b` for a list."""
    if isinstance(values.dtype, pl.List):
        return values.cast(pl.List(pl.String)).list.join("~~")
    if values.dtype.is_float():
        values = values.fill_nan(None)
        is_integer = (values == values.floor()) & (values.abs() < MAX_EXACT_FLOAT)
        integer_text = values.cast(pl.Int64, strict=False).cast(pl.String)
        return integer_text.zip_with(is_integer, values.cast(pl.String))
    if values.dtype == pl.Duration:
        return values.dt.to_string("polars")
    return values.cast(pl.String)


def format_id(value: object) -> str:
    """Convert one id to text. 7.0 gives `7`, since pandas stores nullable integers as floats."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def create_local_categorical() -> pl.Categorical:
    """Return a categorical type that shares no categories with others, so its codes stay small."""
    return pl.Categorical(pl.Categories.random())


def factorize_series(values: pl.Series) -> tuple[pl.Series, RowExpander]:
    """Return the unique non-null values, in any order, and the mapping from them to the rows.

    Callers parse each unique value once, then expand the results in a single pass over the rows.
    """
    if values.dtype.is_nested():
        values = as_text(values)
    elif values.dtype.is_float():
        values = values.fill_nan(None)
    if values.null_count() == len(values):
        return values.clear(), partial(map_codes, codes=np.full(len(values), MISSING))
    if values.dtype == pl.String:
        return _factorize_text(values)
    physical = values.cast(pl.UInt8) if values.dtype == pl.Boolean else values.to_physical()
    if physical.dtype.is_integer() and physical.dtype != pl.Int128 and _has_small_range(physical):
        return _factorize_small_integers(physical, values.dtype)
    unique_values = values.drop_nulls().unique()
    indices = np.arange(len(unique_values), dtype=np.int32)
    codes = physical.replace_strict(unique_values.to_physical(), indices, default=MISSING)
    return unique_values, partial(map_codes, codes=codes.to_numpy())


def _has_small_range(integers: pl.Series) -> bool:
    minimum, maximum = integers.min(), integers.max()
    assert isinstance(minimum, int) and isinstance(maximum, int)
    return minimum >= 0 and maximum < min(4 * len(integers) + 200_000, 2**31 - 2)


def _factorize_small_integers(
    integers: pl.Series, dtype: pl.DataType
) -> tuple[pl.Series, RowExpander]:
    """Factorize with a direct-address table, which is faster than hashing."""
    non_null = integers.cast(pl.Int32).fill_null(MISSING) if integers.has_nulls() else integers
    keys = non_null.to_numpy()
    table_size = int(keys.max()) + 1
    is_used = np.zeros(table_size + 1, np.bool_)  # MISSING indexes the extra last element
    is_used[keys] = True
    used_keys = np.flatnonzero(is_used[:-1])
    unique_values = pl.Series(used_keys).cast(integers.dtype)

    def expand_to_rows(per_value: Ints) -> Ints:
        lookup_table = np.zeros(table_size, per_value.dtype)
        lookup_table[used_keys] = per_value
        return map_codes(lookup_table, keys)

    if isinstance(dtype, pl.Categorical | pl.Enum):
        return unique_values.cat.to(dtype), expand_to_rows
    return unique_values.cast(dtype), expand_to_rows


def _factorize_text(values: pl.Series) -> tuple[pl.Series, RowExpander]:
    """Factorize strings. If they come in runs, as students do, hash only one row per run."""
    sample = values.head(_RUN_SAMPLE_SIZE)
    is_short = len(values) < _MIN_ROWS_FOR_RUN_ENCODING
    if is_short or 2 * sample.ne_missing(sample.shift()).sum() > len(sample):
        return factorize_series(values.cast(create_local_categorical()))
    differs_from_next = values.slice(1).ne_missing(values.slice(0, len(values) - 1))
    run_offsets = np.concatenate(([0], differs_from_next.arg_true().to_numpy() + 1))
    run_lengths = np.diff(run_offsets, append=len(values))
    run_values = values.gather(run_offsets).cast(create_local_categorical())
    unique_values, expand_to_runs = factorize_series(run_values)
    return unique_values, lambda per_value: np.repeat(expand_to_runs(per_value), run_lengths)
