"""The interface that each file type implements."""

from typing import Protocol

from forreal.io.options import ReadOptions
from forreal.io.readers.source import FileSource
from forreal.io.table import Table


class TableReader(Protocol):
    """Recognizes one file type by its content, and reads it into a `Table`."""

    @property
    def is_text(self) -> bool:
        """Whether `can_read` expects text transcoded to UTF-8, rather than raw bytes."""

    def can_read(self, head: bytes, options: ReadOptions) -> bool:
        """Return whether the content that starts with `head` is of this type.

        `head` is `FileSource.text` for a text reader, and `FileSource.head` otherwise.
        """

    def read_table(self, source: FileSource, options: ReadOptions) -> Table:
        """Read `source`, or raise an `InputError` that names it."""
