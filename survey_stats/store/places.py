"""The place model that a Bayesian fit sampled, with what it knew of every area."""

import pandas as pd

from survey_stats.core.archive import Tree
from survey_stats.geography.features import AreaFeatures
from survey_stats.multilevel.place_terms import PlaceTerms
from survey_stats.store import rows

_ARRAYS = ("log_size", "context", "space")


def pack(terms: PlaceTerms) -> Tree:
    features = terms.features
    return {
        "codes": [features.codes.tolist(), features.codes.name],
        "regions": [features.regions.tolist(), features.regions.name],
        **{name: getattr(features, name) for name in _ARRAYS},
        "units": rows.pack_frame(terms.units),
        "levels": terms.levels,
        "alias": terms.alias,
        "size_scaled": terms.size_scaled,
        "time": terms.time,
    }


def _index(values: list[str], name: str | None) -> pd.Index:
    return pd.Index(values, name=name)


def unpack(saved: Tree) -> PlaceTerms:
    codes = _index(*saved["codes"])
    regions = _index(*saved["regions"])
    return PlaceTerms(
        features=AreaFeatures(codes=codes, regions=regions, **{x: saved[x] for x in _ARRAYS}),
        units=rows.unpack_frame(saved["units"]).reindex(range(len(codes))).set_axis(codes),
        levels=tuple(saved["levels"]),
        alias=tuple(saved["alias"]),
        with_areas=True,
        size_scaled=saved["size_scaled"],
        time=saved["time"],
    )
