"""Variables' definitions, with their N, and their mean and SD or their shares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survey_stats.core import options
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import DataError
from survey_stats.core.settings import settings
from survey_stats.designs.sampling import Sampling
from survey_stats.designs.survey import Data
from survey_stats.display.cells import fixed, number
from survey_stats.display.table import Row, Table
from survey_stats.estimation.fit import Fit
from survey_stats.formula import screening, values
from survey_stats.formula.values import Value
from survey_stats.inference.respondents import (
    MOST_LEVELS,
    SampleStatistics,
    as_numbers,
    chosen_columns,
    design_notes,
    moments,
    respondents,
)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Descriptives(SampleStatistics):
    """The result of `descriptives`.

    ``tidy()`` has, per ``variable`` and ``level``: ``nobs``, ``mean`` (a level's share) and ``sd``.
    """

    def summary(self, digits: int = 3) -> Table:
        """Lay the figures out as a table, with the variables' descriptions if they have any.

        Parameters
        ----------
        digits
            How many decimals.

        Returns
        -------
        Table

        Examples
        --------
        >>> survey = pd.DataFrame({"age": [20, 40] * 5})
        >>> descriptives(survey).summary(digits=1).rows[0].cells
        ('age', '10', '30.0', '10.5')
        """
        descriptions = self._provenance.descriptions
        is_described = any(name in descriptions for name in self._figures["variable"])

        def stub(label: str, description: str = "") -> tuple[str, ...]:
            return (label, description) if is_described else (label,)

        rows = []
        for name, part in self._figures.groupby("variable", sort=False):
            variable = stub(self._provenance.label(name), descriptions.get(name, ""))
            if part["level"].iloc[0]:
                rows.append(Row((*variable, fixed(part["nobs"].sum())), "heading"))
            for row in part.itertuples():
                figures = (fixed(row.nobs), number(row.mean, digits), number(row.sd, digits))
                if row.level:
                    rows.append(Row((*stub(row.level), *figures), "indented"))
                else:
                    rows.append(Row((*variable, *figures)))
        title = (
            "Definitions and descriptive statistics" if is_described else "Descriptive statistics"
        )
        stub_header = stub("Variable", "Description")
        header = (*stub_header, "N", "Mean", "SD")
        return self._laid_out(title, header, rows, notes=self.notes, stub=len(stub_header))


class _Description(NamedTuple):
    """A row of ``tidy()``."""

    variable: str
    level: str
    nobs: int
    mean: float = np.nan
    sd: float = np.nan


def _describe_levels(name: str, answers: pd.Categorical, weights: Floats) -> Iterator[_Description]:
    if len(answers.categories) > min(MOST_LEVELS, len(answers) / 2):
        screening.screen_text(name, answers)
        raise DataError(
            f"Column {name!r} has {len(answers.categories):,} different answers, like an ID or "
            "free text, and a table of them would show respondents. Name others with variables=."
        )
    counts = np.bincount(answers.codes)
    totals = np.bincount(answers.codes, weights)
    # A rare answer, as to "Other, please specify", could show who gave it.
    rare = counts < settings.min_cell
    for j in np.flatnonzero(~rare):
        share = totals[j] / totals.sum()
        yield _Description(name, answers.categories[j], nobs=int(counts[j]), mean=share)
    if rare.any():
        pooled = f"Answers that fewer than {settings.min_cell} gave"
        share = totals[rare].sum() / totals.sum()
        yield _Description(name, pooled, nobs=int(counts[rare].sum()), mean=share)


def _describe(name: str, value: Value, weights: Floats) -> Iterator[_Description]:
    x = as_numbers(value)
    known = np.asarray(~pd.isna(value))
    nobs = int(known.sum())
    if nobs < settings.min_cell:
        yield _Description(name, level="", nobs=nobs)
    elif x is None:
        yield from _describe_levels(name, value[known].remove_unused_categories(), weights[known])
    elif np.isinf(x).any():
        raise DataError(f"Column {name!r} is infinite in {np.isinf(x).sum():,} rows.")
    else:
        mean, sd = moments(x[known], weights[known])
        yield _Description(name, level="", nobs=nobs, mean=mean, sd=sd)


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
        Its ``tidy()`` has each variable's ``nobs``, ``mean`` and ``sd``, and each level's share.

    Examples
    --------
    >>> survey = pd.DataFrame({"age": [20, 40] * 5, "w": [3, 1] * 5})
    >>> descriptives(survey, weights="w").tidy()[["variable", "nobs", "mean"]].to_dict("records")
    [{'variable': 'age', 'nobs': 10, 'mean': 25.0}]
    """
    sample = respondents(data, design)
    columns = chosen_columns(data, sample, variables)
    rows = [
        row for name, value in columns.items() for row in _describe(name, value, sample.weights)
    ]
    table = pd.DataFrame(rows, columns=_Description._fields)
    notes = design_notes(sample, errors=False)
    if any(values.is_text(x) or values.zero_one(x) is not None for x in columns.values()):
        notes.insert(0, "The mean of a yes/no variable or of a level is its share.")
    if table["mean"].isna().any():
        notes.append(f"Figures from fewer than {settings.min_cell} respondents are not shown.")
    return Descriptives._of(sample, table, notes)
