"""The sentences of the ordering paper's reproduction."""

from collections.abc import Mapping, Sequence
from string import Formatter
from typing import Any, NamedTuple

from forreal._utils.formatting import format_count, format_list
from forreal.reporting.text.papers_claims import ClaimReport


class ClaimTemplate(NamedTuple):
    """Format strings over a claim's values. A format spec applies to each element of a list."""

    claim: str
    paper: str
    measured: str
    rule: str


class _ListFormatter(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, list):
            return format_list(format(element, format_spec) for element in value)
        return format(value, format_spec)


NAIVE_BIAS_DESCRIPTION = (
    "Each item's mean log time against its true rank, in one simulated run, with 95% bootstrap "
    "bands where enough students reached it. Only a random order gives estimates that rise with "
    "the truth."
)

_TAIL_BIASES = (
    "Bias {first_bias:+z.2f} on the first five items, and {last_bias:+z.2f} on the last five."
)

CLAIM_TEMPLATES = {
    "fast-learning-reverses-ranking": ClaimTemplate(
        claim="Fast learning in a fixed order nearly reverses the estimates.",
        paper="Figure 1a: the estimates fall as true difficulty rises.",
        measured="Spearman {spearman:.3f} with the truth.",
        rule="Spearman below {threshold}.",
    ),
    "slow-learning-preserves-ranking": ClaimTemplate(
        claim="Slow learning keeps the order of the estimates.",
        paper="Figure 1a: the estimates rise with true difficulty.",
        measured="Spearman {spearman:.3f} with the truth.",
        rule="Spearman above {threshold}.",
    ),
    "slow-learning-flattens-estimates": ClaimTemplate(
        claim="Slow learning overrates easy items and underrates hard ones.",
        paper="Figure 1a: the estimates are flatter than the truth.",
        measured=_TAIL_BIASES,
        rule="The first above {threshold}, and the last below -{threshold}.",
    ),
    "attrition-biases-late-items": ClaimTemplate(
        claim="Attrition alone biases the late items.",
        paper="Figure 1b: late items look too easy, although nobody learns.",
        measured=_TAIL_BIASES,
        rule="The first within {threshold} of 0, and the last below -{threshold}.",
    ),
    "learning-adds-to-attrition-bias": ClaimTemplate(
        claim="Learning adds to the bias of attrition.",
        paper="Figure 1b: the estimates fall most steeply with both.",
        measured="Bias of the last five items {last_bias:+.2f} with learning, and "
        "{baseline:+.2f} without.",
        rule="Lower by more than {threshold}.",
    ),
    "learning-biases-first-items": ClaimTemplate(
        claim="Incremental, step and steep learning all overrate the first items.",
        paper="Figure 1c: each curve starts above the truth.",
        measured="Bias of the first five items {first_biases:+.2f}.",
        rule="Each above {threshold}.",
    ),
    "random-order-restores-ranking": ClaimTemplate(
        claim="A random order restores the ranking, with an offset.",
        paper="Figure 1d: each curve runs parallel to the truth.",
        measured="Spearman {spearman:.3f}; offsets {offsets:+.2f}, beyond which the RMSE is at "
        "most {max_rmse:.2f}.",
        rule="Each Spearman above {spearman_threshold}, each RMSE below {bias_threshold}, and an "
        "offset above it.",
    ),
    "slope-increases-with-fixed-order": ClaimTemplate(
        claim="Random, levelled and fixed orders have rising slopes.",
        paper="Figure 4: the line is steeper where the order is more fixed.",
        measured="Slopes {slopes:.3f}, on simulated logs.",
        rule="Each above the one before.",
    ),
    "all-converge-with-slow-learning": ClaimTemplate(
        claim="With slow learning, all three policies do well.",
        paper="Figure 5a: every curve ends near 1.",
        measured="Final Spearman {spearman:.2f}, for {policies}.",
        rule="Each above {threshold}.",
    ),
    "periodic-oscillates": ClaimTemplate(
        claim="With fast learning, {policy} oscillates around a wrong order.",
        paper="Figure 5b: its curve swings, well below 1.",
        measured="Final Spearman {spearman:.2f}, with an sd of {sd:.3f} over the second half of "
        "a run.",
        rule="Spearman below {spearman_threshold}, and an sd above {sd_threshold}.",
    ),
    "first-k-suffices": ClaimTemplate(
        claim="With fast learning, 20 students in random order suffice.",
        paper="Figure 5b: {policy} is high from then on.",
        measured="Final Spearman {spearman:.2f}.",
        rule="Above {threshold}.",
    ),
    "none-converges-with-both-biases": ClaimTemplate(
        claim="With learning and attrition together, all three policies suffer.",
        paper="Figure 5c: no curve ends near 1.",
        measured="Final Spearman {spearman:.2f}.",
        rule="Each below {threshold}.",
    ),
    "epsilon-greedy-improves-slowly": ClaimTemplate(
        claim="With learning and attrition together, {policy} climbs slowly.",
        paper="Figure 5c: its curve is still rising at the end.",
        measured="Spearman {spearman:.2f} over the first, middle and last fifth of the students.",
        rule="Rising, and by more than {threshold} from the middle fifth to the last.",
    ),
    "all-improve-without-learning": ClaimTemplate(
        claim="Under attrition, all three do better without learning than with it.",
        paper="Figure 5d against 5c: every curve ends higher.",
        measured="Final Spearman {spearman:.2f}, against {baseline:.2f}.",
        rule="Each higher.",
    ),
    "periodic-tolerates-attrition": ClaimTemplate(
        claim="{policy} does better under attrition alone than under fast learning alone.",
        paper="Figure 5d against 5b: its curve ends higher.",
        measured="Final Spearman {spearman:.2f}, against {baseline:.2f}.",
        rule="Higher.",
    ),
}


def describe_ordering_claim(code: str, holds: bool, values: Mapping[str, Any]) -> ClaimReport:
    formatter = _ListFormatter()
    claim, paper, measured, rule = (
        formatter.format(template, **values) for template in CLAIM_TEMPLATES[code]
    )
    return ClaimReport(code, claim, paper, measured, holds, rule)


def summarize_ordering_reproduction(
    claims: Sequence[ClaimReport], run_count: int, seed: int, has_simulated_logs: bool
) -> list[str]:
    holding_count = sum(claim.holds for claim in claims)
    logs = "simulated logs, as none was given" if has_simulated_logs else "the logs given"
    return [
        f"{holding_count} of the paper's {len(claims)} claims hold, on means of "
        f"{format_count(run_count, 'run')} with seed {seed}.",
        f"Table 1 and Figures 2 to 4 show {logs}.",
    ]
