"""The figures of several cohorts as the panels of one figure."""

import io
import math
from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.image import imread

from forreal.reporting.plots.style import StyledFigure, format_label, with_style

_TITLE_HEIGHT = 0.35  # inches


@with_style
def plot_cohorts(panels: Mapping[str, Figure]) -> StyledFigure:
    """Arrange `panels`, keyed by title, in a grid of up to two columns."""
    column_count = min(len(panels), 2)
    row_count = math.ceil(len(panels) / column_count)
    panel_width = max(panel.get_figwidth() for panel in panels.values())
    panel_height = max(panel.get_figheight() for panel in panels.values()) + _TITLE_HEIGHT
    figure = StyledFigure(
        "The same chart for each cohort.", row_count * panel_height, column_count * panel_width
    )
    for index, (title, panel) in enumerate(panels.items(), start=1):
        # Axes cannot move from one figure to another, so each panel is rasterized.
        bitmap = io.BytesIO()
        panel.savefig(bitmap, format="png")
        bitmap.seek(0)
        axes = figure.add_subplot(row_count, column_count, index, anchor="N")
        axes.imshow(imread(bitmap))
        axes.set_title(format_label(title, 60), fontweight="bold")
        axes.set_axis_off()
    return figure
