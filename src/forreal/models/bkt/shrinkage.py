"""Partial pooling: from maximum-likelihood estimates to the values that predictions use.

The estimates of a skill with little data are shrunk toward a weighted mean over all skills. The
shrinkage weight decreases with the sample size, and is 0 for a skill of ordinary size.
"""

import numpy as np
import polars as pl

from forreal._utils.arrays import Floats
from forreal.models.bkt.effects import EFFECT_KINDS, build_float_columns, find_indices
from forreal.models.bkt.parameters import ABILITY_SD
from forreal.models.bkt.spec import CORE, UPPER_LIMITS, BktSpec, get_core_names
from forreal.models.bkt.standard.box import GUESS, LEARN, PRIOR, SLIP

UNSHRUNK_STUDENT_COUNT = 100

# The pooled mean includes this pseudo-skill, for logs in which every skill has little data.
_DEFAULT_VALUES = np.array([0.4, 0.15, 0.25, 0.12, 0.02, 0.3, 0.7, 0.6])  # in the order of CORE
_DEFAULT_WEIGHT = 0.1

# The sample size is the answer count for guess and slip, and the student count for the others.
_USES_ANSWER_COUNT = np.isin(list(CORE), ["guess", "slip"])
_PRIOR_SAMPLE_SIZE = np.where(_USES_ANSWER_COUNT, 100, 5)
_UNSHRUNK_SAMPLE_SIZE = np.where(_USES_ANSWER_COUNT, 600, UNSHRUNK_STUDENT_COUNT)

# An effect that is a probability is shrunk like the core parameter that it replaces.
_CORE_INDICES = {"item_guess": GUESS, "item_slip": SLIP, "item_learn": LEARN, "pair_learn": LEARN}
_NOT_SHRUNK = -1


def shrink_estimates(
    skills: pl.DataFrame, effects: pl.DataFrame, spec: BktSpec
) -> tuple[pl.DataFrame, pl.DataFrame, dict[str, float]]:
    """Return the shrunk skill table, the shrunk effect table, and the pooled mean by name.

    `skills` has the columns `skill`, `students`, `answers` and those of CORE. `effects` has the
    columns of `effects.SCHEMA`.
    """
    estimates = skills[list(CORE)].to_numpy()
    student_counts = skills["students"].to_numpy()[:, None]
    answer_counts = skills["answers"].to_numpy()[:, None]
    sample_sizes = np.where(_USES_ANSWER_COUNT, answer_counts, student_counts)
    taper = (1 - sample_sizes / _UNSHRUNK_SAMPLE_SIZE).clip(min=0)
    shrinkage_weights = _PRIOR_SAMPLE_SIZE / (_PRIOR_SAMPLE_SIZE + sample_sizes) * taper
    pooled_mean = _compute_pooled_mean(estimates, shrinkage_weights, spec)

    # A continuity correction keeps probabilities away from 0 and 1, within the bounds of `spec`.
    margins = 0.5 / (answer_counts + 1) * (np.arange(len(CORE)) != ABILITY_SD)
    low = np.clip(margins, spec.low, spec.high)
    high = np.clip(list(UPPER_LIMITS.values()) - margins, spec.low, spec.high)

    if not effects.is_empty():
        kind_columns = [_CORE_INDICES.get(kind, _NOT_SHRUNK) for kind in EFFECT_KINDS.categories]
        columns = np.array(kind_columns)[effects["parameter"].to_physical().to_numpy()]
        rows = find_indices(effects["skill"], skills["skill"]).to_numpy()
        values = effects["value"].to_numpy()
        shrunk_values = values + shrinkage_weights[rows, columns] * (pooled_mean[columns] - values)
        shrunk_values = shrunk_values.clip(low[rows, columns], high[rows, columns])
        effects = effects.with_columns(
            value=np.where(columns == _NOT_SHRUNK, values, shrunk_values)
        )

    shrunk_core = (estimates + shrinkage_weights * (pooled_mean - estimates)).clip(low, high)
    table = skills[["skill", "students"]].hstack(build_float_columns(list(CORE), shrunk_core.T))
    pooled = dict(zip(CORE, pooled_mean.tolist(), strict=True))
    return table, effects, {name: pooled[name] for name in get_core_names(spec.features)}


def _compute_pooled_mean(estimates: Floats, shrinkage_weights: Floats, spec: BktSpec) -> Floats:
    """Return the weighted mean of `estimates` (skill_count, 8) over skills, ignoring NaN."""
    # Squared, so that many small skills do not outweigh a few large ones.
    pooling_weights = ((1 - shrinkage_weights[:, PRIOR]) * (1 - shrinkage_weights[:, GUESS])) ** 2
    default_values = _DEFAULT_VALUES.clip(spec.low, spec.high)
    weighted_sum = pooling_weights @ np.nan_to_num(estimates) + _DEFAULT_WEIGHT * default_values
    mean: Floats = weighted_sum / (pooling_weights @ np.isfinite(estimates) + _DEFAULT_WEIGHT)
    return mean.clip(spec.low, spec.high)
