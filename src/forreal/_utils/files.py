"""Atomic writes that never replace an input file."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from forreal.errors import InputError

PathLike = str | os.PathLike[str]

_temporary_paths: set[Path] = set()


def check_writable(path: PathLike, inputs: Iterable[Path] = ()) -> Path:
    """Return the expanded `path`, or raise `InputError` if it is unwritable or among `inputs`."""
    target = Path(path).expanduser()
    directory = target.resolve().parent
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a directory. Give a file name.")
    if not directory.is_dir():
        raise InputError(f"Cannot write {path}: its directory does not exist. Create it first.")
    if target.exists() and any(source.exists() and target.samefile(source) for source in inputs):
        raise InputError(f"Cannot write {path}: it is an input. Choose another name.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file. Choose another name.")
    if not os.access(directory, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise InputError(f"Cannot write {path}: permission denied. Choose another path.")
    return target


@contextmanager
def atomic_write(path: PathLike, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `path` if the block succeeds."""
    temporary_path = None
    try:
        target = check_writable(path, inputs).resolve()
        temporary_path = target.with_name(f".forreal-{secrets.token_hex(6)}{Path(path).suffix}")
        _temporary_paths.add(temporary_path)
        temporary_path.touch(exist_ok=False)
        if target.exists():
            temporary_path.chmod(target.stat().st_mode)
        yield temporary_path
        temporary_path.replace(target)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"Cannot write {path}: {cause}. Choose another path.") from error
    finally:
        if temporary_path is not None:
            with suppress(OSError):
                temporary_path.unlink()
            _temporary_paths.discard(temporary_path)


def write_text(path: PathLike, text: str, inputs: Iterable[Path] = ()) -> None:
    with atomic_write(path, inputs) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def remove_temporary_files() -> None:
    """Remove incomplete files, for a process that is about to exit without unwinding."""
    for temporary_path in list(_temporary_paths):
        temporary_path.unlink(missing_ok=True)
