"""`forreal simulate`, `forreal race` and `forreal scenario`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import forreal
from forreal.cli.common import DEFAULT_OUTPUT, DEFAULT_WORKERS, Output, Seed, Workers, run_and_print
from forreal.cli.terminal import print_to_stderr
from forreal.errors import InputError, format_option

SCENARIO_HELP = (
    "A TOML file, or incremental, incremental-small, step, steep, diverse, diverse-attrition or "
    "constant-attrition."
)
POLICY_HELP = (
    "ordered, random, random-share:0.05, window:10, levels:27, first-k:20, epsilon-greedy:0.05, "
    "periodic:20 or model."
)

ScenarioName = Annotated[str, Parameter(help=SCENARIO_HELP)]
PolicyName = Annotated[str, Parameter(help=POLICY_HELP)]
StudentCount = Annotated[
    int | None, Parameter(help="Number of students. By default, the scenario's.")
]


def simulate(
    scenario: ScenarioName,
    /,
    *,
    policy: PolicyName = "ordered",
    students: StudentCount = None,
    truth: Path | None = None,
    seed: Seed = 0,
    output: Output = DEFAULT_OUTPUT,
    workers: Workers = DEFAULT_WORKERS,
) -> None:
    """Simulate a log whose ground truth is known.

    Parameters
    ----------
    truth
        File for the items' true difficulties.
    """
    from forreal.api.simulate import SimulationResult

    if truth is not None:
        SimulationResult.check_output(truth, (Path(scenario),))
        if output.path is not None and truth.resolve() == output.path.resolve():
            raise InputError(
                f"{format_option('truth')} and {format_option('output')} both name {truth}. "
                "Use two different files."
            )

    def compute_result() -> SimulationResult:
        simulation = forreal.simulate(scenario, policy, students=students, seed=seed)
        if truth is not None:
            print_to_stderr(f"Wrote {simulation.save_truth(truth).resolve()}")
        return simulation

    run_and_print(SimulationResult, compute_result, output, workers, [scenario])


def race(
    *scenario: ScenarioName,
    policy: Annotated[
        tuple[str, ...], Parameter(help=f"Repeat for each policy to compare: {POLICY_HELP}")
    ] = (),
    runs: int = 30,
    students: StudentCount = None,
    seed: Seed = 0,
    output: Output = DEFAULT_OUTPUT,
    workers: Workers = DEFAULT_WORKERS,
) -> None:
    """Compare ordering policies on the same simulated students.

    Without --policy, it compares first-k:20, epsilon-greedy:0.05 and periodic:20.

    Parameters
    ----------
    runs
        Number of independent draws of the items and students.
    """
    from forreal.api.simulate import RaceResult
    from forreal.ordering.policies import PAPER_POLICIES

    def compute_result() -> RaceResult:
        policies = policy or PAPER_POLICIES
        return forreal.race(scenario, policies, runs=runs, students=students, seed=seed)

    run_and_print(RaceResult, compute_result, output, workers, scenario)


def scenario(
    scenario: ScenarioName,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
) -> None:
    """Validate a scenario and write it out in full, as a template for your own.

    Parameters
    ----------
    output
        TOML file to write.
    """
    loaded_scenario = forreal.scenario(scenario)
    if output is None:
        print(loaded_scenario.to_toml(), end="")
    else:
        print_to_stderr(f"Wrote {loaded_scenario.save(output, (Path(scenario),)).resolve()}")
