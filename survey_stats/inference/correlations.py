"""Correlation tables, weighted and with design-based tests where the survey has a design."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from survey_stats.core import limits, options
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import DataError, OptionError, check_choice, check_level, listing
from survey_stats.core.provenance import Provenance
from survey_stats.core.settings import settings
from survey_stats.designs.sample import Sample
from survey_stats.designs.sampling import Sampling
from survey_stats.designs.survey import Data
from survey_stats.display.cells import STARS, Stars, fixed
from survey_stats.display.table import Publishable, Row, Table
from survey_stats.estimation.fit import Fit
from survey_stats.formula import screening, values
from survey_stats.formula.values import Value
from survey_stats.inference.respondents import (
    chosen_columns,
    design_notes,
    linearised,
    respondents,
)

_COLUMNS = ["variable", "other", "nobs", "estimate", "std_error", "statistic", "p_value"]


@dataclass(frozen=True, repr=False, eq=False)
class Correlations(Publishable):
    """The result of `correlations`."""

    names: tuple[str, ...]
    method: str
    record: Provenance
    notes: tuple[str, ...]
    _table: pd.DataFrame

    def tidy(self) -> pd.DataFrame:
        """One row per pair, keyed by ``variable`` and ``other``."""
        return self.record.marked(self._table)

    def matrix(self) -> pd.DataFrame:
        square = np.eye(len(self.names))
        above = np.triu_indices(len(square), 1)
        square[above] = square.T[above] = self._table["estimate"]
        return pd.DataFrame(square, self.names, self.names)

    def summary(self, digits: int = 2, stars: Sequence[float] = STARS) -> Table:
        """The lower triangle, with numbered columns."""
        marks = Stars.of(stars)
        cells = {
            (row.other, row.variable): fixed(row.estimate, digits, marks(row.p_value))
            for row in self._table.itertuples()
        }
        rows = (
            Row((f"({i + 1}) {self.record.label(name)}", *(cells[name, x] for x in self.names[:i])))
            for i, name in enumerate(self.names)
        )
        header = ("", *(f"({i})" for i in range(1, len(self.names))))
        title, notes = f"{self.method.capitalize()} correlations", (*self.notes, *marks.notes)
        return Table(title, header, tuple(rows), self.record.caveats, notes)


def _scores(name: str, value: Value, method: str) -> Floats | None:
    """A column as numbers, if it has them. Ordered answers have ranks, but no distances."""
    if not values.is_text(value):
        return values.numbers(value)
    if (coded := values.zero_one(value)) is None and value.ordered and method == "spearman":
        screening.screen_scale(name, value)
        return np.where(value.codes < 0, np.nan, value.codes)
    return coded


def _ranks(x: Floats, weights: Floats) -> Floats:
    """The weight below each value, and half of that at it."""
    _, codes = np.unique(x, return_inverse=True)
    totals = np.bincount(codes, weights)
    return np.asarray((np.cumsum(totals) - totals / 2)[codes])


def _pair(pair: Floats, sample: Sample, method: str, level: float) -> list[float]:
    """n, r, its error, its test, and an interval made on Fisher's z."""
    known = ~np.isnan(pair).any(axis=0)
    n, w, pair = int(known.sum()), sample.weights[known], pair[:, known]
    if n < settings.min_cell or not np.ptp(pair, axis=1).all():
        return [n, *[np.nan] * 6]
    w = w / w.sum()
    scores = np.array([_ranks(x, w) for x in pair]) if method == "spearman" else pair
    scores = scores - (scores @ w)[:, None]
    spreads = np.sqrt(scores**2 @ w)
    a, b = scores / spreads[:, None]
    r = np.clip(w @ (a * b), -1, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        if sample.sampling.method == "classical":
            error = np.sqrt((1 - r**2) / (n - 2))
            test = [r / error, 2 * stats.t.sf(abs(r / error), n - 2)]
            # Bonett and Wright's variance for ranks.
            margin = special.ndtri((1 + level) / 2) * np.sqrt(
                (1 + (method == "spearman") * r**2 / 2) / (n - 3)
            )
        else:
            own = a * b - r * (a**2 + b**2) / 2
            if method == "spearman":  # A respondent also moves everyone else's rank.
                for x, other, spread in zip(pair, (b - r * a, a - r * b), spreads, strict=True):
                    own += _ranks(-x, w * other) / spread
                own -= w @ own
            influence = np.zeros((len(sample.weights), 1))
            influence[known, 0] = w * own
            spread = linearised(np.array([r]), influence, sample)
            error = spread.root[0, 0]
            test = spread.wald(spread.centre, spread.root[0], level).loc[0, _COLUMNS[-2:]].tolist()
            margin = spread.critical(level) * error / (1 - r**2)
        return [n, r, error, *test, *np.tanh(np.arctanh(r) + margin * np.array([-1, 1]))]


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
    found = {n: _scores(n, x, method) for n, x in chosen_columns(data, sample, variables).items()}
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
        [a, b, *_pair(np.array([scores[a], scores[b]]), sample, method, level)]
        for a, b in combinations(scores, 2)
    ]
    table = pd.DataFrame(rows, columns=[*_COLUMNS, "conf_low", "conf_high"])
    low, high = table["nobs"].min(), table["nobs"].max()
    notes.insert(
        0, f"N = {low:,}." if low == high else f"Pairs of answers: N from {low:,} to {high:,}."
    )
    if table["estimate"].isna().any():
        notes.append(
            f"Blank: a variable is constant, or fewer than {settings.min_cell} answered both."
        )
    return Correlations(tuple(scores), method, sample.provenance, tuple(notes), table)
