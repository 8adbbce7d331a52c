"""Areas' names for people, and finding an area from what a person writes."""

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import answer_key
from survey_stats.core.errors import PopulationError, listing, suggestion
from survey_stats.data.gazetteer import Gazetteer

NAME_COLUMNS = ("name", "area_name", "county", "county_name")


def area_names(areas: pd.DataFrame) -> pd.Series:
    """Name and state where the attributes have them, with the code added to any that repeat."""
    areas = frames.respelt(areas, [*NAME_COLUMNS, "state"])
    codes = areas.index.to_series().astype(str)
    column = next((name for name in NAME_COLUMNS if name in areas.columns), None)
    names = codes if column is None else areas[column].astype(object).fillna(codes).astype(str)
    if "state" in areas.columns:
        states = ", " + areas["state"].astype(object).fillna("").astype(str)
        names = pd.Series(
            [
                name.removesuffix(state) + state.removesuffix(", ")
                for name, state in zip(names, states, strict=True)
            ],
            areas.index,
        )
    return names.where(~names.duplicated(keep=False), names + " (" + codes + ")").rename("name")


def find_area(names: pd.Series, place: object) -> object:
    if isinstance(place, str) and place in names.index:
        return place
    key = answer_key(place)
    for labels in (names.index, names, names.str.rpartition(", ")[0]):
        found = names[np.array([answer_key(label) == key for label in labels])]
        if len(found) == 1:
            return found.index[0]
        if len(found) > 1:
            raise PopulationError(f"{place!r} could be {listing(found)}. Give the full name.")
    name, comma, state = str(place).rpartition(",")
    gazetteer = Gazetteer()
    if not comma or gazetteer.state(state):
        counties = gazetteer.candidates(name or state, gazetteer.state(state) if comma else None)
        if len(codes := [county.code for county in counties if county.code in names.index]) == 1:
            return codes[0]
    raise PopulationError(f"No area is called {place!r}. {suggestion(place, names)}")
