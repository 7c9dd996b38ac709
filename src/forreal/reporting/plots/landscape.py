"""A skill's log-likelihood as a 4 x 4 matrix of heat maps, whose two triangles are compared.

The twelve panels are at most two images on one `Axes`, which is faster and smaller than subplots.
"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, SymLogNorm
from matplotlib.image import AxesImage

from forreal._utils.arrays import Floats, Ints
from forreal.model_checking.landscapes.landscapes import LandscapeComparison
from forreal.model_checking.landscapes.surfaces import (
    PARAMETER_COUNT,
    PARAMETER_PAIRS,
    LandscapeKind,
    find_maxima,
)
from forreal.models.bkt.standard.box import PARAMETERS
from forreal.reporting.plots.style import INK, StyledFigure, format_label, with_style
from forreal.reporting.text.landscape import build_landscape_caption

MAX_ABSOLUTE_Z = 3.0
_TICKS = (0.2, 0.5, 0.8)
_TOP_ROW = PARAMETER_COUNT - 1  # the y axis points up, and the first parameter is at the top


@with_style
def plot_landscape(comparison: LandscapeComparison, kind: LandscapeKind = "slices") -> StyledFigure:
    averaged = kind in ("averages", "average-differences")
    shows_differences = kind in ("slice-differences", "average-differences")
    observed = comparison.observed
    caption = build_landscape_caption(averaged, shows_differences, comparison.replicate_count)
    description = caption.format_description(format_label(observed.skill, 60))
    figure = StyledFigure(description, height=6.0, width=6.6)
    matrix = _PanelMatrix(figure.add_subplot(), observed.grid_values)
    matrix.axes.set_title(caption.format_title(format_label(observed.skill, 36)), fontsize=9)
    if shows_differences:
        _plot_differences(matrix, comparison, averaged)
    else:
        _plot_log_likelihoods(matrix, comparison, averaged)
    fitted_points = observed.fitted_values[np.array(PARAMETER_PAIRS)]
    matrix.plot_markers(fitted_points, fitted_points, "^", "white", "best fit to the real data")
    figure.legend(loc="outside lower center", ncols=2)
    return figure


class _PanelMatrix:
    """The panel in row i and column j has parameter i on its y axis and parameter j on its x."""

    def __init__(self, axes: Axes, grid_values: Floats) -> None:
        self.axes, self.grid_values = axes, grid_values
        self._step = 2 * grid_values[0]
        # All three are in pixels, of which there is one per grid value.
        self._panel_size = len(grid_values)
        self._stride = self._panel_size + max(1, self._panel_size // 20)
        self._image_size = _TOP_ROW * self._stride + self._panel_size
        self._label_axes()

    def show_panels(
        self, upper: Floats | None, lower: Floats | None, colormap: str, norm: Normalize
    ) -> AxesImage:
        """Fill either triangle from panels (pairs, first parameter, second parameter)."""
        image = np.full((self._image_size, self._image_size), np.nan)
        for pair, (first, second) in enumerate(PARAMETER_PAIRS):
            if upper is not None:
                image[self._get_pixels(_TOP_ROW - first), self._get_pixels(second)] = upper[pair]
            if lower is not None:
                image[self._get_pixels(_TOP_ROW - second), self._get_pixels(first)] = lower[pair].T
        extent = (0, self._image_size, 0, self._image_size)
        return self.axes.imshow(
            image, colormap, norm, origin="lower", extent=extent, interpolation="none"
        )

    def plot_markers(
        self, upper: Floats, lower: Floats | None, marker: str, face_color: str, label: str
    ) -> None:
        """Mark one point in each panel. `upper` and `lower` are parameter values (pairs, 2)."""
        first, second = np.array(PARAMETER_PAIRS).T
        x = self._to_coordinates(second, upper[:, 1])
        y = self._to_coordinates(_TOP_ROW - first, upper[:, 0])
        if lower is not None:
            x = np.append(x, self._to_coordinates(first, lower[:, 0]))
            y = np.append(y, self._to_coordinates(_TOP_ROW - second, lower[:, 1]))
        size = 9 if face_color == "none" else 5.5
        self.axes.plot(x, y, marker, mfc=face_color, mec=INK, ms=size, clip_on=False, label=label)

    def add_colorbar(self, image: AxesImage, bottom: float, height: float, label: str) -> Axes:
        colorbar_axes = self.axes.inset_axes((1.03, bottom, 0.03, height))
        self.axes.figure.colorbar(image, cax=colorbar_axes, label=label, format="{x:,.0f}")
        colorbar_axes.minorticks_off()
        return colorbar_axes

    def _get_pixels(self, panel_index: int) -> slice:
        start = panel_index * self._stride
        return slice(start, start + self._panel_size)

    def _to_coordinates(self, panel_indices: Ints, values: Floats) -> Floats:
        within_panel = np.minimum(values / self._step, self._panel_size)
        return np.asarray(panel_indices * self._stride + within_panel)

    def _label_axes(self) -> None:
        panel_indices = np.repeat(np.arange(PARAMETER_COUNT), len(_TICKS))
        tick_values = np.tile(_TICKS, PARAMETER_COUNT)
        ticks = self._to_coordinates(panel_indices, tick_values)
        for axis, direction in ((self.axes.xaxis, "column"), (self.axes.yaxis, "row")):
            axis.set_ticks(ticks, [f"{value:g}" for value in tick_values], fontsize=7.5)
            axis.set_label_text(f"Value of the parameter named in this {direction}")
        self.axes.spines[:].set_visible(False)
        for index, name in enumerate(PARAMETERS):
            x = index * self._stride + self._panel_size / 2
            y = (_TOP_ROW - index) * self._stride + self._panel_size / 2
            self.axes.text(x, y, name, ha="center", va="center", fontsize=12)


def _plot_log_likelihoods(
    matrix: _PanelMatrix, comparison: LandscapeComparison, averaged: bool
) -> None:
    observed, replicates = comparison.get_panels(averaged)
    triangles = (observed, replicates[0])
    deficits = [panels.max(axis=(1, 2), keepdims=True) - panels for panels in triangles]
    max_deficit = max(float(np.max(deficits)), 10)
    linear_threshold = 10 ** np.floor(np.log10(max_deficit) - 1.5).clip(min=0)
    norm = SymLogNorm(linear_threshold, vmin=0, vmax=max_deficit)
    image = matrix.show_panels(deficits[0], deficits[1], "viridis_r", norm)
    matrix.add_colorbar(image, 0.0, 1.0, "Log-likelihood below the panel's highest").invert_yaxis()
    upper_maxima, lower_maxima = (find_maxima(panels, matrix.grid_values) for panels in triangles)
    matrix.plot_markers(upper_maxima, lower_maxima, "o", "none", "highest in the panel")


def _plot_differences(
    matrix: _PanelMatrix, comparison: LandscapeComparison, averaged: bool
) -> None:
    observed, replicates = comparison.get_panels(averaged)
    differences = observed - replicates[0]
    limit = max(float(np.quantile(np.abs(differences), 0.99)), 3)
    image = matrix.show_panels(differences, None, "RdBu_r", Normalize(-limit, limit))
    matrix.add_colorbar(image, 0.53, 0.47, "Difference in log-likelihood")
    z_scores = comparison.compute_z_scores(averaged)
    image = matrix.show_panels(None, z_scores, "PuOr_r", Normalize(-MAX_ABSOLUTE_Z, MAX_ABSOLUTE_Z))
    matrix.add_colorbar(image, 0.0, 0.47, "In twins' standard deviations")
    minima = find_maxima(-np.abs(differences), matrix.grid_values)
    matrix.plot_markers(minima, None, "o", "none", "smallest difference in the panel")
