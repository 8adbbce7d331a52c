"""Correlation tables, weighted and with design-based tests where the survey has a design."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

from survey_stats.core import limits, options
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import DataError, OptionError, check_choice, check_level, listing
from survey_stats.core.settings import settings
from survey_stats.designs.sample import Sample
from survey_stats.designs.sampling import Sampling
from survey_stats.designs.survey import Data
from survey_stats.display.cells import STARS, Stars, fixed
from survey_stats.display.table import Row, Table
from survey_stats.estimation.fit import Fit
from survey_stats.formula import screening, values
from survey_stats.formula.values import Value
from survey_stats.inference.respondents import (
    SampleStatistics,
    as_numbers,
    chosen_columns,
    correlation_influence,
    correlation_matrix,
    design_notes,
    linearised,
    respondents,
)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Correlations(SampleStatistics):
    """The result of `correlations`. ``tidy()`` has a row per ``variable`` and ``other``."""

    names: tuple[str, ...]
    method: str

    def matrix(self) -> pd.DataFrame:
        """Give the correlations as a square matrix.

        Returns
        -------
        DataFrame
            With a row and a column for each variable.

        Examples
        --------
        >>> survey = pd.DataFrame({"a": [0, 0, 0, 1, 1, 1] * 2, "b": [0, 0, 1, 0, 1, 1] * 2})
        >>> correlations(survey).matrix().round(2).to_numpy().tolist()
        [[1.0, 0.33], [0.33, 1.0]]
        """
        square = correlation_matrix(self._figures["estimate"].to_numpy(), len(self.names))
        return pd.DataFrame(square, index=self.names, columns=self.names)

    def summary(self, digits: int = 2, stars: Sequence[float] = STARS) -> Table:
        """Lay out the lower triangle, with numbered columns.

        Parameters
        ----------
        digits
            How many decimals.
        stars
            The significance levels; an empty list for none.

        Returns
        -------
        Table

        Examples
        --------
        >>> survey = pd.DataFrame({"a": [0, 0, 0, 1, 1, 1] * 2, "b": [0, 0, 1, 0, 1, 1] * 2})
        >>> correlations(survey).summary(digits=3).rows[1].cells
        ('(2) b', '0.333')
        """
        marks = Stars.of(stars)
        cells = {
            (row.other, row.variable): fixed(row.estimate, digits, marks(row.p_value))
            for row in self._figures.itertuples()
        }
        rows = []
        for i, name in enumerate(self.names):
            label = f"({i + 1}) {self._provenance.label(name)}"
            rows.append(Row((label, *(cells[name, earlier] for earlier in self.names[:i]))))
        header = ("", *(f"({i})" for i in range(1, len(self.names))))
        title = f"{self.method.capitalize()} correlations"
        return self._laid_out(title, header, rows, notes=(*self.notes, *marks.notes))


class _Correlation(NamedTuple):
    """A pair's figures in ``tidy()``."""

    nobs: int
    estimate: float = np.nan
    std_error: float = np.nan
    statistic: float = np.nan
    p_value: float = np.nan
    conf_low: float = np.nan
    conf_high: float = np.nan


class _Inference(NamedTuple):
    std_error: float
    statistic: float
    p_value: float
    margin: float
    """Half the width of the interval, on the scale of Fisher's z."""


def _scores(name: str, value: Value, method: str) -> Floats | None:
    """A column as numbers, if it has them. Ordered answers have ranks, but no distances."""
    x = as_numbers(value)
    if x is None and values.is_text(value) and value.ordered and method == "spearman":
        screening.screen_scale(name, value)
        return np.where(value.codes < 0, np.nan, value.codes)
    return x


def _ranks(x: Floats, weights: Floats) -> Floats:
    """The weight below each value, and half of that at it."""
    _, codes = np.unique(x, return_inverse=True)
    totals = np.bincount(codes, weights)
    return np.asarray((np.cumsum(totals) - totals / 2)[codes])


def _classical(r: float, n: int, *, method: str, level: float) -> _Inference:
    error = np.sqrt((1 - r**2) / (n - 2))
    t = r / error
    # Bonett and Wright's variance for ranks.
    inflation = 1 + r**2 / 2 if method == "spearman" else 1
    margin = special.ndtri((1 + level) / 2) * np.sqrt(inflation / (n - 3))
    return _Inference(error, statistic=t, p_value=2 * stats.t.sf(abs(t), n - 2), margin=margin)


def _design_based(r: float, influence: Floats, sample: Sample, level: float) -> _Inference:
    uncertainty = linearised(np.array([r]), influence[:, None], sample)
    error = uncertainty.root[0, 0]
    test = uncertainty.wald(uncertainty.centre, uncertainty.root[0], level).loc[0]
    margin = uncertainty.critical(level) * error / (1 - r**2)
    return _Inference(error, statistic=test["statistic"], p_value=test["p_value"], margin=margin)


def _correlate(pair: Floats, sample: Sample, *, method: str, level: float) -> _Correlation:
    """Of the two rows of ``pair``, with an interval made on Fisher's z."""
    known = ~np.isnan(pair).any(axis=0)
    n = int(known.sum())
    pair = pair[:, known]
    if n < settings.min_cell or not np.ptp(pair, axis=1).all():
        return _Correlation(nobs=n)
    weights = sample.weights[known] / sample.weights[known].sum()
    scores = np.array([_ranks(x, weights) for x in pair]) if method == "spearman" else pair
    centred = scores - (scores @ weights)[:, None]
    sd = np.sqrt(centred**2 @ weights)
    a, b = centred / sd[:, None]
    r = np.clip(weights @ (a * b), -1, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        if sample.sampling.method == "classical":
            inference = _classical(r, n, method=method, level=level)
        else:
            of_row = correlation_influence(a, b, r)
            if method == "spearman":  # A respondent also moves everyone else's rank.
                of_row += _ranks(-pair[0], weights * (b - r * a)) / sd[0]
                of_row += _ranks(-pair[1], weights * (a - r * b)) / sd[1]
                of_row -= weights @ of_row
            influence = np.zeros(len(sample.weights))
            influence[known] = weights * of_row
            inference = _design_based(r, influence, sample, level)
        low, high = np.tanh(np.arctanh(r) + inference.margin * np.array([-1, 1]))
    return _Correlation(
        nobs=n,
        estimate=r,
        std_error=inference.std_error,
        statistic=inference.statistic,
        p_value=inference.p_value,
        conf_low=low,
        conf_high=high,
    )


def _size_note(counts: pd.Series) -> str:
    if counts.min() == counts.max():
        return f"N = {counts.min():,}."
    return f"Pairs of answers: N from {counts.min():,} to {counts.max():,}."


@options.taking(Sampling)
def correlations(
    data: Data | Fit,
    variables: str | Sequence[str] | None = None,
    *,
    method: str = "pearson",
    level: float = 0.95,
    **design: Any,
) -> Correlations:
    """Correlate each pair of numbers or yes/no variables, among those who answered both.

    Parameters
    ----------
    data, variables
        As for `survey_stats.descriptives`.
    method
        "pearson", or "spearman", which also takes ordered answers.
    level
        Of the intervals.
    **design

    Returns
    -------
    Correlations
        With ``tidy()`` and ``matrix()``.

    Examples
    --------
    >>> survey = pd.DataFrame({"a": [0, 0, 0, 1, 1, 1] * 2, "b": [0, 0, 1, 0, 1, 1] * 2})
    >>> correlations(survey).tidy()["estimate"].round(4).tolist()
    [0.3333]
    """
    check_choice("method", method, ["pearson", "spearman"])
    check_level(level)
    sample = respondents(data, design)
    columns = chosen_columns(data, sample, variables)
    found = {name: _scores(name, value, method) for name, value in columns.items()}
    scores = {name: x for name, x in found.items() if x is not None and not np.isinf(x).any()}
    notes = design_notes(sample)
    if others := [name for name in found if name not in scores]:
        if variables is not None:
            raise DataError(
                f"{listing(others)} must be finite numbers or yes/no to be correlated. Recode "
                'them, or order their levels and use method="spearman".'
            )
        notes.append(
            f"Left out, as they are not numbers: {listing(map(sample.provenance.label, others))}."
        )
    if len(scores) < 2:
        raise OptionError("A correlation needs two or more numbers or yes/no variables.")
    limits.CORRELATED.check(len(scores), "This table", "Name fewer with variables=.")
    rows = [
        [a, b, *_correlate(np.array([scores[a], scores[b]]), sample, method=method, level=level)]
        for a, b in combinations(scores, 2)
    ]
    table = pd.DataFrame(rows, columns=["variable", "other", *_Correlation._fields])
    notes.insert(0, _size_note(table["nobs"]))
    if table["estimate"].isna().any():
        notes.append(
            f"Blank: a variable is constant, or fewer than {settings.min_cell} answered both."
        )
    return Correlations._of(sample, table, notes, names=tuple(scores), method=method)
