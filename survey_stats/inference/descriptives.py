"""Variables' definitions, with their N, and their mean and SD or their shares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survey_stats.core import options
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import DataError
from survey_stats.core.provenance import Provenance
from survey_stats.core.settings import settings
from survey_stats.designs.sampling import Sampling
from survey_stats.designs.survey import Data
from survey_stats.display.cells import fixed, number
from survey_stats.display.table import Publishable, Row, Table
from survey_stats.estimation.fit import Fit
from survey_stats.formula import screening, values
from survey_stats.formula.values import Value
from survey_stats.inference.respondents import (
    MOST_LEVELS,
    chosen_columns,
    design_notes,
    moments,
    respondents,
)


@dataclass(frozen=True, repr=False, eq=False)
class Descriptives(Publishable):
    """The result of `descriptives`."""

    record: Provenance
    notes: tuple[str, ...]
    _table: pd.DataFrame

    def tidy(self) -> pd.DataFrame:
        """Per ``variable`` and ``level``: ``nobs``, ``mean`` (a level's share) and ``sd``."""
        return self.record.marked(self._table)

    def summary(self, digits: int = 3) -> Table:
        record, rows = self.record, []
        defined = any(name in record.descriptions for name in self._table["variable"])
        for name, part in self._table.groupby("variable", sort=False):
            stub = (record.label(name), *[record.descriptions.get(name, "")] * defined)
            if part["level"].iloc[0]:
                rows.append(Row((*stub, fixed(part["nobs"].sum())), "heading"))
            for row in part.itertuples():
                figures = (fixed(row.nobs), number(row.mean, digits), number(row.sd, digits))
                first = (row.level, *[""] * defined) if row.level else stub
                rows.append(Row((*first, *figures), "indented" if row.level else "plain"))
        header = ("Variable", *["Description"] * defined, "N", "Mean", "SD")
        title = "Definitions and descriptive statistics" if defined else "Descriptive statistics"
        return Table(title, header, tuple(rows), record.caveats, self.notes, 1 + defined)


def _rows(name: str, value: Value, weights: Floats) -> Iterator[tuple[str, str, int, float, float]]:
    x = values.zero_one(value) if values.is_text(value) else values.numbers(value)
    known = np.asarray(~pd.isna(value))
    if known.sum() < settings.min_cell:
        yield name, "", int(known.sum()), np.nan, np.nan
    elif x is not None:
        if np.isinf(x).any():
            raise DataError(f"Column {name!r} is infinite in {np.isinf(x).sum():,} rows.")
        yield name, "", int(known.sum()), *moments(x[known], weights[known])
    else:
        answers = value[known].remove_unused_categories()
        if len(answers.categories) > min(MOST_LEVELS, len(answers) / 2):
            screening.screen_text(name, answers)
            raise DataError(
                f"Column {name!r} has {len(answers.categories):,} different answers, like an ID or "
                "free text, and a table of them would show respondents. Name others with "
                "variables=."
            )
        counts, totals = np.bincount(answers.codes), np.bincount(answers.codes, weights[known])
        # A rare answer, as to "Other, please specify", could show who gave it.
        rare = counts < settings.min_cell
        for j in np.flatnonzero(~rare):
            yield name, answers.categories[j], int(counts[j]), totals[j] / totals.sum(), np.nan
        if rare.any():
            pooled = f"Answers that fewer than {settings.min_cell} gave"
            yield name, pooled, int(counts[rare].sum()), totals[rare].sum() / totals.sum(), np.nan


@options.taking(Sampling)
def descriptives(
    data: Data | Fit,
    variables: str | Sequence[str] | None = None,
    **design: Any,
) -> Descriptives:
    """Describe each variable among the respondents who answered it.

    Parameters
    ----------
    data
        A frame or a design; or a fit, for its own rows, weights and variables.
    variables
        By default those that have labels, or else all.
    **design

    Returns
    -------
    Descriptives

    Examples
    --------
    >>> survey = pd.DataFrame({"age": [20, 40] * 5, "w": [3, 1] * 5})
    >>> descriptives(survey, weights="w").tidy()[["variable", "nobs", "mean"]].to_dict("records")
    [{'variable': 'age', 'nobs': 10, 'mean': 25.0}]
    """
    sample = respondents(data, design)
    columns = chosen_columns(data, sample, variables)
    rows = [row for name, value in columns.items() for row in _rows(name, value, sample.weights)]
    table = pd.DataFrame(rows, columns=["variable", "level", "nobs", "mean", "sd"])
    notes = design_notes(sample, errors=False)
    if any(values.is_text(x) or values.zero_one(x) is not None for x in columns.values()):
        notes.insert(0, "The mean of a yes/no variable or of a level is its share.")
    if table["mean"].isna().any():
        notes.append(f"Figures from fewer than {settings.min_cell} respondents are not shown.")
    return Descriptives(sample.provenance, tuple(notes), table)
