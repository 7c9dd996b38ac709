"""`predict`: each answer's probability, and the mastery before and after it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from forreal._utils import files
from forreal.api.model import ModelSource, get_model_paths, resolve_model
from forreal.api.result import PlottedResult
from forreal.api.source import Source, resolve_log
from forreal.errors import InputError, format_option
from forreal.io.options import ReadKeywords
from forreal.io.writers import save_table
from forreal.models.prediction import Prediction, build_no_mastery_error
from forreal.reporting.text.prediction import describe_prediction, describe_prediction_gaps

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from forreal.reporting.html.blocks import Page


class PredictResult(PlottedResult[Prediction]):
    """Predictions for a log. `to_frame()` has its rows, in the order of the source.

    A score is None where the log's answers do not define it.
    """

    title = "How well does the model predict?"

    @property
    def model(self) -> str:
        """The model's name."""
        return self._analysis.model_name

    @property
    def auc(self) -> float | None:
        """The area under the ROC curve."""
        return self._analysis.scores.auc

    @property
    def rmse(self) -> float | None:
        """The root mean squared error."""
        return self._analysis.scores.rmse

    @property
    def log_loss(self) -> float | None:
        """The mean negative log-likelihood of an answer, in nats."""
        return self._analysis.scores.log_loss

    @property
    def accuracy(self) -> float | None:
        """The fraction of answers that a threshold of 0.5 classifies correctly."""
        return self._analysis.scores.accuracy

    @property
    def unseen_skills(self) -> int:
        """The number of the log's skills that the model lacks."""
        return self._analysis.unseen_skill_count

    @property
    def unseen_items(self) -> int:
        """The number of pairs of a skill and an item that the model has no value for."""
        return self._analysis.unseen_item_count

    def mastery(self) -> pl.DataFrame:
        """Return each student's final mastery of each skill. The model must have a known state."""
        if self._analysis.mastery is None:
            raise build_no_mastery_error(self.model)
        return self._analysis.to_mastery_frame()

    def save_mastery(self, path: files.PathLike) -> Path:
        """Write `mastery()` in the format that the extension of `path` names."""
        return save_table(self.mastery(), path, self._inputs)

    def compute_calibration(self) -> pl.DataFrame:
        """Return the observed accuracy in each tenth of `p_correct`, with its 95% interval."""
        return self._analysis.compute_calibration()

    def to_frame(self) -> pl.DataFrame:
        return self._analysis.to_frame()

    def to_summary_frame(self) -> pl.DataFrame:
        scores = self._analysis.scores._asdict()
        return pl.DataFrame([{"answers": self._analysis.scored_count, **scores}])

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.model,
            **self._analysis.scores._asdict(),
            "answers": self._analysis.scored_count,
            "unseen_skills": self.unseen_skills,
            "unseen_items": self.unseen_items,
            "notes": describe_prediction_gaps(self._analysis),
        }

    def summarize(self) -> list[str]:
        return describe_prediction(self._analysis)

    def plot(self) -> "Figure":
        from forreal.reporting.plots.calibration import plot_calibration

        return plot_calibration({self.model: self.compute_calibration()})

    def _build_page(self) -> "Page":
        from forreal.reporting.html.page import build_result_page

        # A page is for sharing, so it holds the scores and not the students' rows.
        table = self.to_summary_frame()
        return build_result_page(self.title, self.summarize(), self.plot_all(), table)


def predict(model: ModelSource, log: Source, **read_options: Unpack[ReadKeywords]) -> PredictResult:
    """Predict each answer of a log from that student's earlier answers.

    Parameters
    ----------
    model
        A result of `fit` or `load`, or the path of a model file.
    log
        A `Log`, a path, a list of paths or a frame. A row with no answer is predicted, and does
        not affect later rows.
    **read_options
        The options of `read`.

    Returns
    -------
    PredictResult
        The predictions, their scores and, for BKT, the mastery.

    Examples
    --------
    >>> prediction = forreal.predict(forreal.fit("log.csv"), "log.csv")
    >>> prediction.to_frame().columns[-3:]
    ['p_correct', 'p_known_before', 'p_known_after']
    """
    fitted_model, log = resolve_model(model), resolve_log(log, read_options)
    if not log.skill.count:
        raise InputError(
            f"No row has a skill, so there is nothing to predict. Check {format_option('skill')}."
        )
    inputs = (*log.read_report.paths, *get_model_paths(model))
    return PredictResult(fitted_model.predict(log), inputs)
