"""The sentences on likelihood landscapes, and the captions of their figures."""

from typing import NamedTuple

from forreal._utils.formatting import format_count
from forreal.errors import format_option
from forreal.model_checking.landscapes.landscapes import Landscapes


class LandscapeCaption(NamedTuple):
    """The phrases for how a panel reduces the other two parameters, and for each triangle."""

    reduction: str
    upper: str
    lower: str

    def format_title(self, skill_label: str) -> str:
        return (
            f"{skill_label}: pairs of parameters, {self.reduction}\n"
            f"Above the diagonal: {self.upper}. Below: {self.lower}."
        )

    def format_description(self, skill_label: str) -> str:
        return (
            f"The log-likelihood of {skill_label} for each pair of parameters, {self.reduction}. "
            f"Above the diagonal: {self.upper}. Below it: {self.lower}."
        )


def build_landscape_caption(
    averaged: bool, shows_differences: bool, replicate_count: int
) -> LandscapeCaption:
    reduction = "averaged over the other two" if averaged else "with the other two at the best fit"
    if shows_differences:
        lower = f"real minus the mean of {replicate_count} twins, scaled"
        return LandscapeCaption(reduction, "real minus a twin", lower)
    return LandscapeCaption(reduction, "real data", "a twin")


def describe_landscapes(landscapes: Landscapes, max_plotted_skills: int) -> list[str]:
    points = format_count(landscapes.skills[0].point_count, "point")
    skills = format_count(len(landscapes.skills), "skill")
    sentences = [
        f"The log-likelihood of standard BKT at {points} (step {landscapes.step:g}), for "
        f"{skills}. The table gives the highest point of each."
    ]
    if omitted_count := landscapes.omitted_skill_count:
        sentences.append(f"Left out: {format_count(omitted_count, 'smaller skill')}.")
    if len(landscapes.skills) > max_plotted_skills:
        option = format_option("skill_name")
        sentences.append(f"Figures show the largest skills only. Pick another with {option}.")
    return sentences
