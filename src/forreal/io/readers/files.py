"""The registry of file readers. A file's content selects its reader, never its extension."""

from pathlib import Path

from forreal.errors import InputError
from forreal.io.options import ReadOptions
from forreal.io.readers.base import TableReader
from forreal.io.readers.delimited import DelimitedReader
from forreal.io.readers.headerless import HEADERLESS_READERS
from forreal.io.readers.json_lines import JsonReader
from forreal.io.readers.parquet import ParquetReader, check_row_limit, scan_parquet_directory
from forreal.io.readers.source import STANDARD_INPUT, FileSource, get_display_name, open_source
from forreal.io.readers.workbook import WorkbookReader
from forreal.io.table import Table

# The first reader that accepts a file reads it. Binary readers must precede text readers, since
# decoding rejects binary content. `DelimitedReader` accepts any text, so it must be last.
READERS: tuple[TableReader, ...] = (
    ParquetReader(),
    WorkbookReader(),
    JsonReader(),
    *HEADERLESS_READERS,
    DelimitedReader(),
)


def read_file_table(name: str, stem: str, options: ReadOptions) -> Table:
    """Read the file or Parquet directory `name`, or standard input for `-`.

    `stem` names the students or the skill in formats that have no column for them.
    """
    display_name = get_display_name(name)
    try:
        if name != STANDARD_INPUT and Path(name).expanduser().is_dir():
            return check_row_limit(scan_parquet_directory(name))
        with open_source(name, stem, options.encoding) as source:
            table = _select_reader(source, options).read_table(source, options)
    except FileNotFoundError:
        raise InputError(f"{display_name} does not exist. Check its name and directory.") from None
    except OSError as error:
        raise InputError(
            f"Cannot read {display_name}: {error.strerror}. Check the file."
        ) from error
    table.notes += source.notes
    return table


def _select_reader(source: FileSource, options: ReadOptions) -> TableReader:
    return next(
        reader
        for reader in READERS
        if reader.can_read(source.text if reader.is_text else source.head, options)
    )
