"""The experiments of Čechák and Pelánek, "Item Ordering Biases in Educational Data"."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from forreal.data.log import Log
from forreal.ordering.policies import PAPER_POLICIES
from forreal.ordering.profile import OrderProfiles, compute_order_profiles
from forreal.papers.claims import Claim
from forreal.papers.ordering.claims import (
    LEARNING_SCENARIOS,
    evaluate_bias_claims,
    evaluate_convergence_claims,
    evaluate_slope_claim,
)
from forreal.papers.ordering.naive_bias import BiasPanel, compute_bias_panel, compute_bias_table
from forreal.simulation.race import Race, run_race
from forreal.simulation.scenario import Scenario
from forreal.simulation.scenario_files import PAPER_SCENARIOS, resolve_scenario
from forreal.simulation.simulator import simulate_log

# The title, policy and scenarios of each panel.
FIGURE_1_PANELS: tuple[tuple[str, str, tuple[str, ...]], ...] = (
    ("Fast and slow learning", "ordered", ("incremental", "incremental-small")),
    ("Attrition", "ordered", ("diverse", "diverse-attrition", "constant-attrition")),
    ("Kinds of learning", "ordered", LEARNING_SCENARIOS),
    ("Kinds of learning", "random", LEARNING_SCENARIOS),
)
FIGURE_5_SCENARIOS = ("incremental-small", "incremental", "diverse-attrition", "constant-attrition")
# The paper's logs are not public, so one is simulated with each of these policies.
# Figures 2 and 3 show the first two.
LEVELED_POLICY = "levels:5"
SIMULATED_LOG_POLICIES = (LEVELED_POLICY, "window:20", "random", "ordered")


@dataclass(frozen=True, repr=False, eq=False)
class OrderingReproduction:
    claims: tuple[Claim, ...]
    scenarios: tuple[Scenario, ...]  # Table 2
    bias_panels: tuple[BiasPanel, ...]  # Figure 1, from the first run
    bias_table: pl.DataFrame  # the errors that Figure 1 shows, over all runs
    order_profiles: OrderProfiles  # Table 1 and Figures 2 to 4
    has_simulated_logs: bool
    convergence: Race  # Figure 5

    def build_scenario_table(self) -> pl.DataFrame:
        """Return the paper's Table 2."""
        rows = [
            {
                "scenario": scenario.name,
                "skill_mean": scenario.skill.mean,
                "skill_sd": scenario.skill.sd,
                "learning": scenario.learning.shape,
                "gain": scenario.learning.gain,
                "attrition": scenario.stopping.budget is not None,
            }
            for scenario in self.scenarios
        ]
        return pl.DataFrame(rows)


def reproduce_ordering_paper(
    logs: Mapping[str, Log], run_count: int, seed: int
) -> OrderingReproduction:
    """Run every experiment. If `logs` is empty, Table 1 and Figures 2 to 4 use simulated logs."""
    input_profiles = compute_order_profiles(logs)  # first, so that an invalid log fails early
    convergence = run_race(FIGURE_5_SCENARIOS, PAPER_POLICIES, run_count, seed)
    bias_table = compute_bias_table(PAPER_SCENARIOS, run_count, seed)
    simulated_profiles = compute_order_profiles(
        {
            f"simulated, {policy}": simulate_log("incremental", policy, seed).log
            for policy in SIMULATED_LOG_POLICIES
        }
    )
    slopes = {
        policy: profile.slope
        for policy, profile in zip(SIMULATED_LOG_POLICIES, simulated_profiles.profiles, strict=True)
    }
    claims = (
        *evaluate_bias_claims(bias_table),
        evaluate_slope_claim(slopes["random"], slopes[LEVELED_POLICY], slopes["ordered"]),
        *evaluate_convergence_claims(convergence),
    )
    return OrderingReproduction(
        claims=claims,
        scenarios=tuple(map(resolve_scenario, PAPER_SCENARIOS)),
        bias_panels=tuple(compute_bias_panel(*panel, seed) for panel in FIGURE_1_PANELS),
        bias_table=bias_table,
        order_profiles=input_profiles if logs else simulated_profiles,
        has_simulated_logs=not logs,
        convergence=convergence,
    )
