"""One skill's PFA coefficients as a `NullModel`, with batched operations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from forreal._utils.arrays import Floats
from forreal._utils.jit import jit_cached_no_alloc, jit_inline
from forreal.data.responses import ResponseData
from forreal.models.design import ResponseBatch, ResponseDesign
from forreal.models.pfa.regression import fit_regressions, predict_sequences
from forreal.models.protocols import ItemEffect
from forreal.models.sampling import SampleBuffers, SamplingPlan, fill_sequences, sample_replicates

NAME = "pfa"

_Coefficients = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class PfaNullModel:
    coefficients: Floats  # (3,)
    name: str = NAME
    item_effects: Sequence[ItemEffect] = ()
    selects_structure: bool = False

    def sample_responses(
        self, design: ResponseDesign, count: int, rng: np.random.Generator
    ) -> ResponseBatch:
        intercept, success_slope, failure_slope = self.coefficients.tolist()
        fill = partial(_fill_sequences, (intercept, success_slope, failure_slope))
        return sample_replicates(fill, design.responses, count, rng, design.stopping)

    def predict_proba(self, batch: ResponseData) -> Floats:
        return predict_sequences(batch.sequences, self.coefficients)

    def refit_and_predict(
        self, batch: ResponseData, training: ResponseData | None = None
    ) -> Floats:
        fit = fit_regressions((training or batch).sequences)
        return predict_sequences(batch.sequences, fit.coefficients)

    def refit(self, responses: ResponseData) -> "PfaNullModel":
        return PfaNullModel(fit_regressions(responses.sequences).coefficients[0])

    def remove_constraints(self) -> Self:
        return self


@jit_cached_no_alloc
def _fill_sequences(
    coefficients: _Coefficients,
    plan: SamplingPlan,
    rng: np.random.Generator,
    filled_count: int,
    buffers: SampleBuffers,
) -> int:
    return fill_sequences(
        _start_sequence, _sample_step, coefficients, plan, rng, filled_count, buffers
    )


@jit_inline
def _start_sequence(coefficients: _Coefficients, rng: np.random.Generator) -> float:
    """A student's state is the current logit."""
    return coefficients[0]


@jit_inline
def _sample_step(
    coefficients: _Coefficients,
    logit: float,
    position: int,
    item: int,
    previous_item: int,
    rng: np.random.Generator,
) -> tuple[int, float]:
    _, success_slope, failure_slope = coefficients
    answer = int(rng.random() * (1 + math.exp(-logit)) < 1)
    return answer, logit + (success_slope if answer else failure_slope)
