"""Reading a long table of margins, or a table of cells, into areas and blocks of counts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from pandas.api import types

from survey_stats.core import frames, limits
from survey_stats.core.answers import is_total
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.errors import PopulationError, listing, suggestion
from survey_stats.data import numerals
from survey_stats.geography.territory import area_codes


@dataclass(frozen=True)
class CountBlock:
    """Variables whose joint distribution is known in each area. Blocks are independent."""

    cells: pd.DataFrame
    counts: Floats
    """Areas by cells."""
    order: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The levels of each variable in plain text, as the table first lists them."""

    def among(self, names: Collection[str]) -> list[str]:
        """Its variables that have these names."""
        return [name for name in self.cells.columns if name in names]

    def known(self, variables: Collection[str]) -> Mask:
        """The cells in which none of these variables is missing."""
        missing = [frames.is_missing(self.cells[name]) for name in variables]
        return np.asarray(~np.any(missing, axis=0))


def _area_codes(values: pd.Series) -> tuple[Ints, pd.Index]:
    """Each row's area, and the areas in order of appearance. FIPS codes get their zeros back."""
    answers = frames.as_answers(values)
    if (answers.codes < 0).any():
        raise PopulationError(f"{np.sum(answers.codes < 0):,} rows have no {values.name!r}.")
    rows, used = pd.factorize(answers.codes)
    return rows, area_codes(str(values.name), answers.categories[used], frames.is_numeric(values))


def _counts(values: pd.Series) -> Floats:
    if not frames.is_numeric(values):
        levels = pd.Series(frames.as_answers(values).categories, dtype="string[pyarrow]")
        words = levels[~numerals.are_numerals(levels, ".")]
        raise PopulationError(
            f"The column {values.name!r} must be numbers, but it is text, such as "
            f"{listing(words if len(words) else levels, 4)}."
        )
    counts = frames.as_floats(values)
    if (bad := (counts < 0) | np.isinf(counts)).any():
        raise PopulationError(
            f"The column {values.name!r} is negative or infinite in {bad.sum():,} rows, such as "
            f"{counts[bad][0]:g}. The Census Bureau writes such codes where it has no estimate."
        )
    return counts


def _attributes(table: pd.DataFrame, rows: Ints, index: pd.Index) -> tuple[pd.DataFrame, list[str]]:
    """The columns that have one value per area, and the names of the others."""
    table = table.copy(deep=False)
    varying = []
    for name in table.columns:
        answers = frames.as_answers(frames.column(table, name))
        codes = pd.Series(answers.codes)
        is_larger_unit = len(answers.categories) <= len(index) / 2
        if codes.where(codes >= 0).groupby(rows).nunique().max() > 1:
            varying.append(name)
        elif is_larger_unit and types.infer_dtype(table[name]) == "string":
            table[name] = answers.astype("str")  # A larger unit has one spelling.
    constant = table.drop(columns=varying).groupby(rows).first()
    return constant.reindex(range(len(index))).set_axis(index), varying


def _listed_levels(table: pd.DataFrame) -> dict[str, list[str]]:
    """Of the columns of plain text. Numbers and declared levels have an order of their own."""
    found = {}
    for name, column in table.items():
        if not (frames.is_numeric(column) or isinstance(column.dtype, pd.CategoricalDtype)):
            answers = frames.as_answers(column)
            found[name] = list(answers.categories[pd.unique(answers.codes[answers.codes >= 0])])
    return found


def read_margins(margins: pd.DataFrame, area: str) -> tuple[pd.DataFrame, dict[str, CountBlock]]:
    """The areas with their attributes, and one block per variable."""
    names = [area, "variable", "level", "count"]
    margins = frames.respelt(margins, names)
    areas, variable, level, count = (frames.column(margins, name, "the margins") for name in names)
    if margins.empty:
        raise PopulationError("The margins have no rows.")
    rows, index = _area_codes(areas)
    counts = _counts(count)
    variables = frames.as_answers(variable).remove_unused_categories()
    if (blank := (variables.codes < 0) | frames.is_missing(level)).any():
        raise PopulationError(
            f"{blank.sum():,} rows of the margins lack a variable or a level, the first for "
            f"{area} {index[rows[blank][0]]!r}. If the level is None or NA, read with ss.read."
        )
    attributes, varying = _attributes(margins.drop(columns=names), rows, index)
    if varying:
        raise PopulationError(
            f"Other columns of the margins describe the area, but {listing(varying)} changes "
            f"within one {area}. Drop it, or keep the rows for one of its values."
        )
    if both := [name for name in variables.categories if name in attributes.columns]:
        raise PopulationError(f"{listing(both)} is both a variable and a column of the margins.")
    blocks = {}
    for code, name in enumerate(variables.categories):
        chosen = variables.codes == code
        levels = frames.as_answers(level[chosen]).remove_unused_categories()
        limits.STORED.check(len(index) * len(levels.categories), f"The margin {name!r}")
        pairs = pd.MultiIndex.from_arrays([rows[chosen], levels.codes])
        if len(repeated := pairs[pairs.duplicated()]):
            row, place = repeated[0]
            raise PopulationError(
                f"The margins give {name} = {levels.categories[place]} more than once for "
                f"{area} {index[row]!r}. Remove the repeats, or add them up."
            )
        # A table that writes its zeros out has lost a row if it lacks one; others just omit them.
        absent = np.nan if (counts[chosen] == 0).any() else 0.0
        table = np.full((len(index), len(levels.categories)), absent)
        table[rows[chosen], levels.codes] = counts[chosen]
        distinct = pd.Categorical(levels.categories, levels.categories)
        cells = pd.DataFrame({name: numerals.retyped(distinct)})
        is_number = frames.is_numeric(cells[name])
        order = {} if is_number else _listed_levels(level[chosen].to_frame(name))
        blocks[name] = CountBlock(cells, table, order)
    return attributes, blocks


def read_cells(cells: pd.DataFrame, area: str, count: str) -> tuple[pd.DataFrame, CountBlock]:
    """The areas with their attributes, and one block. Repeated cells are added up."""
    cells = frames.respelt(cells, [area, count])
    areas, counts = (frames.column(cells, name, "the cells") for name in (area, count))
    if cells.empty:
        raise PopulationError("The cells have no rows.")
    rows, index = _area_codes(areas)
    others = cells.drop(columns=[area, count])
    attributes, varying = _attributes(others, rows, index)
    cell = np.zeros(len(cells), dtype=np.intp)
    if varying:
        cell = others.groupby(varying, dropna=False, observed=True).ngroup().to_numpy()
    _, first = np.unique(cell, return_index=True)
    limits.STORED.check(len(index) * len(first), "This table of cells", "Drop any ID column.")
    table = np.zeros((len(index), len(first)))
    np.add.at(table, (rows, cell), _counts(counts))
    distinct = others[varying].iloc[first].reset_index(drop=True)
    order = _listed_levels(distinct.iloc[np.argsort(first)])
    return attributes, CountBlock(distinct, table, order)


def read_total(total: str, areas: pd.DataFrame, blocks: dict[str, CountBlock]) -> pd.Series:
    """The number of people in each area, from a variable of the margins or from an attribute."""
    asked = total
    total = frames.spelling(total, [*areas.columns, *blocks]) or total
    if total in list(areas.columns):
        return pd.Series(_counts(areas[total]), areas.index, name=asked)
    if total not in list(blocks):
        raise PopulationError(f"total={total!r} is not in the margins. {suggestion(total, blocks)}")
    block = blocks[total]
    if len(block.cells) > 1 and any(map(is_total, block.cells[total])):
        raise PopulationError(
            f"{total!r} has a total among its levels, so people would count twice."
        )
    base = pd.Series(block.counts.sum(axis=1), areas.index, name=asked)
    return base.where(base > 0)
