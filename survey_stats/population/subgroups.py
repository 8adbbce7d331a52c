"""The subgroups of ``by=``: which of the population's cells, and which respondents, are in each."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.arrays import Ints
from survey_stats.core.errors import PopulationError
from survey_stats.formula import values
from survey_stats.models.specification import Specification
from survey_stats.population import raking
from survey_stats.population.population import Population


def from_predictors(name: str, spec: Specification, population: Population) -> pd.Series:
    """For a survey that lacks the variable: its value, if the model's own variables settle it."""
    cells = next(block.cells for block in population.blocks if name in block.cells)
    known = [column for column in cells if column in spec.variables]
    table = cells[[*known, name]].dropna().drop_duplicates()
    if not known or table.duplicated(known).any():
        spec.sample.provenance.check_held(name)
        raise PopulationError(
            f"by={name!r} needs that column in the survey too, to learn how its subgroups differ. "
            "Recode the survey's question to this name, with the population's levels."
        )
    rows = raking.cell_of_row(spec.sample.data, table[known], "the survey")
    return pd.Series(table[name].array.take(rows, allow_fill=True), name=name)


@dataclass(frozen=True, kw_only=True)
class Subgroups:
    column: str
    levels: tuple[str, ...]
    of_cell: Ints
    of_row: Ints
    """-1 for a respondent whose subgroup is unknown."""

    @classmethod
    def of(cls, in_cells: pd.Series, in_survey: pd.Series) -> "Subgroups":
        """The levels go in the survey's order, or in that of their numbers."""
        answers = frames.as_answers(in_cells).remove_unused_categories()
        if not frames.is_numeric(in_cells):
            order = frames.as_answers(in_survey).categories
            places = np.argsort(values.positions(order, answers.categories), kind="stable")
            answers = answers.reorder_categories(answers.categories[places])
        _, first_cells = np.unique(answers.codes, return_index=True)
        of_row = raking.positions(in_survey, in_cells.iloc[first_cells], "the survey")
        if (of_row < 0).all():
            raise PopulationError(f"No respondent has a level of {in_cells.name!r}.")
        return cls(
            column=str(in_cells.name),
            levels=tuple(answers.categories),
            of_cell=answers.codes.astype(np.intp),
            of_row=of_row,
        )

    def labelled(self, codes: Ints) -> pd.Categorical:
        return pd.Categorical.from_codes(codes, pd.Index(self.levels, dtype=object))
