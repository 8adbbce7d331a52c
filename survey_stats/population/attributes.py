"""Areas' attributes: choosing areas by them, joining more, and giving them to respondents."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import listed
from survey_stats.core.arrays import Ints, Mask
from survey_stats.core.errors import PopulationError, listing, suggestion
from survey_stats.formula import values
from survey_stats.geography.territory import CodeIndex, Territory


def answers(territory: Territory, name: str) -> pd.Categorical:
    """Every area's value of an attribute, or of an upper level that the codes settle."""
    areas = territory.with_levels.attributes.reset_index()
    return frames.as_answers(frames.column(areas, name, "the areas' attributes"))


def having(territory: Territory, name: str, wanted: object) -> Mask:
    """The areas whose attribute has this value, or one of these."""
    own = answers(territory, name)
    asked = listed(wanted)
    positions = values.positions(own.categories, asked)
    if -1 in positions:
        spell = territory.atlas.standard_name
        positions = values.positions(map(spell, own.categories), map(spell, asked))
    if -1 in positions:
        absent = asked[positions.index(-1)]
        raise PopulationError(
            f"No area has {name} = {absent!r}. {suggestion(absent, own.categories)}"
        )
    return np.isin(own.codes, positions)


def _rows_for(keys: pd.Series, among: pd.Series, territory: Territory) -> Ints:
    """Where each key stands among the others, or -1."""
    others = frames.as_answers(among)
    labels = frames.per_answer(others, others.categories, "")
    return CodeIndex(labels, territory.atlas).of_rows(keys)


def joined(
    territory: Territory,
    table: pd.DataFrame,
    *,
    on: str,
    names: Sequence[str],
    chosen: Mask,
    partial: bool,
) -> pd.DataFrame:
    """The attributes, with these columns of the table added."""
    area = territory.codes.name
    areas = territory.attributes.reset_index()
    keys = frames.column(table, on, "the attributes")
    added = {name: frames.column(table, name, "the attributes").array for name in names}
    known_keys = pd.Series(frames.as_answers(keys)).dropna()
    if len(repeated := known_keys[known_keys.duplicated()].unique()):
        raise PopulationError(
            f"The attributes have more than one row for {on} {listing(repeated)}."
        )
    ours = areas[on if on in areas.columns else area]
    if on == territory.name_column and ours.duplicated().any():
        raise PopulationError(
            f"Several areas share a {on}. Join on {area}; ss.fips makes the codes."
        )
    rows = _rows_for(ours, keys, territory)
    lacking = chosen & (rows < 0)
    if lacking.any() and not (partial and rows.max() >= 0):
        spare = keys[~np.isin(np.arange(len(keys)), rows)]
        raise PopulationError(
            f"The attributes have no row for {ours.name} {listing(ours[lacking].unique())}. "
            f"Their own unmatched rows are {listing(spare)}. Do the two use codes of different "
            "years? Leave those areas out with where, or pass partial=True."
        )
    new = {name: column.take(rows, allow_fill=True) for name, column in added.items()}
    return territory.attributes.assign(**new)


def _is_constant_within(attribute: pd.Series, level: pd.Series) -> bool:
    """Whether the attribute is the same throughout each unit, in units of several areas."""
    by_unit = attribute.groupby(level.to_numpy(), observed=True)
    return bool(by_unit.nunique(dropna=False).max() == 1 and by_unit.count().max() > 1)


def attached(territory: Territory, survey: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The survey with these attributes, from the finest place that each respondent has given."""
    area = str(territory.codes.name)
    areas = territory.with_levels.attributes.reset_index()
    levels = [x for x in territory.levels if frames.spelling(x, survey.columns)]
    result = survey.copy()
    for name in names:
        if name in survey.columns:
            raise PopulationError(f"The survey already has a column {name!r}.")
        attribute = frames.column(areas, name, "the areas' attributes")
        keys = [level for level in levels if _is_constant_within(attribute, areas[level])]
        if frames.spelling(area, survey.columns) or not keys:
            keys.append(area)
        rows = np.full(len(survey), -1)
        for key in reversed(keys):
            found = _rows_for(frames.column(survey, key, "the survey"), areas[key], territory)
            rows = np.where(rows < 0, found, rows)
        result[name] = attribute.array.take(rows, allow_fill=True)
    return result
