"""Areas' outlines and centres, and reading them from GeoJSON."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import DataError, listing
from survey_stats.data.files.text import read_text

Polygon = Sequence[Floats]
"""An outer ring of points, and then any holes."""
GeoJSON = str | PathLike[str] | Mapping[str, Any]


def in_degrees(points: Floats) -> bool:
    """Whether these can be longitudes and latitudes, and not the coordinates of a plane."""
    return bool(np.all(np.nanmax(np.abs(points), axis=0) <= [360, 90]))


def _centroid(ring: Floats) -> tuple[float, Floats]:
    """A ring's area and centre of mass, by the shoelace formula."""
    x, y = (ring - ring[0]).T
    cross = x[:-1] * y[1:] - x[1:] * y[:-1]
    if not cross.sum():
        return 0.0, ring.mean(axis=0)
    moments = np.array([cross @ (x[:-1] + x[1:]), cross @ (y[:-1] + y[1:])])
    return abs(cross.sum()) / 2, ring[0] + moments / (3 * cross.sum())


@dataclass(frozen=True)
class Shape:
    polygons: Sequence[Polygon]
    area: int | None = None
    """Its place among the population's areas; None if it has no estimate."""
    region: str = ""
    """The larger unit that it is drawn with."""


@dataclass(frozen=True)
class Boundaries:
    shapes: Sequence[Shape] = ()
    borders: Sequence[Shape] = ()
    credit: str = ""
    insets: Mapping[str, float] = field(default_factory=dict)
    """The scale of each far region that is drawn beside the rest."""

    @cached_property
    def drawn(self) -> set[int]:
        return {shape.area for shape in self.shapes if shape.area is not None}

    def around(self, area: int) -> "Boundaries":
        """An area's own region, or everything if regions are not known."""
        region = next(shape.region for shape in self.shapes if shape.area == area)
        shapes = [shape for shape in self.shapes if shape.region == region]
        borders = [shape for shape in self.borders if shape.region == region]
        return replace(self, shapes=shapes, borders=borders) if len(shapes) > 1 else self

    def renumbered(self, numbers: Mapping[int, int]) -> "Boundaries":
        """For some of the areas. The other shapes stay, without an estimate."""
        shapes = [
            x if x.area is None else replace(x, area=numbers.get(x.area)) for x in self.shapes
        ]
        return replace(self, shapes=shapes)

    def centres(self, count: int) -> Floats:
        """The centre of each area's largest polygon; NaN for an area without one."""
        centres = np.full((count, 2), np.nan)
        largest = np.full(count, -1.0)
        for shape in self.shapes:
            if shape.area is None:
                continue
            for outer, *_ in shape.polygons:
                size, centre = _centroid(outer)
                if size > largest[shape.area]:
                    largest[shape.area] = size
                    centres[shape.area] = centre
        return centres


def _ring(points: Sequence[Sequence[float]]) -> Floats:
    """Without heights. Points that lack two finite coordinates raise an error."""
    return np.asarray_chkfinite([point[:2] for point in points], float)[:, [0, 1]]


def _polygons(geometry: Mapping[str, Any] | None) -> Iterator[Polygon]:
    if not geometry:
        return
    if geometry["type"] == "GeometryCollection":
        for part in geometry["geometries"]:
            yield from _polygons(part)
    elif geometry["type"] in ("Polygon", "MultiPolygon"):
        coordinates = geometry["coordinates"]
        polygons = [coordinates] if geometry["type"] == "Polygon" else coordinates
        for rings in polygons:
            if rings:
                yield [_ring(points) for points in rings]


@dataclass(frozen=True)
class FeatureCollection:
    """A GeoJSON FeatureCollection."""

    source: str
    outlines: Sequence[Sequence[Polygon]]
    properties: Sequence[Mapping[str, Any]]

    @classmethod
    def read(cls, source: GeoJSON) -> "FeatureCollection":
        name = "The dict of boundaries" if isinstance(source, Mapping) else Path(source).name
        try:
            if isinstance(source, Mapping):
                features = source["features"]
            else:
                text = read_text(Path(source).expanduser(), "utf-8", "GeoJSON has that encoding.")
                features = json.loads(text)["features"]
            outlines = [list(_polygons(feature["geometry"])) for feature in features]
            properties = [{"id": x.get("id"), **(x.get("properties") or {})} for x in features]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise DataError(f"{name} is not a GeoJSON FeatureCollection of polygons.") from None
        return cls(name, outlines, properties)

    def matched(
        self, lookups: Sequence[Callable[[list[Any]], Ints]], key: str | None, area: str
    ) -> Boundaries | None:
        """The shapes, by the property that identifies most areas. None if there is none.

        Each lookup turns a property's values into areas, or −1. The earlier wins a tie.
        """
        names = [key] if key else list(dict.fromkeys(x for own in self.properties for x in own))
        best: dict[str, Ints] = {}
        most = 0
        for lookup in lookups:
            found = {name: lookup([own.get(name) for own in self.properties]) for name in names}
            counts = {name: len(set(areas) - {-1}) for name, areas in found.items()}
            if max(counts.values(), default=0) > most:
                most = max(counts.values())
                best = {name: found[name] for name in names if counts[name] == most}
        if not best:
            return None
        named = [name for name in best if name.casefold() == area.casefold()] or list(best)
        areas = best[named[0]]
        if any(not np.array_equal(best[name], areas) for name in named):
            raise DataError(
                f"{self.source}: the areas could be told by any of {listing(named)}, which "
                "disagree. Name one as the Geography's key, or the report's boundary_key."
            )
        shapes = [
            Shape(polygons, None if a < 0 else int(a))
            for polygons, a in zip(self.outlines, areas, strict=True)
            if polygons
        ]
        return Boundaries(shapes)
