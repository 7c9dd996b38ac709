"""The dependencies in pyproject.toml agree with what the code imports."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

PROJECT_ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
LOCAL_PACKAGES = {"forreal", "benchmarks", "scripts", "studies", "tests"}


def parse_distribution_names(requirements):
    """Return the name in each requirement, normalized as in PEP 503."""
    names = (re.match(r"[\w.-]+", requirement)[0] for requirement in requirements)
    return {re.sub(r"[-_.]+", "-", name).lower() for name in names}


def find_imported_distributions(directory_name):
    """Return the third-party distributions imported under a directory, at any nesting level."""
    modules = set()
    for path in (PROJECT_ROOT / directory_name).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module)
    packages = {module.partition(".")[0] for module in modules}
    packages -= sys.stdlib_module_names | LOCAL_PACKAGES
    distributions = packages_distributions()
    return parse_distribution_names(
        distributions.get(package, [package])[0] for package in packages
    )


def test_source_imports_equal_declared_dependencies():
    declared = parse_distribution_names([*PROJECT["dependencies"], *EXTRAS["cluster"]])
    assert find_imported_distributions("src") == declared


def test_test_extra_covers_imports_of_tests_and_studies():
    requirements = [*PROJECT["dependencies"], *EXTRAS["cluster"], *EXTRAS["test"]]
    imported = find_imported_distributions("tests") | find_imported_distributions("studies")
    assert imported - parse_distribution_names(requirements) == set()


def test_constraints_pin_every_declared_dependency():
    requirements = [
        *PROJECT["dependencies"],
        *(name for extra in EXTRAS.values() for name in extra),
    ]
    lines = (PROJECT_ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    pinned = parse_distribution_names(line for line in lines if "==" in line)
    assert parse_distribution_names(requirements) - LOCAL_PACKAGES - pinned == set()
