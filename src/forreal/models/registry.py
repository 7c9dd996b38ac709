"""The built-in model families. Each is imported on first use, so that `--help` stays fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, cast

from forreal._utils.formatting import format_list
from forreal.errors import InputError
from forreal.models.protocols import Bounds, Fixed

if TYPE_CHECKING:
    from forreal.models.base import BaseEstimator, BaseFittedModel

# Each family's name, and the module that implements `ModelFamily`.
FAMILIES = {
    "bkt": "forreal.models.bkt.family",
    "pfa": "forreal.models.pfa.family",
}
DEFAULT_FAMILY, DEFAULT_MODEL = "bkt", "standard"


class ModelFamily(Protocol):
    def create_estimator(self, name: str, fixed: Fixed, bounds: Bounds) -> "BaseEstimator": ...
    def parse_model(self, document: Any, source: str) -> "BaseFittedModel": ...


def create_estimator(
    name: str = DEFAULT_MODEL, fixed: Fixed | None = None, bounds: Bounds | None = None
) -> "BaseEstimator":
    """Return the estimator called `name`. A name that is no family's goes to the default family."""
    family = name.strip().lower()
    module = _import_family(family if family in FAMILIES else DEFAULT_FAMILY)
    return module.create_estimator(name, fixed or {}, bounds or {})


def parse_model(document: Any, source: str) -> "BaseFittedModel":
    """Invert `FittedModel.to_dict`. `source` names the document in errors."""
    is_object = isinstance(document, dict)
    family = document.get("family", DEFAULT_FAMILY) if is_object else DEFAULT_FAMILY
    if not isinstance(family, str) or family not in FAMILIES:
        raise InputError(
            f"{source} has the model family {family!r}, and this version of forreal reads "
            f"{format_list(FAMILIES)}. Correct the name, or upgrade forreal. A file of your own "
            "model must be opened by your own code."
        )
    return _import_family(family).parse_model(document, source)


def list_other_families() -> list[str]:
    """Return the names that select a family other than the default."""
    return [name for name in FAMILIES if name != DEFAULT_FAMILY]


def _import_family(name: str) -> ModelFamily:
    return cast(ModelFamily, import_module(FAMILIES[name]))
