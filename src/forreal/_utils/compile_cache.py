"""A disk cache for compiled functions that is keyed on all the sources they can depend on.

numba checks only the file that defines a function. The machine code also contains functions and
constants from other files, so after an upgrade or an edit numba's own cache would run stale code.
"""

import hashlib
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache

_SOURCE_ROOT = Path(__file__).parents[2]

# Compiled code can reach only module-level names. `ast` would add 0.1 s to every start.
_PACKAGE_IMPORT = re.compile(
    rb"^(?:from (forreal[\w.]*) import (\([^)]*\)|.*)|import (forreal[\w.]*))", re.MULTILINE
)


def find_source_dependencies(path: Path) -> set[Path]:
    """Return `path` and each file of the package that it imports, directly or indirectly."""
    visited, pending = set(), [path]
    while pending:
        if (current := pending.pop()) not in visited:
            visited.add(current)
            pending += _scan_source(current)[1]
    return visited


@cache
def hash_source_dependencies(path: Path) -> str:
    """Return a hex digest of the contents of `find_source_dependencies(path)`."""
    digests = sorted(_scan_source(source)[0] for source in find_source_dependencies(path))
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


@cache
def _scan_source(path: Path) -> tuple[bytes, frozenset[Path]]:
    """Return the digest of a source file, and the package's files that it imports."""
    source = path.read_bytes()
    return hashlib.sha256(source).digest(), frozenset(_resolve_imports(source))


def _resolve_imports(source: bytes) -> Iterator[Path]:
    for parent, names, module in _PACKAGE_IMPORT.findall(source):
        location = _SOURCE_ROOT.joinpath(*(parent or module).decode().split("."))
        if not location.is_dir():
            yield location.with_suffix(".py")
            continue
        submodules = (location / f"{name}.py" for name in re.findall(r"\w+", names.decode()))
        yield location / "__init__.py"
        yield from filter(Path.is_file, submodules)


class _SourceKeyedCacheImpl(CompileResultCacheImpl):  # type: ignore[misc]
    """Puts the digest in the file names, since a stale index may not even unpickle."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._digest = hash_source_dependencies(Path(inspect.getfile(function)))
        super().__init__(function)

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return str(super().get_filename_base(f"{fullname}-{self._digest}", abiflags))

    def remove_stale_files(self) -> None:
        """Delete the cache files of this function's module that have another digest."""
        module_name, _, _ = self.filename_base.partition(".")
        for path in Path(self.locator.get_cache_path()).glob(f"{module_name}.*.nb[ic]"):
            if f"-{self._digest}-" not in path.name:
                with suppress(OSError):  # another process may have removed it, or have it open
                    path.unlink()


class SourceKeyedCache(FunctionCache):  # type: ignore[misc]
    """The replacement for the cache that `numba.njit(cache=True)` installs."""

    _impl_class = _SourceKeyedCacheImpl

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        self._impl.remove_stale_files()
        super().save_overload(signature, compile_result)
