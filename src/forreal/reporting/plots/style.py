"""The matplotlib style that all figures share."""

import io
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

from forreal._utils.formatting import escape_control_characters, truncate_middle

P = ParamSpec("P")

# The Okabe-Ito palette, whose colors stay distinct under the common kinds of color blindness.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, INK, GRAY = "#CC79A7", "#56B4E9", "#222222", "#8A8A8A"
COLORS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, INK, GRAY)
DEFAULT_WIDTH = 7.2  # inches: a journal's full text width

_RC_PARAMS: Any = {
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "forreal",
    "text.parse_math": False,  # an item called $x^2$ is shown as typed
}


class StyledFigure(Figure):
    """A figure that keeps its style when saved, and renders inline in a notebook.

    `description` is its alternative text, in one sentence. `height` and `width` are in inches.
    """

    def __init__(self, description: str, height: float = 3.6, width: float = DEFAULT_WIDTH) -> None:
        super().__init__(figsize=(width, height))
        self.description = description

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        # Matplotlib creates ticks while rendering, so the style must be active here too.
        with matplotlib.rc_context(_RC_PARAMS):
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()


def with_style(plot: Callable[P, StyledFigure]) -> Callable[P, StyledFigure]:
    """Decorate `plot` to run under the shared style, without changing the global rcParams."""

    @wraps(plot)
    def plot_with_style(*args: P.args, **kwargs: P.kwargs) -> StyledFigure:
        with matplotlib.rc_context(_RC_PARAMS):
            return plot(*args, **kwargs)

    return plot_with_style


def format_label(name: str, max_length: int = 28) -> str:
    """Escape and truncate a user-supplied id for use as a tick label, title or legend entry."""
    return truncate_middle(escape_control_characters(name), max_length)
