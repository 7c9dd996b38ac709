"""Run the smoke test with every dependency at its lower bound, in a temporary environment."""

import re
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

PROJECT_ROOT = Path(__file__).resolve().parents[1]
REQUIREMENT_PATTERN = re.compile(r"(?P<name>[\w.-]+)>=(?P<floor>[\d.]+)(,<[\d.]+)?")


def read_floor_pins() -> list[str]:
    """Return `name==floor` for each dependency in pyproject.toml."""
    pyproject = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    pins = []
    for requirement in pyproject["project"]["dependencies"]:
        match = REQUIREMENT_PATTERN.fullmatch(requirement)
        if match is None:
            sys.exit(f"pyproject.toml: {requirement!r} must be NAME>=FLOOR, optionally ,<CEILING.")
        pins.append(f"{match['name']}=={match['floor']}")
    return pins


def main() -> None:
    pins = read_floor_pins()
    print("Installing", *pins, flush=True)
    with tempfile.TemporaryDirectory(prefix="forreal-floors-") as directory:
        environment = Path(directory, "venv")
        venv.create(environment, with_pip=True)
        python = [environment / "bin" / "python", "-I"]  # -I ignores PYTHONPATH
        pip_install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        commands = (
            [*python, *pip_install, "--no-compile", PROJECT_ROOT, *pins],
            [*python, PROJECT_ROOT / ".ci" / "smoke_test.py"],
        )
        for command in commands:
            if exit_code := subprocess.run(command, cwd=directory, check=False).returncode:
                sys.exit(exit_code)


if __name__ == "__main__":
    main()
