"""The reader of a Parquet file, or of a directory of them."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from forreal._utils import limits
from forreal._utils.quoting import summarize_exception
from forreal.errors import InputError
from forreal.io.options import ReadOptions
from forreal.io.readers.source import FileSource
from forreal.io.table import SourceLocations, StreamedTable, Table

_PARQUET_MAGIC = b"PAR1"


class ParquetReader:
    """A regular file is scanned lazily, so only the columns in use are loaded."""

    is_text = False

    def can_read(self, head: bytes, options: ReadOptions) -> bool:
        return head.startswith(_PARQUET_MAGIC)

    def read_table(self, source: FileSource, options: ReadOptions) -> Table:
        data = source.read_bytes() if source.path is None else [source.path]
        return check_row_limit(ParquetTable(source.name, data))


class ParquetTable(StreamedTable):
    """Parquet bytes or files. If `is_directory`, Hive keys such as `skill=add/` are columns."""

    def __init__(
        self, source: str, data: bytes | Sequence[Path], is_directory: bool = False
    ) -> None:
        self._source = source
        self.files = [] if isinstance(data, bytes) else [path.absolute() for path in data]
        with self.translate_errors():
            if isinstance(data, bytes):
                rows = pl.scan_parquet(data)
            else:
                rows = _scan_files(self.files, is_directory)
            super().__init__(rows.collect_schema().names(), SourceLocations(source), rows)

    def count_rows(self) -> int:
        with self.translate_errors():
            return int(self.rows.select(pl.len()).collect().item())

    def fetch(self, names: Sequence[str], id_columns: Collection[str] = ()) -> list[pl.Series]:
        with self.translate_errors():
            return super().fetch(names, id_columns)

    def sample(self, name: str) -> pl.Series:
        with self.translate_errors():
            return super().sample(name)

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Convert the errors of polars to `InputError`."""
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise InputError(
                f"{self._source} is damaged Parquet, or its files differ in their columns "
                f"({summarize_exception(error)}). Write it again."
            ) from error


def check_row_limit(table: ParquetTable) -> ParquetTable:
    """Return `table`, or raise `InputError` if it has too many rows to load at once."""
    hint = "`forreal fit` reads a directory of Parquet files of any size, a few skills at a time."
    limits.ROWS.check(table.count_rows(), f"{table.locations.source} has", hint)
    return table


def scan_parquet_directory(name: str) -> ParquetTable:
    try:
        files = list_parquet_files(Path(name).expanduser())
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the directory.") from error
    if not files:
        raise InputError(f"{name} is a directory with no Parquet files. Name a log file instead.")
    return ParquetTable(name, files, is_directory=True)


def list_parquet_files(directory: Path) -> list[Path]:
    """List the Parquet files in `directory` and its Hive partitions, in natural sort order.

    Metadata (names that start with `.` or `_`) and a top-level README are ignored. Any other
    file is an error.
    """
    files = []
    for path in directory.iterdir():
        if path.name.startswith((".", "_")):
            continue
        if path.is_dir() and "=" in path.name:
            files += list_parquet_files(path)
        elif path.is_file() and _is_parquet(path):
            files.append(path)
        elif "=" in directory.name or not path.name.lower().startswith("readme"):
            raise InputError(
                f"{directory} is a directory, and {path.name} in it is not Parquet. "
                "Name the log files themselves, or a directory of only Parquet files."
            )
    return sorted(files, key=_get_natural_sort_key)


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_PARQUET_MAGIC)) == _PARQUET_MAGIC


def _get_natural_sort_key(path: Path) -> list[str]:
    """Sort part.2 before part.10, since row order may be the order of attempts."""
    tokens = re.split(r"(\d+)", str(path))
    return [token.zfill(24) if token.isdigit() else token for token in tokens]


def _scan_files(files: Sequence[Path], is_directory: bool) -> pl.LazyFrame:
    parent_names = files[0].parent.parts if is_directory else ()
    hive_keys = [name.partition("=")[0] for name in parent_names if "=" in name]
    return pl.scan_parquet(
        list(files),
        glob=False,
        hive_partitioning=bool(hive_keys),
        # Keys are text, so that skill=007 and skill=7 stay distinct.
        hive_schema=dict.fromkeys(hive_keys, pl.String) or None,
    )
