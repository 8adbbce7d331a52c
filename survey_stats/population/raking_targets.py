"""The margins that a survey's weights are raked to, and each respondent's place in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import answer_text, listed
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import DataError, OptionError, listing
from survey_stats.core.provenance import Provenance
from survey_stats.formula import values
from survey_stats.population import raking
from survey_stats.population.population import Population

_ROUNDING = 0.02
"""How far published shares may be from adding up, or totals from each other."""


@dataclass(frozen=True, kw_only=True)
class RakingTarget:
    """One margin, which may be of several variables jointly."""

    label: str
    levels: list[str]
    shares: Floats
    of_row: Ints
    """Each respondent's level, or one past the last for no answer."""


class Targets(NamedTuple):
    margins: list[RakingTarget]
    total: float | None
    """The population's size, if the margins give it."""


def _answered(
    data: pd.DataFrame, names: Sequence[str], levels: list[str], counts: Floats, of_row: Ints
) -> RakingTarget:
    """``of_row`` is −1 both where an answer is missing and where the margin lacks it."""
    columns = [frames.column(data, name) for name in names]
    is_missing = np.any([frames.is_missing(column) for column in columns], axis=0)
    label = " and ".join(Provenance.of(data).label(str(column.name)) for column in columns)
    if (lacking := ~is_missing & (np.append(counts, 0)[of_row] == 0)).any():
        answers = zip(*(map(answer_text, column[lacking]) for column in columns), strict=True)
        raise DataError(
            f"The margin of {listing(names)} has no one at "
            f"{listing(dict.fromkeys(map(', '.join, answers)))}, which {lacking.sum():,} "
            f"respondents gave. Its levels are {listing(levels)}. Recode one side, or declare "
            "those answers missing."
        )
    has_people = counts > 0
    place = np.where(is_missing, has_people.sum(), (np.cumsum(has_people) - 1)[of_row])
    return RakingTarget(
        label=label,
        levels=[level for level, kept in zip(levels, has_people, strict=True) if kept],
        shares=counts[has_people] / counts.sum(),
        of_row=place,
    )


def _level_codes(column: pd.Series, levels: Sequence[object]) -> tuple[Ints, Ints, list[str]]:
    """Numbers for the rows' answers and for a margin's levels, and the words for the latter."""
    answers = frames.as_answers(column)
    places = np.array(values.positions(answers.categories, levels))
    words = [
        str(answers.categories[k]) if k >= 0 else answer_text(level)
        for k, level in zip(places, levels, strict=True)
    ]
    unknown = len(answers.categories) + pd.factorize(np.array(words))[0]
    return answers.codes.astype(np.intp), np.where(places >= 0, places, unknown), words


def _cell_of_row(cells: Sequence[Ints], rows: Sequence[Ints]) -> Ints:
    """Given each variable's codes on both sides; −1 for a row that is in no cell."""
    if len(cells) > 1:
        as_index = pd.MultiIndex.from_arrays
        return np.asarray(as_index(cells).get_indexer(as_index(rows)))
    places = np.full(max(cells[0].max(), rows[0].max()) + 2, -1)
    places[cells[0]] = np.arange(len(cells[0]))
    return places.take(rows[0])


def _given(data: pd.DataFrame, key: Any, margin: Any) -> tuple[RakingTarget, float]:
    """A margin as the user wrote it, and what it adds up to."""
    names = listed(key)
    if not isinstance(margin, Mapping | pd.Series) or not len(margin):
        raise OptionError(f"The margin of {listing(names)} must give each level a count or share.")
    cells = [level if isinstance(level, tuple) else (level,) for level, _ in margin.items()]
    counts = np.array([count for _, count in margin.items()])
    if counts.dtype.kind not in "iuf" or not np.all(np.isfinite(counts) & (counts >= 0)):
        raise OptionError(f"The margin of {listing(names)} must have numbers, none negative.")
    if any(len(cell) != len(names) for cell in cells):
        raise OptionError(f"Each level of {listing(names)} needs one answer for each variable.")
    parts = zip(names, zip(*cells, strict=True), strict=True)
    coded = [_level_codes(frames.column(data, name), levels) for name, levels in parts]
    theirs, ours, words = zip(*coded, strict=True)
    if len(set(zip(*ours, strict=True))) < len(cells):
        raise OptionError(f"The margin of {listing(names)} gives some level twice.")
    of_row = _cell_of_row(ours, theirs)
    levels = [", ".join(cell) for cell in zip(*words, strict=True)]
    return _answered(data, names, levels, counts.astype(float), of_row), float(counts.sum())


def _total(sums: Mapping[str, float]) -> float | None:
    """Margins that add up to 1 or 100 are shares. The others must count the same people."""
    counts = {
        label: total
        for label, total in sums.items()
        if not np.isclose(total, [1, 100], rtol=_ROUNDING).any()
    }
    if short := [label for label, total in counts.items() if total < 100]:
        raise DataError(
            f"The margin of {short[0]} adds up to {counts[short[0]]:g}. Shares add up to 1 or to "
            "100; is a level left out?"
        )
    if counts and max(counts.values()) > (1 + _ROUNDING) * min(counts.values()):
        each = "; ".join(f"{label}: {total:,.0f}" for label, total in counts.items())
        raise DataError(
            f"These margins count different people ({each}). If one is for part of the population "
            "and should hold for all of it, give that one as shares."
        )
    return next(iter(counts.values()), None)


def _of_mapping(data: pd.DataFrame, margins: Mapping[Any, Any]) -> Targets:
    found = [_given(data, key, margin) for key, margin in margins.items()]
    total = _total({target.label: own for target, own in found})
    return Targets([target for target, _ in found], total)


def _in_order(cells: pd.DataFrame, population: Population) -> Ints:
    """The cells' places, with each variable's levels as the population's table listed them."""
    listed_levels = {name: x for block in population.blocks for name, x in block.order.items()}
    ranks = []
    for name, column in cells.items():
        answers = frames.as_answers(column)
        own = listed_levels.get(frames.spelling(name, listed_levels) or name, [])
        places = pd.Index(own, dtype=object).get_indexer(answers.categories)
        is_recoded = answers.ordered or (places < 0).any()
        ranks.append(answers.codes if is_recoded else places[answers.codes])
    return np.lexsort(ranks[::-1])


def _of_population(data: pd.DataFrame, population: Population, names: Sequence[str]) -> Targets:
    """The chosen areas together. Each area's shares count for its number of people."""
    if unknown := [x for x in names if not frames.spelling(x, population.variables)]:
        raise OptionError(
            f"The population has no margin of {listing(unknown)}. It has "
            f"{listing(population.variables)}."
        )
    people = population.sizes[population.chosen]
    margins = population.respelt(names).margins_of(names)
    found = []
    for cells, shares in zip(margins.cells, margins.shares, strict=True):
        order = _in_order(cells, population)
        cells, shares = cells.iloc[order], shares[:, order]
        levels = [", ".join(map(answer_text, cell)) for cell in cells.itertuples(index=False)]
        of_row = raking.cell_of_row(data, cells, "the survey")
        found.append(_answered(data, list(cells.columns), levels, people @ shares, of_row))
    return Targets(found, float(population.people().sum()) if population.is_counted else None)


def _long_table(table: pd.DataFrame) -> dict[str, pd.Series]:
    variable, level, count = (
        frames.column(table, name, "the margins") for name in ("variable", "level", "count")
    )
    if variable.to_frame().assign(level=level).duplicated().any():
        raise OptionError(
            "The margins give some level more than once. If they are those of several areas, "
            "make an ss.Population of them, and pass that."
        )
    counts = pd.Series(count.to_numpy(), index=level.astype(object))
    return {str(name): counts[(variable == name).to_numpy()] for name in variable.unique()}


def read_targets(data: pd.DataFrame, margins: Any, variables: Sequence[str] | None) -> Targets:
    """For these rows. By default, a population gives every margin that the survey has too."""
    if isinstance(margins, Population):
        shared = [x for x in margins.variables if frames.spelling(x, data.columns)]
        if not (names := shared if variables is None else listed(variables)):
            raise OptionError(
                f"The survey has none of the population's variables: {listing(margins.variables)}."
            )
        return _of_population(data, margins, names)
    if not isinstance(margins, Mapping):
        margins = _long_table(frames.as_frame(margins, "The margins"))
    if variables is not None:
        if unknown := [name for name in listed(variables) if name not in margins]:
            raise OptionError(f"There is no margin of {listing(unknown)}.")
        margins = {name: margins[name] for name in listed(variables)}
    if not margins:
        raise OptionError("Give at least one margin.")
    return _of_mapping(data, margins)
