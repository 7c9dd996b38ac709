"""`audit`: every analysis that a log allows, as one report."""

from dataclasses import asdict, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

import polars as pl

from forreal._utils import parallel
from forreal.api.check import CheckResult
from forreal.api.curves import CurvesResult
from forreal.api.difficulty import DifficultyResult
from forreal.api.fit import FitResult
from forreal.api.order import OrderResult
from forreal.api.plan import PlanResult
from forreal.api.result import PlottedResult
from forreal.api.source import Source, resolve_log
from forreal.auditing.audit import Audit, audit_log
from forreal.auditing.page import build_audit_page
from forreal.auditing.registry import SECTIONS
from forreal.auditing.section import AuditSection
from forreal.auditing.sections import difficulty, learning, order, plan, realism
from forreal.errors import InputError, format_option
from forreal.io.options import ReadKeywords
from forreal.models.bkt.spec import BktSpec
from forreal.reporting.findings import AuditFinding
from forreal.reporting.html.blocks import Page
from forreal.reporting.text.audit.summary import describe_audit, format_title
from forreal.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Part = TypeVar("Part", bound=PlottedResult[Any])


class AuditResult(PlottedResult[Audit]):
    """The result of `audit`. Saved as `.html`, it is the report.

    Each part, such as `fit`, is the result of the function of the same name. A part that the log
    does not allow is None, and `skipped` gives the reason.

    Examples
    --------
    >>> result = forreal.audit("log.csv", item="none")
    >>> result.difficulty is None and "difficulty" in result.skipped
    True
    """

    title = "Audit"

    _command: str

    def __init__(self, analysis: Audit, inputs: tuple[Path, ...], command: str) -> None:
        super().__init__(analysis, inputs)
        vars(self)["_command"] = command

    @property
    def findings(self) -> list[AuditFinding]:
        """Up to five findings, the most urgent first."""
        return self._analysis.describe_top_findings()

    @cached_property
    def order(self) -> OrderResult | None:
        """How fixed the item order is."""
        return self._wrap_result(order.SECTION, OrderResult)

    @cached_property
    def difficulty(self) -> DifficultyResult | None:
        """Item difficulty, naive and corrected."""
        return self._wrap_result(difficulty.SECTION, DifficultyResult)

    @cached_property
    def curves(self) -> CurvesResult | None:
        """Each skill's learning curve, which is the source of the findings on learning."""
        return self._wrap_result(learning.CURVES_SECTION, CurvesResult)

    @cached_property
    def fit(self) -> FitResult | None:
        """The fitted knowledge-tracing model."""
        return self._wrap_result(learning.SECTION, FitResult)

    @cached_property
    def check(self) -> CheckResult | None:
        """The check of the answers or, in a log without answers, of the solving times."""
        return self._wrap_result(realism.SECTION, CheckResult)

    @cached_property
    def time_check(self) -> CheckResult | None:
        """The check of the solving times, in a log that has answers too."""
        return self._wrap_result(realism.TIME_SECTION, CheckResult)

    @cached_property
    def plan(self) -> PlanResult | None:
        """The recommended ordering policy."""
        return self._wrap_result(plan.SECTION, PlanResult)

    @property
    def skipped(self) -> dict[str, str]:
        """The reason for each part that the log does not allow, by the part's name."""
        return self._analysis.skip_reasons

    @property
    def confounded_skills(self) -> list[str]:
        """The skills whose item order is nearly fixed, which confounds `learn` with difficulty."""
        return learning.find_confounded_skills(self._analysis.context)

    @property
    def learn_flags(self) -> dict[str, str]:
        """`contradicted` or `unverified`, by skill, where no curve supports `learn`."""
        return learning.flag_learn_rates(self._analysis.context)

    @property
    def seed(self) -> int:
        """The seed of the audit's simulations."""
        return self._analysis.context.seed

    @property
    def command(self) -> str:
        """The command or call that the report shows as its origin."""
        return self._command

    def with_command(self, command: str) -> Self:
        """Return a copy whose report shows `command` as its origin."""
        return type(self)(self._analysis, self._inputs, command)

    def summarize(self) -> list[str]:
        """Return the findings, then the reason for each skipped section of the report."""
        headed_keys = {section.key for section in SECTIONS if section.question is not None}
        reasons = {key: reason for key, reason in self.skipped.items() if key in headed_keys}
        return describe_audit(self.findings, reasons)

    def to_summary_frame(self) -> pl.DataFrame:
        """Return an empty frame: an audit prints no table."""
        return pl.DataFrame()

    def to_frame(self) -> pl.DataFrame:
        """Return one row for each finding, with a column for each attribute except `values`."""
        columns = [field.name for field in fields(AuditFinding) if field.name != "values"]
        rows = [[getattr(finding, name) for name in columns] for finding in self.findings]
        return pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")

    def to_dict(self) -> dict[str, Any]:
        """Return the findings and every part, as `--json` prints them."""
        return {
            "findings": [asdict(finding) for finding in self.findings],
            **{section.key: self._serialize_section(section) for section in SECTIONS},
            "confounded_skills": self.confounded_skills,
            "learn_flags": self.learn_flags,
            "skipped": self.skipped,
            "version": __version__,
            "seed": self.seed,
        }

    def plot(self) -> "Figure":
        """Return the figure of `difficulty` or, if that was skipped, of the first other part."""
        if self.difficulty is not None:
            return self.difficulty.plot()
        if parts := self._get_parts():
            return parts[0].plot()
        raise InputError("The log allows no analysis, so there is no figure.")

    def plot_all(self) -> "list[Figure]":
        """Return the main figure of each part."""
        return [part.plot() for part in self._get_parts()]

    def _build_page(self) -> Page:
        return build_audit_page(self._analysis, format_title(self._inputs), self.command)

    def _wrap_result(self, section: AuditSection[Any], result_type: type[Part]) -> Part | None:
        result = self._analysis.context.get_result(section)
        return None if result is None else result_type(result, self._inputs)

    def _get_parts(self) -> list[PlottedResult[Any]]:
        keys = [section.key for section in SECTIONS if section.serialize_result is None]
        return [part for key in keys if (part := getattr(self, key)) is not None]

    def _serialize_section(self, section: AuditSection[Any]) -> dict[str, Any] | None:
        result = self._analysis.context.get_result(section)
        if result is None:
            return None
        if section.serialize_result is not None:
            return section.serialize_result(result)
        part: PlottedResult[Any] = getattr(self, section.key)
        return part.to_dict()


def audit(
    log: Source,
    model: str = "standard",
    *,
    measure: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> AuditResult:
    """Run every analysis that the log allows.

    Parameters
    ----------
    log
        A `Log`, a path or a frame.
    model
        The Bayesian Knowledge Tracing model to fit and to check: `standard`, `auto`, or features
        joined by `+`.
    measure
        What difficulty and learning are measured by: `time` or `correct`. By default, difficulty
        uses times and learning uses answers, if the log has them.
    seed
        The seed of the simulations. The same seed gives the same result.
    jobs
        The number of threads. By default, one for each core.
    scheduler
        The address of a Dask scheduler to run on.
    **read_options
        How to read the log, as for `read`.

    Returns
    -------
    AuditResult
        The findings and the result of each analysis. `save("report.html")` writes the report.

    Raises
    ------
    InputError
        If the log cannot be read, or lacks the columns that `model` or `measure` requires.

    Examples
    --------
    >>> result = forreal.audit("log.csv", where="skill=Decimals")
    >>> result.fit.to_frame()["skill"].to_list()
    ['Decimals']
    >>> result.save("report.html").name
    'report.html'
    """
    if not isinstance(model, str):
        raise InputError(
            f"{format_option('model')} must name a BKT model, such as 'standard' or 'auto'. "
            "Pass your own model to forreal.fit, evaluate or check."
        )
    spec = BktSpec.parse(model)
    with parallel.parallel_config(jobs, scheduler):
        resolved_log = resolve_log(log, read_options)
        analysis = audit_log(resolved_log, spec, measure, seed)
    command = f"forreal.audit(log, model={spec.name!r}, measure={measure!r}, seed={seed})"
    return AuditResult(analysis, resolved_log.read_report.paths, command)
