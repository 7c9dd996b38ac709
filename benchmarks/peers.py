"""The peers' virtual environment. pyBKT needs an older scikit-learn than our tests use."""

import subprocess
import sys
from pathlib import Path

PEER_NAMES = ("pyBKT", "hmmlearn", "pyfixest")

_PIP_ARGUMENTS = (
    "numpy pandas pyarrow requests wheel setuptools scikit-learn==1.7.2 hmmlearn pyfixest",
    # pyBKT's wheel is pure Python. Only a source build has its C++ core.
    "--no-binary pyBKT --no-build-isolation --no-deps pyBKT==1.4.3",
)
_PRINT_VERSIONS_SCRIPT = f"""
from importlib.metadata import version
print(", ".join(name + " " + version(name) for name in {PEER_NAMES}))
"""


def get_python_path(environment: Path) -> Path:
    return environment.absolute() / "bin" / "python"


def get_versions(environment: Path) -> str | None:
    """Return the peers' names and versions on one line, or None if any is not installed."""
    python = get_python_path(environment)
    if not python.exists():
        return None
    process = subprocess.run([python, "-c", _PRINT_VERSIONS_SCRIPT], capture_output=True, text=True)
    return process.stdout.strip() or None


def install_peers(environment: Path) -> None:
    print(f"Installing the peers in {environment}. This needs a C++ compiler.", file=sys.stderr)
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    pip_install = [get_python_path(environment), "-m", "pip", "install", "--quiet"]
    for arguments in _PIP_ARGUMENTS:
        subprocess.run([*pip_install, *arguments.split()], stdout=sys.stderr, check=False)
