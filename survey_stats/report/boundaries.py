"""Areas' outlines, from us-atlas or from the user's GeoJSON."""

import gzip
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from survey_stats.core.answers import answer_key
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import DataError, listing
from survey_stats.data.files.text import read_text
from survey_stats.data.gazetteer import Gazetteer, county_code
from survey_stats.population.population import Population

Polygon = Sequence[Floats]
"""An outer ring of points, and then any holes."""
Source = str | PathLike[str] | Mapping[str, Any] | None
_ATLAS = "Boundaries: US Census Bureau, 2017, through us-atlas."


@dataclass(frozen=True)
class Shape:
    polygons: Sequence[Polygon]
    area: int | None = None
    """Its place among the population's areas; None if it has no estimate."""
    state: str = ""
    """Its state's FIPS code, in us-atlas."""


@dataclass(frozen=True)
class Boundaries:
    shapes: Sequence[Shape] = ()
    borders: Sequence[Shape] = ()
    credit: str = ""
    drawn: set[int] = field(init=False)

    def __post_init__(self) -> None:
        vars(self)["drawn"] = {shape.area for shape in self.shapes} - {None}

    def around(self, area: int) -> "Boundaries":
        """An area's own state, or everything if states are not known."""
        state = next(shape.state for shape in self.shapes if shape.area == area)
        near = [[x for x in part if x.state == state] for part in (self.shapes, self.borders)]
        return Boundaries(near[0], near[1], self.credit) if len(near[0]) > 1 else self


@cache
def _atlas() -> dict[str, dict[str, list[Polygon]]]:
    """TopoJSON keeps each border once, as steps from point to point; ~i is arc i backwards."""
    topology = json.loads(
        gzip.decompress(files(__package__).joinpath("counties-10m.json.gz").read_bytes())
    )
    scale, shift = topology["transform"]["scale"], topology["transform"]["translate"]
    arcs = [np.cumsum(steps, axis=0) * scale + shift for steps in topology["arcs"]]

    def polygons(geometry: dict[str, Any]) -> list[Polygon]:
        parts = [geometry["arcs"]] if geometry["type"] == "Polygon" else geometry["arcs"]
        return [
            [np.vstack([arcs[i] if i >= 0 else arcs[~i][::-1] for i in ring]) for ring in x]
            for x in parts
        ]

    layers = {name: topology["objects"][name]["geometries"] for name in ("counties", "states")}
    return {name: {x["id"]: polygons(x) for x in layer} for name, layer in layers.items()}


def _from_atlas(population: Population) -> Boundaries:
    """Only for columns that say what they are: ZIP codes and site numbers look like FIPS codes."""
    column, codes, gazetteer = population.area.lower(), population.names.index, Gazetteer()
    keys = [county_code(code) for code in codes]
    if "state" in column and not any(keys):
        states = (gazetteer.in_state.get(gazetteer.state(str(code)) or "") for code in codes)
        layer, keys = "states", [x[0].code[:2] if x else None for x in states]
    elif any(word in column for word in ("fips", "geoid", "county")):
        layer = "counties"
    else:
        return Boundaries()
    outlines, areas = _atlas()[layer], {key: a for a, key in enumerate(keys)}
    shown = {key[:2] for key in outlines if key in areas}
    if len(shown) > 12:
        shown |= {key for key in _atlas()["states"] if key < "60"}
    return Boundaries(
        [Shape(x, areas.get(key), key[:2]) for key, x in outlines.items() if key[:2] in shown],
        [Shape(x, None, key) for key, x in _atlas()["states"].items() if key in shown],
        _ATLAS,
    )


def _polygons(geometry: Mapping[str, Any] | None) -> Iterator[Polygon]:
    if geometry and geometry["type"] == "GeometryCollection":
        yield from (x for part in geometry["geometries"] for x in _polygons(part))
    elif geometry and geometry["type"] in ("Polygon", "MultiPolygon"):
        parts = geometry["coordinates"]
        for rings in filter(None, [parts] if geometry["type"] == "Polygon" else parts):
            yield [
                np.asarray_chkfinite([point[:2] for point in ring], float)[:, [0, 1]]
                for ring in rings
            ]


def _from_geojson(source: Any, key: str | None, population: Population) -> Boundaries:
    name = "The dict of boundaries" if isinstance(source, Mapping) else Path(source).name
    try:
        if not isinstance(source, Mapping):
            source = json.loads(
                read_text(Path(source).expanduser(), "utf-8", "GeoJSON has that encoding.")
            )
        outlines = [list(_polygons(feature["geometry"])) for feature in source["features"]]
        facts = [{"id": x.get("id"), **(x.get("properties") or {})} for x in source["features"]]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise DataError(f"{name} is not a GeoJSON FeatureCollection of polygons.") from None
    areas = {answer_key(code): a for a, code in enumerate(population.names.index)}
    matches: dict[str, list[int | None]] = defaultdict(list)
    for column in [key] if key else dict.fromkeys(x for own in facts for x in own):
        matches[column] = [areas.get(answer_key(own.get(column))) for own in facts]
    counts = {column: len(set(found) - {None}) for column, found in matches.items()}
    best = [column for column, count in counts.items() if count == max(counts.values()) > 0]
    if not best:
        raise DataError(
            f"{name}: no {'property' if key is None else repr(key)} holds the areas' codes, such "
            "as "
            f"{listing(population.names.index, 3)}. The properties are "
            f"{listing(facts[0] if facts else ())}."
        )
    named = [column for column in best if column.casefold() == population.area.casefold()] or best
    if any(matches[column] != matches[named[0]] for column in named):
        raise DataError(
            f"{name}: the areas' codes could be any of {listing(named)}. Name one as boundary_key."
        )
    return Boundaries([Shape(x, a) for x, a in zip(outlines, matches[named[0]], strict=True) if x])


def boundaries_of(
    population: Population, source: Source = None, key: str | None = None
) -> Boundaries:
    return _from_atlas(population) if source is None else _from_geojson(source, key, population)
