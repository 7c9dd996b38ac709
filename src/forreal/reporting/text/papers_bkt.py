"""The sentences of the BKT paper's reproduction."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from forreal._utils.formatting import format_count, format_list
from forreal.errors import format_option
from forreal.reporting.text.check import format_p_value
from forreal.reporting.text.papers_claims import ClaimReport

Values = Mapping[str, Any]


class ClaimTemplate(NamedTuple):
    """Each field is a format string over a claim's values, or a function of them."""

    claim: str
    paper: str | Callable[[Values], str]
    measured: str | Callable[[Values], str]
    rule: str


def _format_numbers(numbers: Sequence[float], digits: int) -> str:
    return ", ".join(f"{number:.{digits}f}" for number in numbers)


def _describe_datasets(describe_dataset: Callable[[Values], str], values: Values) -> str:
    clauses = []
    for dataset in values["datasets"]:
        suffix = " (simulated)" if dataset["is_simulated"] else ""
        clauses.append(f"{dataset['name']}{suffix}: {describe_dataset(dataset)}")
    return "; ".join(clauses) + "."


def _describe_published_fits(values: Values) -> str:
    fits = (f"{name}: {_format_numbers(fit, 3)}" for name, fit in values["published"].items())
    return f"Prior, learn, guess and slip. {'; '.join(fits)}"


def _describe_fit(dataset: Values) -> str:
    return f"{_format_numbers(dataset['fit'], 3)} at {dataset['log_likelihood']:.3f}"


def _describe_replicate_fraction(dataset: Values) -> str:
    return f"{dataset['fraction']:.0%} of {dataset['replicate_count']} twins"


def _describe_peaks(dataset: Values) -> str:
    peaks = " and ".join(f"({_format_numbers(peak, 2)})" for peak in dataset["peaks"])
    return f"guess and slip peak at {peaks}"


def _describe_peak_and_fit(dataset: Values) -> str:
    peak, fit = _format_numbers(dataset["peak"], 2), _format_numbers(dataset["fit"], 2)
    return f"({peak}) against ({fit})"


def _describe_likelihood_rank(dataset: Values) -> str:
    fraction, replicate_count = dataset["fraction"], dataset["replicate_count"]
    return f"{fraction:.0%} of {replicate_count:,} refitted twins score higher"


def _describe_test_result(dataset: Values) -> str:
    result = dataset["test_result"]
    outcome = "told apart" if result.distinguishable else "not told apart"
    return f"{outcome}, {format_p_value(result)}"


def _describe_rejection_rates(values: Values) -> str:
    rates = (f"{model} {rate:.0%}" for model, rate in values["rejection_rates"].items())
    return f"Sets told from standard twins: {'; '.join(rates)}."


_MAJORITY_RULE = "for at least half of the twins"

CLAIM_TEMPLATES = {
    "table-1-parameters": ClaimTemplate(
        claim="Standard BKT fits the two sets with the parameters of Table 1.",
        paper=_describe_published_fits,
        measured=partial(_describe_datasets, _describe_fit),
        rule="Each within {tolerance}; of a simulated set, within its 99% confidence region",
    ),
    "similar-landscapes": ClaimTemplate(
        claim="The heat maps of the real data and of its twin look alike.",
        paper="Read from the maps of one twin",
        measured=partial(_describe_datasets, _describe_replicate_fraction),
        rule="All twelve panels correlate above {min_correlation}, " + _MAJORITY_RULE,
    ),
    "small-difference-at-fit": ClaimTemplate(
        claim="Real minus twin is small at the best fit.",
        paper="Read from the maps of one twin",
        measured=partial(_describe_datasets, _describe_replicate_fraction),
        rule="Smaller there than at half of the slices' points, " + _MAJORITY_RULE,
    ),
    "min-difference-away-from-fit": ClaimTemplate(
        claim="The difference is seldom smallest at the best fit.",
        paper="Circles and triangles mostly lie apart, for one twin",
        measured=partial(_describe_datasets, _describe_replicate_fraction),
        rule="Within {radius} of it in fewer than half of the twelve panels, " + _MAJORITY_RULE,
    ),
    "bimodal-slice": ClaimTemplate(
        claim="The guess-slip slice has two peaks, the higher in the plausible region.",
        paper="Read from the maps",
        measured=partial(_describe_datasets, _describe_peaks),
        rule="Two peaks, and guess + slip < 1 at the higher",
    ),
    "unimodal-average": ClaimTemplate(
        claim="Averaging merges the two peaks.",
        paper="Read from the maps",
        measured=partial(_describe_datasets, _describe_peaks),
        rule="One peak",
    ),
    "separated-peaks": ClaimTemplate(
        claim="On the averaged guess-slip map of G6.259, real and twin peak in different regions.",
        paper="For one twin",
        measured=partial(_describe_datasets, _describe_replicate_fraction),
        rule="More than {min_distance} apart in guess or slip, " + _MAJORITY_RULE,
    ),
    "learn-prior-peak-near-fit": ClaimTemplate(
        claim="The averaged learn-prior map of G6.207 peaks near the best fit.",
        paper="Read from the maps",
        measured=partial(_describe_datasets, _describe_peak_and_fit),
        rule="Within {radius} in both",
    ),
    "prior-guess-peak-away-from-fit": ClaimTemplate(
        claim="The averaged prior-guess map does not peak near the best fit.",
        paper="Read from the maps",
        measured=partial(_describe_datasets, _describe_peak_and_fit),
        rule="More than {radius} away in one",
    ),
    "systematic-likelihood-gap": ClaimTemplate(
        claim="The real data scores above its twin in one set and below in the other, "
        "for a reason.",
        paper="For one twin of each; the reason is left open",
        measured=partial(_describe_datasets, _describe_likelihood_rank),
        rule="One set is in the top {tail_fraction:.0%} of its refitted twins, and the other in "
        "the bottom {tail_fraction:.0%}",
    ),
    "fits-both-datasets": ClaimTemplate(
        claim="Standard BKT describes these two sets well.",
        paper="Concluded from the likeness of the maps",
        measured=partial(_describe_datasets, _describe_test_result),
        rule="Neither is told from its refitted twins at 0.05",
    ),
    "fits-all-datasets": ClaimTemplate(
        claim="Standard BKT describes reality well.",
        paper="Concluded from two sets",
        measured="{rejected_count} of {tested_count} sets are told from their twins.",
        rule="No set is told apart at q ≤ 0.05",
    ),
    "dataset-classifier": ClaimTemplate(
        claim="A learner trained on real and simulated data sets can classify a new one.",
        paper="Proposed",
        measured="AUC {auc:.2f}, leaving one set out; {top_ranked_count} of {dataset_count} real "
        "sets score above all {replicate_count} of their twins.",
        rule="An AUC above {min_auc}",
    ),
    "richer-model-detected": ClaimTemplate(
        claim="Data from a richer model, with learn rates by question type, can be told from "
        "twins.",
        paper="Proposed",
        measured=_describe_rejection_rates,
        rule="At least half of the sets, where the types are logged",
    ),
}


def describe_bkt_claim(code: str, holds: bool, values: Values) -> ClaimReport:
    claim, paper, measured, rule = (
        template.format_map(values) if isinstance(template, str) else template(values)
        for template in CLAIM_TEMPLATES[code]
    )
    return ClaimReport(code, claim, paper, measured, holds, rule)


def describe_classifier_figure(auc: float) -> str:
    return (
        "Each real data set's score beside its twins', from a learner that was trained without it. "
        f"The AUC is {auc:.2f}."
    )


def format_classifier_title(auc: float) -> str:
    return f"A learner of whole data sets, leaving one out: AUC {auc:.2f}"


def summarize_bkt_reproduction(
    claims: Sequence[ClaimReport],
    file_count: int,
    simulated_names: Sequence[str],
    has_classifier: bool,
    min_dataset_count: int,
) -> list[str]:
    holding_count = sum(claim.holds for claim in claims)
    sentences = [f"{holding_count} of {len(claims)} claims and proposals hold."]
    if file_count:
        sentences.append(f"Read {format_count(file_count, 'GLOPs set')}.")
    if simulated_names:
        reason = "Not found" if file_count else f"No {format_option('data')} was given"
        sentences.append(
            f"{reason}, so simulated from Table 1: {format_list(simulated_names)}. "
            "What holds of a simulated set says nothing of real students."
        )
    if not has_classifier:
        sentences.append(
            f"The learner of whole data sets needs {min_dataset_count} or more real sets."
        )
    return sentences
