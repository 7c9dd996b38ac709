"""Is what your student logs say for real?"""

from importlib import import_module
from typing import TYPE_CHECKING

from forreal.errors import InputError as InputError
from forreal.version import __version__ as __version__

if TYPE_CHECKING:
    from forreal.api.audit import AuditResult as AuditResult
    from forreal.api.audit import audit as audit
    from forreal.api.check import check as check
    from forreal.api.check import twin as twin
    from forreal.api.check_result import CheckEvidence as CheckEvidence
    from forreal.api.check_result import CheckResult as CheckResult
    from forreal.api.check_result import CheckSubject as CheckSubject
    from forreal.api.check_result import SkillVerdict as SkillVerdict
    from forreal.api.check_result import TwinResult as TwinResult
    from forreal.api.cohorts import CohortResults as CohortResults
    from forreal.api.cohorts import by_cohort as by_cohort
    from forreal.api.curves import CurvesResult as CurvesResult
    from forreal.api.curves import fit_curves as fit_curves
    from forreal.api.demo import DemoResult as DemoResult
    from forreal.api.demo import demo as demo
    from forreal.api.difficulty import DifficultyResult as DifficultyResult
    from forreal.api.difficulty import difficulty as difficulty
    from forreal.api.evaluate import EvaluateResult as EvaluateResult
    from forreal.api.evaluate import evaluate as evaluate
    from forreal.api.fit import FitResult as FitResult
    from forreal.api.fit import fit as fit
    from forreal.api.inspect import InspectResult as InspectResult
    from forreal.api.inspect import inspect as inspect
    from forreal.api.landscape import LandscapeResult as LandscapeResult
    from forreal.api.landscape import landscape as landscape
    from forreal.api.model import ModelResult as ModelResult
    from forreal.api.model import load as load
    from forreal.api.naive import NaiveResult as NaiveResult
    from forreal.api.naive import naive_difficulty as naive_difficulty
    from forreal.api.next_order import NextResult as NextResult
    from forreal.api.next_order import next_order as next_order
    from forreal.api.order import OrderResult as OrderResult
    from forreal.api.order import OrdersResult as OrdersResult
    from forreal.api.order import order as order
    from forreal.api.plan import PlanResult as PlanResult
    from forreal.api.plan import plan as plan
    from forreal.api.predict import PredictResult as PredictResult
    from forreal.api.predict import predict as predict
    from forreal.api.reproduce_bkt import BktPaperResult as BktPaperResult
    from forreal.api.reproduce_bkt import reproduce_bkt as reproduce_bkt
    from forreal.api.reproduce_ordering import OrderingPaperResult as OrderingPaperResult
    from forreal.api.reproduce_ordering import reproduce_ordering as reproduce_ordering
    from forreal.api.result import PlottedResult as PlottedResult
    from forreal.api.result import Result as Result
    from forreal.api.simulate import RaceResult as RaceResult
    from forreal.api.simulate import SimulationResult as SimulationResult
    from forreal.api.simulate import race as race
    from forreal.api.simulate import scenario as scenario
    from forreal.api.simulate import simulate as simulate
    from forreal.api.tracker import Tracker as Tracker
    from forreal.data.log import Log as Log
    from forreal.io.reading import read as read
    from forreal.models.protocols import Estimator as Estimator
    from forreal.models.protocols import FittedModel as FittedModel
    from forreal.models.protocols import OnlineFilter as OnlineFilter
    from forreal.ordering.history import History as History
    from forreal.ordering.policy import Policy as Policy
    from forreal.ordering.sequencer import Sequencer as Sequencer
    from forreal.reporting.findings import AuditFinding as AuditFinding
    from forreal.reporting.text.papers_claims import ClaimReport as ClaimReport
    from forreal.simulation.course import Course as Course
    from forreal.simulation.learner import Answers as Answers
    from forreal.simulation.learner import Learner as Learner
    from forreal.simulation.race import RaceEntry as RaceEntry
    from forreal.simulation.scenario import Scenario as Scenario

# Each name is imported on first use, so that a command loads only the libraries that it needs.
_EXPORTS = {
    "api.result": ("Result", "PlottedResult"),
    "api.audit": ("audit", "AuditResult"),
    "api.demo": ("demo", "DemoResult"),
    "io.reading": ("read",),
    "data.log": ("Log",),
    "api.inspect": ("inspect", "InspectResult"),
    "api.cohorts": ("by_cohort", "CohortResults"),
    "api.fit": ("fit", "FitResult"),
    "api.model": ("load", "ModelResult"),
    "api.predict": ("predict", "PredictResult"),
    "api.evaluate": ("evaluate", "EvaluateResult"),
    "api.tracker": ("Tracker",),
    "models.protocols": ("Estimator", "FittedModel", "OnlineFilter"),
    "api.order": ("order", "OrderResult", "OrdersResult"),
    "api.difficulty": ("difficulty", "DifficultyResult"),
    "api.naive": ("naive_difficulty", "NaiveResult"),
    "api.curves": ("fit_curves", "CurvesResult"),
    "api.plan": ("plan", "PlanResult"),
    "api.next_order": ("next_order", "NextResult"),
    "ordering.sequencer": ("Sequencer",),
    "ordering.policy": ("Policy",),
    "ordering.history": ("History",),
    "api.check": ("check", "twin"),
    "api.check_result": (
        "CheckResult",
        "SkillVerdict",
        "CheckSubject",
        "CheckEvidence",
        "TwinResult",
    ),
    "api.landscape": ("landscape", "LandscapeResult"),
    "api.simulate": ("simulate", "race", "scenario", "SimulationResult", "RaceResult"),
    "simulation.race": ("RaceEntry",),
    "simulation.scenario": ("Scenario",),
    "simulation.learner": ("Learner", "Answers"),
    "simulation.course": ("Course",),
    "api.reproduce_ordering": ("reproduce_ordering", "OrderingPaperResult"),
    "api.reproduce_bkt": ("reproduce_bkt", "BktPaperResult"),
    "reporting.findings": ("AuditFinding",),
    "reporting.text.papers_claims": ("ClaimReport",),
}
_MODULE_NAMES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = ["InputError", "__version__"]
__all__ += list(_MODULE_NAMES)


def __getattr__(name: str) -> object:
    if name not in _MODULE_NAMES:
        raise AttributeError(f"module 'forreal' has no attribute {name!r}")
    return getattr(import_module(f"forreal.{_MODULE_NAMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
