"""A simulated course with a known bias, and its audit compared with the ground truth."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from forreal.auditing.audit import Audit, audit_log
from forreal.auditing.page import build_audit_page
from forreal.auditing.sections import difficulty
from forreal.reporting.html.blocks import FigureBlock, Page, Section
from forreal.reporting.text import guides
from forreal.reporting.text.audit import demo as text
from forreal.simulation.mechanisms import Stopping
from forreal.simulation.scenario import Bkt, Items, Learning, Normal, Scenario, Times
from forreal.simulation.simulator import simulate_log

POLICY = "random-share:0.1"
SKILLS = ("Adding fractions", "Decimals", "Percentages", "Ratios")
ITEMS_PER_SKILL = 12
COURSE = Scenario(
    name="demo",
    students=1200,
    items=Items(
        names=[f"{skill} {number}" for skill in SKILLS for number in range(1, ITEMS_PER_SKILL + 1)],
        skills=[skill for skill in SKILLS for _ in range(ITEMS_PER_SKILL)],
        difficulty=Normal(mean=4, sd=0.4),
        base_noise=0.4,
    ),
    skill=Normal(mean=0, sd=0.4),
    learning=Learning(shape="steep", gain=1.2),
    times=Times(noise=0.5),
    answers=Bkt(prior=[0.2, 0.45, 0.5, 0.3], learn=[0.2, 0.1, 0, 0.25], forget=[0, 0, 0, 0.12]),
    stopping=Stopping(mean_items=60),
)


@dataclass(frozen=True, eq=False, repr=False)
class DemoAudit(Audit):
    truth: pl.DataFrame  # columns: item, true, naive and corrected, each centered on 0

    def compute_rmse(self, column: Literal["naive", "corrected"]) -> float:
        """Return the RMSE of the estimates in `column` against the true difficulties."""
        return float(np.std((self.truth[column] - self.truth["true"]).to_numpy()))


def run_demo(seed: int = 0) -> DemoAudit:
    simulation = simulate_log(COURSE, POLICY, seed)
    context = audit_log(simulation.log, seed=seed).context
    result = context.get_result(difficulty.SECTION)
    assert result is not None
    centered = pl.col("difficulty") - pl.col("difficulty").mean()
    truth = simulation.truth().select("item", centered.alias("true"))
    estimates = result.items.select("item", "naive", "corrected")
    return DemoAudit(context, truth.join(estimates, "item", maintain_order="left"))


def build_demo_page(demo: DemoAudit, command: str) -> Page:
    """Build the audit's page, with an extra section on the error of the estimates."""
    from forreal.reporting.plots.truth import plot_truth

    answer = text.describe_errors(demo.compute_rmse("naive"), demo.compute_rmse("corrected"))
    figure = FigureBlock.from_figure(plot_truth(demo.truth), guides.TRUTH)
    section = Section("truth", text.QUESTION, answer, [figure])
    return build_audit_page(demo, text.TITLE, command, text.COURSE_DESCRIPTION, [section])
