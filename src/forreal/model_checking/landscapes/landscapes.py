"""The likelihood landscapes of observed skills, and their comparison with replicates."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from typing import Any, TypeVar

import numpy as np

from forreal._utils import limits, parallel
from forreal._utils.arrays import Floats
from forreal._utils.formatting import format_list
from forreal._utils.seeds import check_seed, create_rng
from forreal.data.log import Log
from forreal.data.responses import concatenate_responses
from forreal.data.sequences import AnswerSequences
from forreal.errors import InputError, format_option
from forreal.model_checking.answers.design import build_response_designs
from forreal.model_checking.landscapes.surfaces import (
    DEFAULT_STEP,
    PARAMETER_COUNT,
    PARAMETER_PAIRS,
    Surfaces,
    build_grid_values,
    compute_surfaces,
)
from forreal.model_checking.monte_carlo.protocol import TWIN_STREAM
from forreal.models.bkt.fitting import fit_skills
from forreal.models.bkt.parameters import Parameters
from forreal.models.bkt.sampling import sample_responses
from forreal.models.bkt.spec import STANDARD
from forreal.models.bkt.standard.box import PARAMETERS
from forreal.models.bkt.standard.grid import compute_grid_log_likelihood
from forreal.models.design import ResponseDesign

Value = TypeVar("Value")

MIN_REPLICATES = 3  # for a standard deviation
# By default a skill gets as many replicates as the answer budget allows, within these limits.
MIN_DEFAULT_REPLICATES, MAX_DEFAULT_REPLICATES = 8, 30
REPLICATE_ANSWER_BUDGET = 150_000


@dataclass(frozen=True, eq=False)
class SkillLandscape:
    """One skill's log-likelihood on a grid, reduced to its maximum, mean and surfaces."""

    design: ResponseDesign
    grid_values: Floats  # (values,): the grid of each parameter
    parameters: Parameters  # the maximum likelihood estimate, which need not be a grid point
    best_point: Floats  # (4,): the grid point with the largest log-likelihood
    best_log_likelihood: float
    mean_log_likelihood: float
    surfaces: Surfaces

    @property
    def skill(self) -> str:
        return self.design.skill

    @property
    def fitted_values(self) -> Floats:
        """The estimates of prior, learn, guess and slip."""
        return self.parameters.values[:PARAMETER_COUNT]

    @property
    def point_count(self) -> int:
        return int(len(self.grid_values) ** PARAMETER_COUNT)

    def compute_grid(self) -> Floats:
        """Return the log-likelihood by prior, learn, guess and slip. It is too large to cache."""
        return compute_grid_log_likelihood(self.design.sequences, self.grid_values)

    def sample_replicates(self, replicate_count: int, rng: np.random.Generator) -> AnswerSequences:
        design = self.design
        return sample_responses(
            self.parameters, design.responses, replicate_count, rng, design.stopping
        ).sequences

    def sample_replicate(self, seed: int, index: int = 0) -> AnswerSequences:
        """Return the replicate number `index` of the random stream of `seed`."""
        rng = create_rng(seed, self.design.content_hash, TWIN_STREAM, index)
        return self.sample_replicates(1, rng)

    def compute_replicate_grid(self, replicate: AnswerSequences) -> Floats:
        """As `compute_grid`, for `replicate`, rescaled to the observed answer count."""
        grid = compute_grid_log_likelihood(replicate, self.grid_values)
        return grid * self._compute_size_ratio(replicate)

    def compute_replicate_surfaces(self, seed: int, index: int) -> Surfaces:
        replicate = self.sample_replicate(seed, index)
        grid = self.compute_replicate_grid(replicate)
        slices, averages, at_fit = compute_surfaces(
            replicate, grid, self.grid_values, self.fitted_values
        )
        ratio = self._compute_size_ratio(replicate)
        return Surfaces(slices * ratio, averages, at_fit * ratio)

    def to_dict(self) -> dict[str, Any]:
        best_point = dict(zip(PARAMETERS, self.best_point.tolist(), strict=True))
        return {
            "skill": self.skill,
            "students": self.design.student_count,
            "answers": self.design.answer_count,
            "points": self.point_count,
            "best": best_point | {"log_likelihood": self.best_log_likelihood},
            "mean_log_likelihood": self.mean_log_likelihood,
            "fit": dict(zip(PARAMETERS, self.fitted_values.tolist(), strict=True)),
        }

    def _compute_size_ratio(self, replicate: AnswerSequences) -> float:
        # Under a stopping rule, a replicate's answer count differs from the observed one.
        return self.design.answer_count / len(replicate.answers)


@dataclass(frozen=True, eq=False)
class LandscapeComparison:
    """An observed landscape and the surfaces of its replicates. Figures show the first of these."""

    observed: SkillLandscape
    replicates: Surfaces

    @property
    def replicate_count(self) -> int:
        return len(self.replicates.slices)

    def get_panels(self, averaged: bool) -> tuple[Floats, Floats]:
        """Return the observed panels and the replicates' panels: the averages, or the slices."""
        if averaged:
            return self.observed.surfaces.averages, self.replicates.averages
        return self.observed.surfaces.slices, self.replicates.slices

    def compute_z_scores(self, averaged: bool) -> Floats:
        """Standardize the observed panels by the replicates' mean and standard deviation."""
        observed, replicates = self.get_panels(averaged)
        sds = np.maximum(replicates.std(axis=0, ddof=1), 1e-6 * np.abs(observed) + 1e-9)
        return np.asarray((observed - replicates.mean(axis=0)) / sds)


@dataclass(frozen=True, eq=False, repr=False)
class Landscapes:
    skills: tuple[SkillLandscape, ...]
    step: float
    omitted_skill_count: int  # because only the largest skills were requested
    seed: int
    replicate_count: int | None  # None chooses it by the skill's size

    def get_largest(self, max_count: int) -> list[SkillLandscape]:
        return sorted(self.skills, key=lambda skill: -skill.design.answer_count)[:max_count]

    def get_skill(self, skill_name: str | None) -> SkillLandscape:
        """Return the landscape of `skill_name` or, if that is None, of the largest skill."""
        if skill_name is None:
            return self.get_largest(1)[0]
        return _lookup_skill({skill.skill: skill for skill in self.skills}, skill_name)

    def compare_with_replicates(self, skill: SkillLandscape) -> LandscapeComparison:
        """Compute the replicates' surfaces. This is deferred, since only the figures need them."""
        affordable_count = REPLICATE_ANSWER_BUDGET // skill.design.answer_count
        default_count = min(max(affordable_count, MIN_DEFAULT_REPLICATES), MAX_DEFAULT_REPLICATES)
        surfaces = parallel.parallel_map(
            partial(skill.compute_replicate_surfaces, self.seed),
            range(self.replicate_count or default_count),
            "Computing the twins' landscapes",
        )
        return LandscapeComparison(skill, Surfaces(*map(np.array, zip(*surfaces, strict=True))))


def compute_landscapes(
    log: Log,
    skill_name: str | None = None,
    max_skill_count: int | None = None,
    step: float = DEFAULT_STEP,
    replicate_count: int | None = None,
    seed: int = 0,
) -> Landscapes:
    """Compute the landscapes of all skills, of `skill_name`, or of those with the most answers."""
    grid_values = build_grid_values(step)
    _validate_counts(max_skill_count, replicate_count, len(grid_values))
    check_seed(seed)
    designs = build_response_designs(log, None)
    if skill_name is not None:
        designs = [_lookup_skill({design.skill: design for design in designs}, skill_name)]
    selected = designs
    if max_skill_count is not None:
        selected = sorted(designs, key=lambda design: -design.answer_count)[:max_skill_count]
    fits = fit_skills(concatenate_responses([design.responses for design in selected]), STANDARD)
    skills = parallel.parallel_map(
        partial(_compute_landscape, grid_values),
        list(zip(selected, fits, strict=True)),
        "Computing the likelihood grid",
    )
    return Landscapes(tuple(skills), step, len(designs) - len(selected), seed, replicate_count)


def _validate_counts(
    max_skill_count: int | None, replicate_count: int | None, value_count: int
) -> None:
    if max_skill_count is not None and max_skill_count < 1:
        raise InputError(f"{format_option('largest')} must be 1 or more, not {max_skill_count}.")
    if replicate_count is None:
        return
    if replicate_count < MIN_REPLICATES:
        raise InputError(
            f"{format_option('twins')} must be {MIN_REPLICATES} or more, not {replicate_count}: "
            "the figures need the twins' standard deviation."
        )
    panel_count = 2 * len(PARAMETER_PAIRS) * replicate_count  # slices and averages
    limits.GRID_POINTS.check(
        panel_count * value_count**2,
        f"{format_option('twins', replicate_count)} needs",
        "Use fewer.",
    )


def _lookup_skill(values_by_skill: Mapping[str, Value], skill_name: str) -> Value:
    if skill_name not in values_by_skill:
        similar_names = get_close_matches(str(skill_name), values_by_skill) or values_by_skill
        choices = format_list(similar_names, max_count=6, conjunction="or")
        raise InputError(f"No skill called {skill_name!r} has answers. Did you mean {choices}?")
    return values_by_skill[skill_name]


def _compute_landscape(
    grid_values: Floats, task: tuple[ResponseDesign, Parameters]
) -> SkillLandscape:
    design, parameters = task
    grid = compute_grid_log_likelihood(design.sequences, grid_values)
    best_index = np.unravel_index(grid.argmax(), grid.shape)
    fitted_values = parameters.values[:PARAMETER_COUNT]
    surfaces = compute_surfaces(design.sequences, grid, grid_values, fitted_values)
    return SkillLandscape(
        design,
        grid_values,
        parameters,
        best_point=grid_values[list(best_index)],
        best_log_likelihood=float(grid[best_index]),
        mean_log_likelihood=float(surfaces.averages[0].mean()),
        surfaces=surfaces,
    )
