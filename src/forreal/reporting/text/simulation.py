"""The sentences that describe a simulated log and a race of policies."""

from forreal._utils.formatting import format_count
from forreal.simulation.race import Race
from forreal.simulation.simulator import Simulation


def summarize_simulation(simulation: Simulation) -> list[str]:
    return [
        f"Simulated {simulation.scenario.name} under {simulation.policy} with seed "
        f"{simulation.seed}: {format_count(len(simulation.log), 'attempt')} by "
        f"{format_count(simulation.log.student.count, 'student')} on "
        f"{format_count(len(simulation.course), 'item')}. The log begins:"
    ]


def summarize_race(race: Race) -> list[str]:
    return [
        f"Means of {format_count(race.run_count, 'run')}, with the same students for every policy.",
        "Regret sums, over the students, 1 minus the Spearman correlation of their order with "
        "the true difficulty. Lower is better.",
    ]
