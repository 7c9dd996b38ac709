"""A slow, direct implementation of the BKT family that is independent of forreal's kernels.

A skill's `values` are a dict in the format of the model file. The only function that uses the
kernels is `compute_kernel_log_likelihood`, which exposes them for comparison.
"""

import itertools

import numpy as np
import polars as pl
from scipy.special import expit, logit, logsumexp

from forreal._utils.simd import LANE_COUNT
from forreal.models.bkt.general.likelihood import allocate_workspace, evaluate_likelihood
from forreal.models.bkt.general.unique_sequences import encode_sequences, find_unique_sequences
from forreal.models.bkt.model_schema import parse_model
from forreal.models.bkt.recursion import ABILITY_PRIOR
from forreal.models.bkt.spec import FEATURE_NAMES

FEATURES = list(FEATURE_NAMES)
MODELS = ["standard", *FEATURES, "ability+item-difficulty+forget", "+".join(FEATURES)]
ITEMS = ["a", "b", "c"]
DEFAULT_VALUES = {"prior": 0.35, "learn": 0.12, "guess": 0.22, "slip": 0.12}

# The quadrature nodes and weights for ability.
ABILITIES = np.linspace(-3.5, 3.5, 16)
WEIGHTS = np.exp(-(ABILITIES**2) / 2) / np.exp(-(ABILITIES**2) / 2).sum()


def draw_values(model, rng):
    """Return random values for the features in `model`, such as `ability+forget`."""

    def draw_uniform(high=0.45):
        return float(rng.uniform(0.03, high))

    def draw_item_values(items=ITEMS):
        return {item: draw_uniform() for item in items}

    feature_values = {
        "standard": {},
        "forget": {"forget": draw_uniform(0.2)},
        "ability": {"ability_sd": draw_uniform(2)},
        "position": {"position": rng.normal(0, 0.7, 4).tolist()},
        "first-answer-prior": {
            "prior_if_wrong": draw_uniform(0.9),
            "prior_if_right": draw_uniform(0.9),
        },
        "item-guess-slip": {"item_guess": draw_item_values(), "item_slip": draw_item_values()},
        "item-learn": {"item_learn": draw_item_values()},
        "pair-learn": {"pair_learn": {previous: draw_item_values(ITEMS[:2]) for previous in ITEMS}},
        "item-difficulty": {"item_difficulty": {item: float(rng.normal()) for item in ITEMS}},
    }
    values = {"prior": draw_uniform(0.9)} | draw_item_values(["learn", "guess", "slip"])
    for feature in model.split("+"):
        values |= feature_values[feature]
    return values


def build_model(skills, **settings):
    """Return a model with the values in `skills`, a dict by skill name."""
    entries = [{"skill": name, **values} for name, values in skills.items()]
    document = {"format": "forreal-model", "format_version": 1, **settings, "skills": entries}
    return parse_model(document, "test")


def build_frame(sequences, items=None, skill="s"):
    """Return a log with one student per sequence such as `011`, and items such as `aba`."""
    rows = [
        {"student": f"{student:05}", "skill": skill, "correct": int(answer)}
        | ({"item": items[student][position]} if items else {})
        for student, answers in enumerate(sequences)
        for position, answer in enumerate(answers)
    ]
    return pl.DataFrame(rows)


def compute_p_correct(values, position, item, ability):
    """Return the probability of a correct answer in the unknown and in the known state."""
    guess = values.get("item_guess", {}).get(item, values["guess"])
    slip = values.get("item_slip", {}).get(item, values["slip"])
    position_effects = values.get("position", [0])
    shift = (
        position_effects[min(position, len(position_effects) - 1)]
        - values.get("item_difficulty", {}).get(item, 0)
        + values.get("ability_sd", 0) * ability
    )
    return expit(logit(guess) + shift), expit(logit(1 - slip) + shift)


def compute_p_known_next(values, position, items, answer):
    """Return the transition probability to the known state, from the unknown and the known."""
    if position == 0 and "prior_if_right" in values:
        return (values["prior_if_right" if answer else "prior_if_wrong"],) * 2
    item = items[position]
    learn = values.get("item_learn", {}).get(item, values["learn"])
    if position:
        learn = values.get("pair_learn", {}).get(items[position - 1], {}).get(item, learn)
    return learn, 1 - values.get("forget", 0)


def enumerate_hidden_paths(values, answers, items, known_position=None):
    """Return the likelihood of `answers` at each ability node, as a sum over all hidden paths.

    With `known_position`, only the paths in the known state at that position count.
    """
    total = np.zeros(len(ABILITIES))
    for states in itertools.product((0, 1), repeat=len(answers) + 1):
        if known_position is not None and not states[known_position]:
            continue
        probability = values["prior"] if states[0] else 1 - values["prior"]
        for position, answer in enumerate(answers):
            state = states[position]
            p_correct = compute_p_correct(values, position, items[position], ABILITIES)[state]
            p_known = compute_p_known_next(values, position, items, answer)[state]
            probability = probability * (p_correct if answer else 1 - p_correct)
            probability = probability * (p_known if states[position + 1] else 1 - p_known)
        total += probability
    return total


def run_log_space_forward(values, answers):
    """Return the log-likelihood of one sequence of any length, without items."""
    p_correct = np.array(compute_p_correct(values, 0, None, ABILITIES))
    learn, forget = values["learn"], values.get("forget", 0)
    with np.errstate(divide="ignore"):
        log_emissions = np.log([1 - p_correct, p_correct])
        log_transitions = np.log([1 - learn, learn, forget, 1 - forget])
    stay_unknown, to_known, to_unknown, stay_known = log_transitions
    unknown, known = np.log([1 - values["prior"], values["prior"]])
    for answer in answers:
        unknown, known = unknown + log_emissions[answer, 0], known + log_emissions[answer, 1]
        unknown, known = (
            np.logaddexp(unknown + stay_unknown, known + to_unknown),
            np.logaddexp(unknown + to_known, known + stay_known),
        )
    return logsumexp(np.logaddexp(unknown, known), b=WEIGHTS)


def sum_over_learning_times(answers, prior, learn, guess, slip):
    """Return standard BKT's log-likelihood of one sequence of any length, in closed form.

    Without forgetting, a hidden path is determined by its number of answers in the unknown state.
    """
    unknown_terms = np.cumsum(np.append(0, np.log(np.where(answers, guess, 1 - guess))))
    known_terms = np.cumsum(np.append(0, np.log(np.where(answers, 1 - slip, slip))[::-1]))[::-1]
    log_survival = np.arange(len(answers)) * np.log1p(-learn) + np.log1p(-prior)
    with np.errstate(divide="ignore"):
        log_path_probabilities = np.concatenate(
            [[np.log(prior)], log_survival[:-1] + np.log(learn), log_survival[-1:]]
        )
    return logsumexp(log_path_probabilities + unknown_terms + known_terms)


def compute_kernel_log_likelihood(responses, parameters):
    """Return one skill's log-likelihood, as the general optimizer's kernel computes it."""
    answers, offsets, _ = responses.sequences.get_arrays()
    items, features = responses.get_item_array(), parameters.features.value
    unique = find_unique_sequences(answers, offsets, items)
    sequences = encode_sequences(answers, items, unique, features, parameters.keys, ABILITY_PRIOR)
    workspace = allocate_workspace(sequences, features, len(parameters.keys))
    workspace.values[:] = parameters.values[:, None]
    log_likelihoods = np.empty((1, LANE_COUNT))
    evaluate_likelihood(sequences, workspace, log_likelihoods)
    return float(log_likelihoods[0, 0])


def simulate_skill(values, student_count, length, rng, items=ITEMS, skill="s", abilities=None):
    """Return a log in which each of `students` students answers `length` random `items`."""
    rows = []
    abilities = rng.normal(size=student_count) if abilities is None else abilities
    for student, ability in enumerate(abilities):
        item_order, is_known = rng.choice(items, length).tolist(), rng.random() < values["prior"]
        for position, item in enumerate(item_order):
            state = int(is_known)
            answer = int(rng.random() < compute_p_correct(values, position, item, ability)[state])
            p_known = compute_p_known_next(values, position, item_order, answer)[state]
            is_known = rng.random() < p_known
            rows.append((f"{student:05}", skill, item, answer))
    return pl.DataFrame(rows, ["student", "skill", "item", "correct"], orient="row")


def build_mixed_responses(rng, student_count=4, attempt_count=7, skills=("s", "t")):
    """Return a log of random answers with interleaved skills; some attempts have two skills."""
    rows = []
    for student, attempt in itertools.product(range(student_count), range(attempt_count)):
        item, answer = str(rng.choice([*ITEMS, "new"])), int(rng.random() < 0.6)
        for skill in rng.choice(skills, 1 + (rng.random() < 0.3), replace=False):
            rows.append((f"u{student}", str(skill), item, answer, f"{student}-{attempt}", attempt))
    columns = ["student", "skill", "item", "correct", "attempt", "order"]
    return pl.DataFrame(rows, columns, orient="row")
