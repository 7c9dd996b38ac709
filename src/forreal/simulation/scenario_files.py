"""Loading built-in and user-defined scenario files."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from forreal._utils import files
from forreal._utils.formatting import format_list
from forreal._utils.serialization import check_format_version
from forreal.errors import InputError
from forreal.simulation.scenario import FORMAT_VERSION, Scenario
from forreal.simulation.schema import describe_scenario_error

PAPER_SCENARIOS = (
    "incremental",
    "incremental-small",
    "step",
    "steep",
    "diverse",
    "diverse-attrition",
    "constant-attrition",
)

ScenarioSource = Scenario | files.PathLike

_BUILT_IN_DIRECTORY = Path(__file__).with_name("scenarios")


def resolve_scenario(source: ScenarioSource) -> Scenario:
    """Return the scenario for a built-in name, the path of a TOML file, or a `Scenario`."""
    if isinstance(source, Scenario):
        return source
    path = _resolve_path(source)
    document = _read_toml(path)
    check_format_version(document, FORMAT_VERSION, str(source))
    try:
        return Scenario.model_validate({"name": path.stem} | document)
    except ValidationError as error:
        raise InputError(f"{source}: {describe_scenario_error(error)}") from None


def get_scenario_paths(sources: Iterable[ScenarioSource]) -> tuple[Path, ...]:
    return tuple(_resolve_path(source) for source in sources if not isinstance(source, Scenario))


def _resolve_path(source: files.PathLike) -> Path:
    if not isinstance(source, str | Path):
        raise InputError(f"A scenario is a name, a path or a forreal.Scenario, not {source!r}.")
    if source in PAPER_SCENARIOS:
        return _BUILT_IN_DIRECTORY / f"{source}.toml"
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(
            f"There is no scenario {str(source)!r}. It must be a TOML file or one of "
            f"{format_list(PAPER_SCENARIOS)}."
        )
    return path


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a TOML file.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8, which TOML requires. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from None
