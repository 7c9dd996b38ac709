"""The sentences that describe a plan."""

from forreal._utils.formatting import format_list
from forreal.planning.plan import Plan
from forreal.reporting.text.difficulty import get_unit_name

_POLICY_DESCRIPTIONS = {
    "ordered": "give every student the usual order",
    "random": "give every student a shuffled order",
    "model": "serve the items easiest first, by corrected difficulty as the log grows",
}


def summarize_plan(plan: Plan) -> list[str]:
    return describe_recommendation(plan) + describe_assumptions(plan)


def format_students_needed(count: int | None) -> str:
    return "an unknown number of students" if count is None else f"about {count:,} students"


def describe_policy(policy: str) -> str:
    """Describe one of a plan's candidate policies, as an imperative clause."""
    kind, _, argument = policy.partition(":")
    if kind == "random-share":
        return f"give {float(argument):.0%} of the students a shuffled order"
    if kind == "window":
        return f"draw each item at random from the next {argument} of the usual order"
    if kind == "levels":
        return f"cut the usual order into {argument} levels, and shuffle within each"
    return _POLICY_DESCRIPTIONS[kind]


def describe_recommendation(plan: Plan) -> list[str]:
    """Describe the recommended design, its precision and its order quality."""
    best, ordered = plan.get_design(plan.recommended), plan.get_design("ordered")
    sentences = [
        *_describe_current_precision(plan),
        f"Recommended: {best.policy}, that is, {describe_policy(best.policy)}. It needs "
        f"{format_students_needed(best.students_needed)} to measure difficulty with a typical "
        f"error of {plan.precision:g} (RMSE, in {get_unit_name(plan.measure)}).",
        f"With {plan.scenario.students:,} students its error is {best.rmse:.2f}, against "
        f"{ordered.rmse:.2f} for naive difficulty under a fixed order. The order that students "
        f"meet agrees with true difficulty at {best.spearman_served:z.2f}, against "
        f"{ordered.spearman_served:z.2f} (Spearman).",
    ]
    if plan.current is not None and plan.is_current_order_better:
        sentences.append(
            f"The real students' orders agree better ({plan.current.spearman_served:z.2f}) "
            "than the usual order, which goes by median position and can put a rare item early. "
            "So give the order that you intend: `forreal next LOG --items FILE`."
        )
    elif plan.is_full_shuffle_better:
        sentences.append(
            "A full shuffle scores better only because the usual order does not follow "
            "difficulty. Use it if nothing else, such as prerequisites, calls for that order."
        )
    if plan.recommended_without_model != plan.recommended:
        alternative = plan.get_design(plan.recommended_without_model)
        sentences.append(
            f"If the course's own order must stay, use {alternative.policy} "
            f"({describe_policy(alternative.policy)}), with "
            f"{format_students_needed(alternative.students_needed)}."
        )
    return sentences


def _describe_current_precision(plan: Plan) -> list[str]:
    if plan.current is None:
        return []
    prefix = (
        f"The log as it stands measures difficulty with a typical error of {plan.current.rmse:.2f}"
    )
    if plan.is_precision_reached:
        return [f"{prefix}, which meets the aim. What follows is for new items, or a new course."]
    return [f"{prefix}, short of the aim of {plan.precision:g}."]


def describe_assumptions(plan: Plan) -> list[str]:
    """Describe the scenarios and the simulations that the plan rests on."""
    sentences, item_option = [], ""
    if plan.is_by_problem:
        item_option = ' --item "Problem Name"'
        sentences.append(
            "Steps cannot leave their problem, so the plan orders and measures whole problems. A "
            "problem's time is the sum over its steps, and it is right if every step is."
        )
    if len(plan.scenarios) > 1:
        sentences.append(
            "The log cannot show how much students learn, so gains of "
            f"{format_list(f'{gain:.2g}' for gain in plan.total_gains)} were tried. Each "
            "error is the largest of them, and order quality is for the gain under which shuffling "
            "costs most. The saved scenario has the middle gain."
        )
    if (item_count := plan.scenario.items.size) < plan.log_item_count:
        sentences.append(
            f"The plan is for a course of the {item_count} most attempted of the "
            f"{plan.log_item_count:,} items."
        )
    sentences.append(
        f"Figures are from {plan.run_count} simulated runs a scenario, with the log's own "
        f"drop-out. Serve the design with "
        f"`forreal next LOG{item_option} --policy {plan.recommended}`."
    )
    return sentences
