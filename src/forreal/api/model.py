"""`load`, and what the public functions accept as a model."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from forreal._utils.files import PathLike
from forreal.api.result import Analysis, Result
from forreal.api.source import Source
from forreal.errors import InputError, format_option
from forreal.io.options import ReadKeywords
from forreal.models.adapters import adapt_estimator, is_estimator
from forreal.models.base import BaseEstimator, BaseFittedModel
from forreal.models.protocols import Bounds, Estimator, Fixed
from forreal.models.registry import create_estimator
from forreal.reporting.text.fit import describe_model

if TYPE_CHECKING:
    from forreal.api.predict import PredictResult
    from forreal.api.tracker import Tracker


class Predictor(Result[Analysis]):
    """A result that holds a fitted model. Saved as `.json`, it is that model's file."""

    def predict(self, log: Source, **read_options: Unpack[ReadKeywords]) -> "PredictResult":
        """Predict each answer of `log` with this model, as `forreal.predict` does."""
        from forreal.api.predict import predict

        return predict(self, log, **read_options)

    def tracker(self, history: Source = None, **read_options: Unpack[ReadKeywords]) -> "Tracker":
        """Return a `Tracker` for this model, which has seen the log `history` if one is given."""
        from forreal.api.tracker import Tracker

        tracker = Tracker(self)
        if history is not None:
            tracker.update_log(history, **read_options)
        elif read_options:
            raise InputError(
                f"{format_option(next(iter(read_options)))} was given without a history to read. "
                "Pass the log as the first argument, or omit the option."
            )
        return tracker

    def _get_model(self) -> BaseFittedModel:
        raise NotImplementedError

    def _build_model_document(self) -> dict[str, Any]:
        return self._get_model().to_dict()

    def _write_file(self, temporary_path: Path, file_name: str) -> None:
        if file_name.endswith(".json"):
            text = json.dumps(self._build_model_document(), indent=2, ensure_ascii=False)
            temporary_path.write_text(text + "\n", encoding="utf-8")
        else:
            super()._write_file(temporary_path, file_name)


class ModelResult(Predictor[BaseFittedModel]):
    """A fitted model, as `load` returns it. `to_dict()` is the content of its file."""

    title = "A saved model"

    @property
    def name(self) -> str:
        """The model's name, such as `standard` or `pfa`."""
        return self._analysis.name

    def to_frame(self) -> pl.DataFrame:
        return self._analysis.to_frame()

    def to_dict(self) -> dict[str, Any]:
        return self._analysis.to_dict()

    def summarize(self) -> list[str]:
        return [describe_model(self._analysis)]

    def _get_model(self) -> BaseFittedModel:
        return self._analysis


ModelSource = Predictor[Any] | BaseFittedModel | PathLike


def load(path: PathLike) -> ModelResult:
    """Open a model file that `fit` saved, or that was written by hand.

    Parameters
    ----------
    path
        The JSON file.

    Returns
    -------
    ModelResult
        The model, for `predict`, `check`, `twin` or a `Tracker`.

    Examples
    --------
    >>> path = forreal.fit("log.csv", "pfa").save("model.json")
    >>> forreal.load(path).name
    'pfa'
    """
    return ModelResult(resolve_model(os.fspath(path)))


def resolve_model(source: ModelSource) -> BaseFittedModel:
    if isinstance(source, Predictor):
        return source._get_model()
    if isinstance(source, BaseFittedModel):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            "A fitted model is a result of forreal.fit or forreal.load, or the path of a model "
            f"file, not a {type(source).__name__}."
        )
    from forreal.models.schema import load_model

    return load_model(source)


def resolve_estimator(
    model: str | Estimator, fixed: Fixed | None = None, bounds: Bounds | None = None
) -> BaseEstimator:
    if isinstance(model, str):
        return create_estimator(model, fixed, bounds)
    if isinstance(model, type):
        raise InputError(
            f"{format_option('model')} must be an instance, not the class {model.__name__}. "
            f"Pass {model.__name__}()."
        )
    if not is_estimator(model):
        raise InputError(
            f"{format_option('model')} must be a name such as 'standard', or an Estimator with "
            f"name, scope and fit, not a {type(model).__name__}."
        )
    if fixed or bounds:
        raise InputError(
            f"{format_option('fixed')} and {format_option('bounds')} apply to built-in models. "
            f"Set the limits of {model.name} when you construct it."
        )
    return adapt_estimator(model)


def get_model_paths(source: ModelSource) -> tuple[Path, ...]:
    """Return the file that a model is read from, which no output may replace."""
    return (Path(source).expanduser(),) if isinstance(source, str | os.PathLike) else ()
