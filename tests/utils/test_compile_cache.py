import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import forreal
from forreal._utils.compile_cache import find_source_dependencies

PACKAGE = Path(forreal.__file__).parent
PROBE_MODULES = {
    "probe_constant": "OFFSET = 1\n",
    "probe_inline": (
        "from forreal._utils.jit import jit_inline\n"
        "from forreal.probe_constant import OFFSET\n"
        "@jit_inline\n"
        "def transform(value):\n"
        "    return 2 * value + OFFSET\n"
    ),
    "probe_caller": (
        "from forreal import probe_inline\n"
        "from forreal._utils.jit import jit_cached\n"
        "@jit_cached\n"
        "def call_transform(value):\n"
        "    return probe_inline.transform(value)\n"
    ),
}
PROBE_SCRIPT = (
    "from forreal.probe_caller import call_transform as f; print(f(10), len(f.stats.cache_hits))"
)


@pytest.fixture
def package_copy(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(PACKAGE, tmp_path / "forreal", ignore=ignored)
    for name, source in PROBE_MODULES.items():
        (package / f"{name}.py").write_text(source)
    return package


def run_probe(package):
    """Return the compiled function's result and its cache hit count, from a new process."""
    variables = {"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, "-B", "-c", PROBE_SCRIPT]
    return tuple(map(int, subprocess.check_output(command, env=os.environ | variables).split()))


def edit_source(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_change_to_inlined_module_recompiles_callers(package_copy):
    assert run_probe(package_copy) == (21, 0)
    assert run_probe(package_copy) == (21, 1)
    edit_source(package_copy / "probe_inline.py", "2 *", "3 *")
    assert run_probe(package_copy) == (31, 0)
    edit_source(package_copy / "probe_constant.py", "1", "5")
    assert run_probe(package_copy) == (35, 0)
    assert len(list(package_copy.rglob("probe_caller.*.nbi"))) == 1


def list_imported_files(path):
    for node in ast.parse(path.read_text("utf-8")).body:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("forreal"):
            for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names)):
                imported = PACKAGE.parent / f"{name.replace('.', '/')}.py"
                if imported.is_file():
                    yield imported


def test_dependencies_include_each_import_that_the_parser_finds():
    imports = {path: set(list_imported_files(path)) for path in PACKAGE.rglob("*.py")}
    assert sum(map(len, imports.values())) > 100
    for path, imported in imports.items():
        assert imported <= find_source_dependencies(path), path
