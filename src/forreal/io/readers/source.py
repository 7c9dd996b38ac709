"""The content of a file or of standard input: size limits, decompression and decoding."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import IO

from forreal._utils import limits
from forreal._utils.quoting import quote_text, summarize_exception
from forreal.data.read_report import NoteCode, ReadNote
from forreal.errors import InputError, format_option
from forreal.io.table import EmptyLogError

STANDARD_INPUT = "-"

_GZIP_MAGIC = b"\x1f\x8b"
_MAX_GZIP_RATIO = 1032  # DEFLATE's maximum compression ratio
_HEAD_SIZE = 4096
_CHUNK_SIZE = 1 << 24
_NEWLINE_SAMPLE_SIZE = 1 << 20
# These encodings would decode ASCII ids such as a+b- or ~{x~} as escape sequences.
_EXCLUDED_ENCODINGS = ("utf-7", "hz")
_SIZE_LIMIT_HINT = "Save it as Parquet, in a directory of several files if necessary."


@dataclass
class FileSource:
    """Decompressed file content, which is loaded and decoded only when a reader asks for it."""

    name: str  # for messages
    stem: str  # names the students or the skill in formats that have no column for them
    encoding: str | None  # None to detect it
    head: bytes  # the first bytes, for magic numbers
    path: Path | None  # set only for an uncompressed regular file, which a reader may scan lazily
    read_bytes: Callable[[], bytes]  # returns the whole content; call it at most once
    notes: list[ReadNote] = field(default_factory=list)

    @cached_property
    def text(self) -> bytes:
        """The whole content as UTF-8, with LF or CRLF line endings."""
        text = self.read_bytes()
        encoding = self.encoding or _detect_encoding(self.name, text)
        # Polars reads UTF-8 directly, which avoids two copies of a large file.
        if self.encoding or encoding not in ("ascii", "utf-8"):
            text = _convert_to_utf8(self.name, text, encoding)
        if not (self.encoding or encoding.lower().startswith(("ascii", "utf"))):
            self.notes.append(ReadNote(NoteCode.ENCODING_DETECTED, {"encoding": encoding}))
        if re.search(rb"\r[^\n]", text[:_NEWLINE_SAMPLE_SIZE]):  # polars does not accept a lone CR
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if not re.search(rb"\S", text):
            raise EmptyLogError(f"{self.name} is empty. Export the log again.")
        if len(text) > 2 * limits.ROWS.maximum:  # a row takes at least two bytes
            limits.ROWS.check(text.count(b"\n") - 1, f"{self.name} has", _SIZE_LIMIT_HINT)
        return text


def get_display_name(name: str) -> str:
    return "Standard input" if name == STANDARD_INPUT else name


@contextmanager
def open_source(name: str, stem: str, encoding: str | None) -> Iterator[FileSource]:
    """Open the file `name`, or standard input for `-`."""
    if name == STANDARD_INPUT:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Pipe a log in, or name a file.")
        name = get_display_name(name)
        yield _create_memory_source(name, stem, encoding, _read_stream(name, sys.stdin.buffer))
        return
    path = Path(name).expanduser()
    with path.open("rb") as file:

        def read_file() -> bytes:
            limits.UNPACKED_BYTES.check(path.stat().st_size, f"{name} has", _SIZE_LIMIT_HINT)
            return file.read()

        if not path.is_file():  # a pipe or a device, whose size is unknown
            yield _create_memory_source(name, stem, encoding, _read_stream(name, file))
        elif (head := file.peek(_HEAD_SIZE)).startswith(_GZIP_MAGIC):
            yield _create_memory_source(name, stem, encoding, read_file())
        else:
            yield FileSource(name, stem, encoding, head, path, read_file)


def _create_memory_source(name: str, stem: str, encoding: str | None, data: bytes) -> FileSource:
    if data.startswith(_GZIP_MAGIC):
        data = _decompress_gzip(name, data)
    # `pop` releases the source's reference, so that transcoding can free the original bytes.
    return FileSource(name, stem, encoding, data[:_HEAD_SIZE], None, [data].pop)


def _read_stream(name: str, stream: IO[bytes]) -> bytes:
    return b"".join(_iter_chunks(name, stream))


def _iter_chunks(name: str, stream: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    """Yield the chunks of `stream`, and raise as soon as their total exceeds the size limit."""
    total_size = 0
    for chunk in iter(partial(stream.read, _CHUNK_SIZE), b""):
        total_size += len(chunk)
        limits.UNPACKED_BYTES.check(total_size, f"{name} has at least", _SIZE_LIMIT_HINT)
        yield chunk


def _decompress_gzip(name: str, data: bytes) -> bytes:
    try:
        # The size in a gzip trailer is unreliable, so measure a file that could exceed the limit.
        if len(data) * _MAX_GZIP_RATIO > limits.UNPACKED_BYTES.maximum:
            for _ in _iter_chunks(name, gzip.GzipFile(fileobj=io.BytesIO(data))):
                pass
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"{name} is a damaged gzip file ({summarize_exception(error)}). "
            "Download or compress it again."
        ) from error


def _detect_encoding(name: str, data: bytes) -> str:
    import chardet

    result = chardet.detect(data, max_bytes=len(data) + 1, exclude_encodings=_EXCLUDED_ENCODINGS)
    if result["encoding"] is None:
        raise InputError(
            f"{name} is not a table: it looks like {result['mime_type']}. "
            "Give a CSV, TSV, xlsx, Parquet or JSON Lines file."
        )
    return result["encoding"]


def _convert_to_utf8(name: str, data: bytes, encoding: str) -> bytes:
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode()
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{name} cannot be decoded as {quote_text(encoding)}. Save it again as UTF-8, "
            f"or name its encoding, as in {format_option('encoding', 'cp1250')}."
        ) from error
