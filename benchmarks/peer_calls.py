"""The worker that times the peers, in their own environment.

Each `prepare_*` function is a `CallFactory`.
"""

import logging
import warnings
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.constants import PYBKT_KEYWORDS
from benchmarks.timing import serve_requests

MIN_PARALLEL_ROW_COUNT = 50_000  # pyBKT's E-step is faster on one thread up to this size


def to_pybkt_frame(frame):
    table = frame.rename(columns={"student": "user_id", "skill": "skill_name"})
    table["order_id"] = np.arange(len(table))
    if "item" in table:
        table["template_id"] = table["problem_id"] = table["item"]
    return table


def create_pybkt_model(**settings):
    from pyBKT.fit import E_step
    from pyBKT.models import Model

    if not E_step.__file__.endswith((".so", ".pyd")):
        raise RuntimeError("pyBKT is not compiled")
    return Model(seed=0, **settings)


def prepare_pybkt_fit(frame, settings, **features):
    table = to_pybkt_frame(frame)
    return lambda: create_pybkt_model(**settings).fit(data=table, **features)


def prepare_pybkt_predict(frame):
    table, model = to_pybkt_frame(frame), create_pybkt_model()
    model.fit(data=table)
    return partial(model.predict, data=table)


def prepare_pybkt_fitted_likelihood(frame):
    """The call returns the log-likelihood of pyBKT's fit. Its time is not reported."""
    predictions = prepare_pybkt_predict(frame)()
    p_correct = predictions["correct_predictions"]
    likelihoods = np.where(predictions["correct"] == 1, p_correct, 1 - p_correct)
    log_likelihood = float(np.log(likelihoods).sum())
    return lambda: log_likelihood


def prepare_pybkt_cross_validation(frame, settings):
    table = to_pybkt_frame(frame)
    return lambda: create_pybkt_model(**settings).crossvalidate(data=table, folds=5)


def prepare_pybkt_likelihood(frame):
    from pyBKT.fit import E_step
    from pyBKT.util.data_helper import convert_data

    table, model = to_pybkt_frame(frame), create_pybkt_model()
    model.fit(data=table)
    skill, data = next(iter(convert_data(table, ".*", model_type=[False] * 4).items()))
    is_parallel = len(frame) > MIN_PARALLEL_ROW_COUNT
    return partial(E_step.run, data, model.fit_model[skill], 1, int(is_parallel), {})


def build_hmm_inputs(frame):
    """Return hmmlearn's `(X, lengths)` for each skill."""
    return [
        (rows[["correct"]].to_numpy(int), rows.groupby("student", sort=False).size().to_numpy())
        for _, rows in frame.groupby("skill")
    ]


def create_hmm():
    from hmmlearn.hmm import CategoricalHMM

    model = CategoricalHMM(2, n_features=2, n_iter=100, tol=1e-3, init_params="")
    model.implementation = "scaling"
    model.startprob_ = np.array([0.6, 0.4])
    model.transmat_ = np.array([[0.9, 0.1], [0.0, 1.0]])
    model.emissionprob_ = np.array([[0.8, 0.2], [0.1, 0.9]])
    return model


def prepare_hmmlearn_fit(frame):
    skills = build_hmm_inputs(frame)
    return lambda: float(sum(create_hmm().fit(*skill).monitor_.history[-1] for skill in skills))


def prepare_hmmlearn_likelihood(frame):
    return partial(create_hmm().score, *build_hmm_inputs(frame)[0])


def prepare_pyfixest_difficulty(frame):
    """Estimate item effects, with student fixed effects, a learning curve and clustered errors."""
    import pyfixest

    def fit_regression():
        table = frame[frame["seconds"] > 0].assign(
            log_time=lambda rows: np.log(rows["seconds"]),
            practice=lambda rows: np.log1p(rows.groupby("student").cumcount()),
        )
        formula = "log_time ~ C(item) + practice | student"
        return pyfixest.feols(formula, table, vcov={"CRV1": "student"})

    return fit_regression


def build_pybkt_fit_calls(prefix, **settings):
    return {
        f"{prefix} fit": partial(prepare_pybkt_fit, settings=settings),
        f"{prefix} cross-validation": partial(prepare_pybkt_cross_validation, settings=settings),
        **{
            f"{prefix} fit {feature}": partial(
                prepare_pybkt_fit, settings=settings, **{keyword: True}
            )
            for feature, keyword in PYBKT_KEYWORDS.items()
        },
    }


CALLS = {
    **build_pybkt_fit_calls("pyBKT"),
    **build_pybkt_fit_calls("pyBKT single-start", num_fits=1),
    "pyBKT fitted likelihood": prepare_pybkt_fitted_likelihood,
    "pyBKT predict": prepare_pybkt_predict,
    "pyBKT likelihood": prepare_pybkt_likelihood,
    "hmmlearn fit": prepare_hmmlearn_fit,
    "hmmlearn likelihood": prepare_hmmlearn_likelihood,
    "pyfixest difficulty": prepare_pyfixest_difficulty,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    serve_requests(CALLS, pd.read_parquet)
