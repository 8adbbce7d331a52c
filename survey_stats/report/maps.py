"""Drawing a choropleth map and its key."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from survey_stats.core.arrays import Floats
from survey_stats.display import plots
from survey_stats.geography.outlines import Boundaries
from survey_stats.population.printing import in_full
from survey_stats.report.projection import outline, projections

_MOST_CLASSES = 8
_CLASSES_FOR_LONG_NUMBERS = 5
_LONG_NUMBER = 6
_NO_ESTIMATE: dict[str, Any] = {
    "facecolor": "white",
    "edgecolor": "#B0B0B0",
    "hatch": "/////",
    "linewidth": 0.2,
}


@dataclass(frozen=True, kw_only=True)
class ColourScale:
    colours: str
    """The name of a Matplotlib colour map."""
    narrowest: float
    """The least range that it spans, or else the least difference would look stark."""
    bounds: tuple[float, float]
    """Of the values."""
    form: str
    """What surrounds a number in the key, such as "{}%"."""

    def edges(self, values: Floats) -> Floats:
        """Between its classes. Among many areas, the few most extreme do not count."""
        low, high = np.quantile(values, [0.005, 0.995] if len(values) > 200 else [0, 1])
        least, most = self.bounds
        wanted = min(self.narrowest, high - least)
        spare = max((wanted - (high - low)) / 2, self.narrowest / 600)
        ends = max(low - spare, least), min(high + spare, most)
        edges = _round_steps(*ends, classes=_MOST_CLASSES)
        if max(len(in_full(edge)) for edge in edges) > _LONG_NUMBER:
            return _round_steps(*ends, classes=_CLASSES_FOR_LONG_NUMBERS)
        return edges

    def text(self, edge: float) -> str:
        return self.form.format(in_full(edge, figures=10).replace("-", "−"))


def _round_steps(low: float, high: float, *, classes: int) -> Floats:
    return np.array(MaxNLocator(classes, steps=[1, 2, 5, 10]).tick_values(low, high))


class DrawnAreas(NamedTuple):
    filled: PathCollection
    has_blanks: bool
    """Whether any shape has no value."""


def draw(
    axes: Axes,
    boundaries: Boundaries,
    values: Floats,
    *,
    scale: ColourScale,
    marked: Sequence[int] = (),
) -> DrawnAreas:
    """Colour each area by its value."""
    views = projections(boundaries)
    paths = np.array([outline(shape, views[shape.region]) for shape in boundaries.shapes], object)
    own = np.array([np.nan if x.area is None else values[x.area] for x in boundaries.shapes])
    known = np.isfinite(own)
    edges = scale.edges(own[known])
    palette = ListedColormap(mpl.colormaps[scale.colours](np.linspace(0.06, 0.94, len(edges) - 1)))
    width = 0.08 if len(paths) > 400 else 0.4
    filled = PathCollection(
        list(paths[known]),
        array=own[known],
        cmap=palette,
        norm=BoundaryNorm(edges, palette.N, clip=True),
        edgecolor="white",
        linewidth=width,
    )
    borders = [outline(shape, views[shape.region]) for shape in boundaries.borders]
    chosen = [
        path for path, shape in zip(paths, boundaries.shapes, strict=True) if shape.area in marked
    ]
    for layer in (
        PathCollection(list(paths[~known]), **_NO_ESTIMATE),
        filled,
        PathCollection(borders, facecolor="none", edgecolor=plots.INK, linewidth=0.35),
        PathCollection(chosen, facecolor="none", edgecolor="white", linewidth=2.2),
        PathCollection(chosen, facecolor="none", edgecolor=plots.ORANGE, linewidth=1.2),
    ):
        axes.add_collection(layer)
    axes.margins(0.01)
    axes.autoscale_view()
    axes.set_aspect("equal")
    axes.set_axis_off()
    return DrawnAreas(filled, has_blanks=not known.all())


def add_key(axes: Axes, filled: PathCollection, scale: ColourScale, **options: Any) -> None:
    """The end colours also stand for the few areas beyond them, and are then left open."""
    edges = filled.norm.boundaries  # type: ignore[attr-defined]
    values = np.asarray(filled.get_array())
    key = axes.figure.colorbar(filled, ax=axes, ticks=edges, **options)
    labels = [scale.text(edge) for edge in edges]
    if values.min() < edges[0]:
        labels[0] = ""
    if values.max() > edges[-1]:
        labels[-1] = ""
    key.set_ticks(edges, labels=labels)
    key.outline.set_visible(False)


def area_map(
    boundaries: Boundaries,
    values: Floats,
    *,
    scale: ColourScale,
    label: str,
    caveats: Sequence[str],
    marked: Sequence[int] = (),
) -> plots.Plot:
    with plots.styled(), mpl.rc_context({"font.size": 12, "hatch.linewidth": 0.5}):
        figure = plots.new_figure(4.9, caveats)
        axes = figure.subplots()
        drawn = draw(axes, boundaries, values, scale=scale, marked=marked)
        add_key(
            axes,
            drawn.filled,
            scale,
            label=textwrap.fill(label, 70),
            location="bottom",
            shrink=0.8,
            aspect=40,
            pad=0.02,
        )
        handles = []
        if drawn.has_blanks:
            handles.append(Patch(label="No estimate", **_NO_ESTIMATE))
        if boundaries.drawn & set(marked):
            handles.append(Patch(label="Chosen", facecolor="none", edgecolor=plots.ORANGE))
        if handles:
            axes.legend(handles=handles, loc="lower left", bbox_to_anchor=(0.99, 0), handlelength=1)
    return figure
