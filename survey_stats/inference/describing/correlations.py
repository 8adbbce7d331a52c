"""Correlation tables, weighted and with design-based tests where the survey has a design."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from survey_stats.core import limits, options
from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.errors import DataError, OptionError, check_choice, check_level, listing
from survey_stats.core.settings import settings
from survey_stats.designs import linearisation
from survey_stats.designs.sample import Sample
from survey_stats.designs.sampling import Sampling
from survey_stats.display.cells import STARS, Stars, fixed
from survey_stats.display.table import Row, Table
from survey_stats.estimation.pooling import Pooled
from survey_stats.estimation.uncertainty import Asymptotic, two_sided
from survey_stats.formula import screening, values
from survey_stats.formula.values import Value
from survey_stats.inference.describing.association import weighted_ranks
from survey_stats.inference.describing.variables import Describable, DescribedSamples
from survey_stats.inference.respondents import (
    SampleStatistics,
    as_numbers,
    correlation_influence,
    correlation_matrix,
    linearised,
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


class _Standardised(NamedTuple):
    z: Floats
    sd: float


def _standardised(x: Floats, shares: Floats, method: str) -> _Standardised:
    """Under weights that add up to one."""
    scores = weighted_ranks(x, shares) if method == "spearman" else x
    z = scores - np.einsum("i,i", scores, shares)  # BLAS would wake its threads for too little.
    sd = np.sqrt(np.einsum("i,i,i", z, z, shares))
    z /= sd
    return _Standardised(z, sd)


def _product_moment(a: Floats, b: Floats, shares: Floats) -> np.float64:
    return np.float64(np.einsum("i,i,i", a, b, shares).clip(-1, 1))


class _Answers:
    """One sample's variables, among those of its rows that answered."""

    def __init__(
        self, scores: Mapping[str, Floats], sample: Sample, rows: Mask | slice, method: str
    ) -> None:
        self.sample, self.rows, self.method = sample, rows, method
        self.scores = {name: x[rows] for name, x in scores.items()}
        weights = sample.weights[rows]
        self.shares = weights / weights.sum()
        self.standardised = {
            name: _standardised(x, self.shares, method)
            for name, x in self.scores.items()
            if len(x) >= settings.min_cell and np.ptp(x)
        }
        """Of those that vary, among enough respondents."""

    def correlation_under(self, weights: Floats, pair: Sequence[str]) -> Floats:
        shares = weights[self.rows] / weights[self.rows].sum()
        a, b = (_standardised(self.scores[name], shares, self.method).z for name in pair)
        return np.array([_product_moment(a, b, shares)])


def _classical(r: float, n: int, *, method: str, level: float) -> _Inference:
    error = np.sqrt((1 - r**2) / (n - 2))
    t = r / error
    # Bonett and Wright's variance for ranks.
    inflation = 1 + r**2 / 2 if method == "spearman" else 1
    margin = special.ndtri((1 + level) / 2) * np.sqrt(inflation / (n - 3))
    return _Inference(error, statistic=t, p_value=two_sided(t, n - 2), margin=margin)


def _design_based(r: float, uncertainty: Asymptotic, level: float) -> _Inference:
    error = uncertainty.root[0, 0]
    statistic = r / error
    margin = uncertainty.critical(level) * error / (1 - r**2)
    return _Inference(
        error, statistic=statistic, p_value=two_sided(statistic, uncertainty.df), margin=margin
    )


def _correlate(answers: _Answers, pair: Sequence[str], level: float) -> _Correlation:
    """With an interval made on Fisher's z."""
    sample, shares, method = answers.sample, answers.shares, answers.method
    n = len(shares)
    if not all(name in answers.standardised for name in pair):
        return _Correlation(nobs=n)
    a, b = (answers.standardised[name] for name in pair)
    r = _product_moment(a.z, b.z, shares)

    with np.errstate(divide="ignore", invalid="ignore"):
        if sample.sampling.method == "classical":
            inference = _classical(r, n, method=method, level=level)
        else:
            of_row = correlation_influence(a.z, b.z, r)
            if method == "spearman":  # A respondent also moves everyone else's rank.
                x, y = (answers.scores[name] for name in pair)
                of_row += weighted_ranks(-x, shares * (b.z - r * a.z)) / a.sd
                of_row += weighted_ranks(-y, shares * (a.z - r * b.z)) / b.sd
                of_row -= shares @ of_row
            of_row *= shares
            influence = of_row
            if n < len(sample.weights):
                influence = np.zeros(len(sample.weights))
                influence[answers.rows] = of_row
            under = partial(answers.correlation_under, pair=pair)
            uncertainty = linearised(np.array([r]), influence[:, None], sample, under)
            inference = _design_based(r, uncertainty, level)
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


def _of_each_pair(
    scores: Mapping[str, Floats], sample: Sample, *, method: str, level: float
) -> list[_Correlation]:
    """Variables that everyone answered are standardised once, for all their pairs."""
    whole = {name: x for name, x in scores.items() if not np.isnan(x).any()}
    everyone = _Answers(whole, sample, slice(None), method)
    found = []
    for a, b in combinations(scores, 2):
        answers = everyone
        if not (a in whole and b in whole):
            rows = ~np.isnan(scores[a] + scores[b])
            answers = _Answers({a: scores[a], b: scores[b]}, sample, rows, method)
        found.append(_correlate(answers, (a, b), level))
    return found


def _pooled(each: Sequence[_Correlation], sample: Sample, level: float) -> dict[str, float]:
    """By Rubin's rules on Fisher's z, which is nearer to normal than a correlation is."""
    nobs = round(np.mean([one.nobs for one in each]))
    r = np.array([one.estimate for one in each])
    if not np.all(abs(r) < 1 - 1e-12):
        blank = _Correlation(nobs=nobs, estimate=r.mean())
        return blank._asdict() | {"df": np.nan, "fmi": np.nan}
    if sample.sampling.is_classical:
        errors = np.full(len(r), 1 / np.sqrt(max(nobs - 3, 1)))
    else:
        errors = np.array([one.std_error for one in each]) / (1 - r**2)
    df = linearisation.design_df(sample)
    pairs = zip(np.arctanh(r), errors, strict=True)
    pooled = Pooled.of([Asymptotic(np.array([z]), np.array([[error]]), df) for z, error in pairs])
    row = pooled.summarise(pooled.realised, level).iloc[0].to_dict()
    figures = {str(name): float(x) for name, x in row.items()}
    for name in ("estimate", "conf_low", "conf_high"):
        figures[name] = np.tanh(figures[name])
    figures["std_error"] *= 1 - figures["estimate"] ** 2
    return {"nobs": nobs} | figures


def _size_note(counts: pd.Series) -> str:
    if counts.min() == counts.max():
        return f"N = {counts.min():,}."
    return f"Pairs of answers: N from {counts.min():,} to {counts.max():,}."


@options.taking(Sampling)
def correlations(
    data: Describable,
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
    people = DescribedSamples.of(data, design)
    sample = people.first
    found = {
        name: _scores(name, people.read(name).value, method) for name in people.names(variables)
    }
    scores = {name: x for name, x in found.items() if x is not None and not np.isinf(x).any()}
    notes = people.notes()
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
    split = {name: people.split(x) for name, x in scores.items()}
    by_sample = [
        _of_each_pair({name: x[k] for name, x in split.items()}, own, method=method, level=level)
        for k, own in enumerate(people.samples)
    ]
    rows = []
    for (a, b), *each in zip(combinations(scores, 2), *by_sample, strict=True):
        figures = _pooled(each, sample, level) if people.is_pooled else each[0]._asdict()
        rows.append({"variable": a, "other": b} | figures)
    table = pd.DataFrame(rows)
    notes.insert(0, _size_note(table["nobs"]))
    if table["estimate"].isna().any():
        notes.append(
            f"Blank: a variable is constant, or fewer than {settings.min_cell} answered both."
        )
    return Correlations._of(sample, table, notes, names=tuple(scores), method=method)
