"""Mismatches between a survey and a population that would give wrong figures without any error."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import answer_key, answer_text, is_total
from survey_stats.core.arrays import Mask
from survey_stats.core.errors import PopulationError, SurveyStatsError, listing
from survey_stats.formula import values
from survey_stats.formula.model_matrix import Variable
from survey_stats.geography.territory import CodeIndex, Territory
from survey_stats.multilevel.groups import Group
from survey_stats.multilevel.place_terms import PlaceTerms


def _span(low: float, high: float) -> str:
    start, end = (answer_text(float(f"{x:.4g}")) for x in (low, high))
    return f"from {start} to {end}"


def check_values(variable: Variable, column: pd.Series, *, of_area: bool) -> None:
    """Refuse levels that the fit never saw, and numbers that seem to be in other units.

    Census bands reach a little past a survey's range. An area's attribute may be skewed, and
    reach much further.
    """
    value = variable.conform(column)
    if variable.span is None:
        return
    x = values.numbers(value)
    low, high = variable.span
    widths_beyond = np.maximum(low - x, x - high) / (high - low or 1)
    furthest_allowed = 10 if of_area else 0.75
    nearest_allowed = 2 if of_area else 0.1
    if widths_beyond.max() > furthest_allowed or widths_beyond.min() > nearest_allowed:
        raise PopulationError(
            f"{column.name!r} runs {_span(low, high)} in the survey, but {_span(x.min(), x.max())} "
            "here. Recode both to the same units, or leave out the levels or areas that the survey "
            "says nothing about."
        )


def check_variables(
    variables: Mapping[str, Variable], areas: pd.DataFrame, within: Mapping[str, pd.Series]
) -> None:
    problems = []
    for name, variable in variables.items():
        try:
            if name in within:
                check_values(variable, within[name], of_area=False)
            elif name in areas.columns:
                check_values(variable, areas[name], of_area=True)
        except SurveyStatsError as problem:
            problems.append(f"In the population: {problem}")
    if problems:
        raise PopulationError("\n".join(problems))


def _style(key: str, many: bool) -> str:
    if key.isdigit():
        return "long code" if many and len(key) > 3 else "code"
    return "letters" if len(key) == 2 and key.isalpha() else "name"


def _misspelt(ours: Collection[str], theirs: Collection[str]) -> bool:
    """Whether two sets of places with nothing in common are written in different ways."""
    many = len(ours) >= 10
    if not {_style(key, many) for key in ours} & {_style(key, many) for key in theirs}:
        return True
    return _has_a_word_more(ours, theirs) or _has_a_word_more(theirs, ours)


def _has_a_word_more(longer: Collection[str], shorter: Collection[str]) -> bool:
    """As "Dade County" has beside "Dade"."""
    return any(key.rpartition(" ")[0] in shorter for key in longer)


def _unmatched(levels: Sequence[str], positions: Iterable[int]) -> list[str]:
    return [level for level, position in zip(levels, positions, strict=True) if position < 0]


def _levels(column: pd.Series) -> list[str]:
    return list(frames.as_answers(column).remove_unused_categories().categories)


def _check_spelling(name: str, survey: pd.Series, territory: Territory, chosen: Mask) -> None:
    """Refuse places that differ only in how they are written: they would pass for unsampled."""
    column = frames.column(territory.with_levels.attributes.reset_index(), name)
    atlas = territory.atlas
    ours = _levels(column)
    theirs = _levels(survey)
    only_ours = _unmatched(ours, CodeIndex(theirs, atlas).positions(ours))
    only_theirs = _unmatched(theirs, CodeIndex(ours, atlas).positions(theirs))

    def refuse(in_survey: list[str], in_population: list[str], remedy: str) -> None:
        if in_survey and in_population:
            raise PopulationError(
                f"The survey and the population disagree on {name!r}. Only in the survey: "
                f"{listing(in_survey, 9)}. Only in the population: {listing(in_population, 9)}. "
                f"{remedy}"
            )

    spell = "Spell them alike; ss.fips does that for US states and counties."
    keys = [set(map(answer_key, side)) for side in (ours, theirs)]
    if len(only_theirs) == len(theirs) and _misspelt(*keys):
        refuse(only_theirs, only_ours, spell)
    standard = {atlas.standard_name(level): level for level in ours} if only_theirs else {}
    for level in only_theirs:
        if same := standard.get(atlas.standard_name(level)):
            refuse([level], [same], spell)
    wanted = set(_levels(column[chosen]))
    if clash := atlas.redrawn(only_theirs, [level for level in only_ours if level in wanted]):
        refuse(*clash)


def check_places(territory: Territory, chosen: Mask, terms: PlaceTerms, data: pd.DataFrame) -> None:
    """An upper level's spelling matters only for respondents whose area does not settle it."""
    area = terms.features.area
    unsettled = terms.features.index.of_rows(terms.located(data)[area]) < 0
    for name in terms.alias or ([area] if terms.with_areas else []):
        _check_spelling(name, frames.column(data, name), territory, chosen)
    for name in terms.units:
        if frames.spelling(name, data.columns):
            _check_spelling(name, frames.column(data, name)[unsettled], territory, chosen)


def _check_levels(name: str, survey: set[str], column: pd.Series) -> None:
    """A level without respondents gets a fresh effect, unless it looks like a misspelt one."""
    ours = _levels(column)
    theirs = sorted(survey)
    only_ours = _unmatched(ours, values.positions(theirs, ours))
    only_theirs = _unmatched(theirs, values.positions(ours, theirs))
    if only_ours and (only_theirs or any(map(is_total, only_ours))):
        raise PopulationError(
            f"The levels of {name!r} do not match. Only in the survey: {listing(only_theirs)}. "
            f"Only in the population: {listing(only_ours)}. Recode one side."
        )


def check_groups(
    groups: Sequence[Group], territory: Territory, chosen: Mask, cells: Mapping[str, pd.Series]
) -> None:
    """A column that is neither a variable nor an attribute is the wave."""
    for group in groups:
        for j, name in enumerate(group.term.columns):
            survey = {level[j] for level in group.levels}
            if name in cells:
                _check_levels(name, survey, cells[name])
            elif name in (territory.codes.name, *territory.attributes.columns):
                _check_spelling(name, pd.Series(sorted(survey)), territory, chosen)
