"""The `auto` model: forward stepwise selection of features by AIC."""

from collections.abc import Callable

from forreal.models.bkt.general.fitter import CandidateModel
from forreal.models.bkt.parameters import Parameters
from forreal.models.bkt.spec import Feature, format_model_name
from forreal.models.estimates import SelectionResult

_MIN_AIC_DECREASE = 0.05  # a smaller decrease is within the optimizer's convergence error


def select_features(
    base: CandidateModel,
    optional_features: Feature,
    fit_model: Callable[[int, Parameters], CandidateModel],
) -> tuple[CandidateModel, SelectionResult]:
    """Add the feature that lowers AIC most, reject those that do not lower it, and repeat.

    `fit_model(features, warm_start)` fits a larger model from the parameters of a smaller one.
    Returns the selected model and the steps that led to it.
    """
    best = base
    remaining = list(optional_features) if optional_features else []
    added: dict[str, float] = {}
    rejected: dict[str, float] = {}
    while remaining:
        candidates = {
            feature: fit_model(int(best.parameters.features) | int(feature), best.parameters)
            for feature in remaining
        }
        aic_changes = {feature: model.aic - best.aic for feature, model in candidates.items()}
        rejected |= {
            format_model_name(feature): change
            for feature, change in aic_changes.items()
            if change > -_MIN_AIC_DECREASE
        }
        remaining = [feature for feature in remaining if aic_changes[feature] <= -_MIN_AIC_DECREASE]
        remaining.sort(key=aic_changes.__getitem__)
        if remaining:
            best_feature = remaining.pop(0)
            best = candidates[best_feature]
            added[format_model_name(best_feature)] = aic_changes[best_feature]
    return best, SelectionResult(added, rejected)
