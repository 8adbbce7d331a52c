"""Maps of the areas' estimates and of their uncertainty."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from survey_stats.core.arrays import Floats
from survey_stats.display import plots
from survey_stats.geography.outlines import Boundaries, Shape, in_degrees

_NARROWEST = 6
_NO_ESTIMATE: dict[str, Any] = {
    "facecolor": "white",
    "edgecolor": "#B0B0B0",
    "hatch": "/////",
    "linewidth": 0.2,
}


def _points(shapes: Sequence[Shape]) -> Floats:
    return np.vstack([ring for shape in shapes for polygon in shape.polygons for ring in polygon])


@dataclass(frozen=True)
class _View:
    """Lambert's azimuthal equal-area projection, scaled and moved; none for plane coordinates."""

    centre: tuple[float, float] | None
    scale: float = 1
    shift: Floats | float = 0

    @classmethod
    def of(cls, points: Floats) -> "_View":
        if not in_degrees(points):
            return cls(None)
        longitude, latitude = np.radians(points).T
        mean = np.angle(np.exp(1j * longitude).mean())  # The Aleutians cross the 180th meridian.
        turns = np.angle(np.exp(1j * (longitude - mean)))
        return cls((mean + (turns.min() + turns.max()) / 2, (latitude.min() + latitude.max()) / 2))

    def __call__(self, points: Floats) -> Floats:
        if self.centre is None:
            return points
        (longitude, latitude), (middle, level) = np.radians(points).T, self.centre
        across = np.cos(latitude) * np.cos(longitude - middle)
        k = np.sqrt(2 / (1 + 1e-9 + np.sin(level) * np.sin(latitude) + np.cos(level) * across))
        x, y = (
            np.cos(latitude) * np.sin(longitude - middle),
            np.cos(level) * np.sin(latitude) - np.sin(level) * across,
        )
        return np.column_stack([k * x, k * y]) * self.scale + self.shift


def _views(boundaries: Boundaries) -> dict[str, _View]:
    """By region. Those that lie far away go in a row under the lower left of the rest."""
    shapes = boundaries.shapes
    regions = {shape.region for shape in shapes}
    apart = [region for region in boundaries.insets if region in regions]
    main = regions.difference(apart) or {apart.pop(0)}
    points = _points([shape for shape in shapes if shape.region in main])
    views = dict.fromkeys(main, view := _View.of(points))
    land = view(points)
    (left, bottom), (right, _) = land.min(axis=0), land.max(axis=0)
    gap = 0.025 * (right - left)
    for region in apart:
        points = _points([shape for shape in shapes if shape.region == region])
        own = _View(_View.of(points).centre, boundaries.insets[region])
        low, high = own(points).min(axis=0), own(points).max(axis=0)
        above = land[(land[:, 0] > left - gap) & (land[:, 0] < left + high[0] - low[0] + gap), 1]
        top = min(above.min(initial=np.inf) - gap, bottom + high[1] - low[1])
        views[region] = _View(own.centre, own.scale, np.array([left - low[0], top - high[1]]))
        left += high[0] - low[0] + gap
    return views


def _path(shape: Shape, view: _View) -> Path:
    """A hole must wind against its outer ring, which files do not always see to."""
    rings = []
    for polygon in shape.polygons:
        for k, ring in enumerate(map(view, polygon)):
            winding = ring[:-1, 0] @ ring[1:, 1] - ring[1:, 0] @ ring[:-1, 1]
            ring = ring if (winding > 0) == (k == 0) else ring[::-1]
            rings.append(Path(np.vstack([ring, ring[:1]]), closed=True))
    return Path.make_compound_path(*rings)


def draw(
    axes: Axes, boundaries: Boundaries, values: Floats, colours: str, marked: Sequence[int] = ()
) -> tuple[PathCollection, bool]:
    """Colour each area by its value. Returns those areas, and whether any shape has none."""
    views = _views(boundaries)
    paths = np.array([_path(shape, views[shape.region]) for shape in boundaries.shapes], object)
    own = np.array(
        [np.nan if shape.area is None else values[shape.area] for shape in boundaries.shapes]
    )
    known = np.isfinite(own)
    low, high = np.quantile(own[known], [0.005, 0.995] if known.sum() > 200 else [0, 1])
    # The values are percentage points. A narrow range would make the least difference look stark.
    spare = max((min(_NARROWEST, high) - (high - low)) / 2, 0.01)
    steps = MaxNLocator(8, steps=[1, 2, 5, 10])
    edges = np.array(steps.tick_values(max(low - spare, 0), min(high + spare, 100)))
    palette = ListedColormap(mpl.colormaps[colours](np.linspace(0.06, 0.94, len(edges) - 1)))
    width = 0.08 if len(paths) > 400 else 0.4
    filled = PathCollection(
        list(paths[known]),
        array=own[known],
        cmap=palette,
        norm=BoundaryNorm(edges, palette.N, clip=True),
        edgecolor="white",
        linewidth=width,
    )
    borders = [_path(shape, views[shape.region]) for shape in boundaries.borders]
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
    return filled, not known.all()


def add_key(axes: Axes, filled: PathCollection, form: str, label: str = "", **options: Any) -> None:
    """The end colours also stand for the few areas beyond them."""
    edges, values = filled.norm.boundaries, np.asarray(filled.get_array())  # type: ignore[attr-defined]
    key = axes.figure.colorbar(filled, ax=axes, ticks=edges, label=label, **options)
    words = [form.format(edge) for edge in edges]
    words[0], words[-1] = (
        words[0] * bool(values.min() >= edges[0]),
        words[-1] * bool(values.max() <= edges[-1]),
    )
    key.set_ticks(edges, labels=words)
    key.outline.set_visible(False)


def area_map(
    boundaries: Boundaries,
    values: Floats,
    colours: str,
    label: str,
    form: str,
    caveats: Sequence[str],
    marked: Sequence[int] = (),
) -> plots.Plot:
    with plots.styled(), mpl.rc_context({"font.size": 12, "hatch.linewidth": 0.5}):
        figure = plots.new_figure(4.9, caveats)
        axes = figure.subplots()
        filled, blank = draw(axes, boundaries, values, colours, marked)
        add_key(
            axes,
            filled,
            form,
            textwrap.fill(label, 70),
            location="bottom",
            shrink=0.8,
            aspect=40,
            pad=0.02,
        )
        handles = [Patch(label="No estimate", **_NO_ESTIMATE)] * blank
        handles += [Patch(label="Chosen", facecolor="none", edgecolor=plots.ORANGE)] * bool(
            boundaries.drawn & set(marked)
        )
        if handles:
            axes.legend(
                handles=handles,
                loc="lower left",
                bbox_to_anchor=(0.99, 0),
                handlelength=1,
            )
    return figure
