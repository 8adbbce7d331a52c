"""An outcome's share at each level of some variables, and tests of the differences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from survey_stats.core import frames, options
from survey_stats.core.answers import yes_no
from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.errors import FormulaError
from survey_stats.core.settings import settings
from survey_stats.designs import linearisation
from survey_stats.designs.linearisation import Test
from survey_stats.designs.sample import Sample
from survey_stats.designs.sampling import Sampling
from survey_stats.designs.survey import Data, SurveyDesign
from survey_stats.display.cells import STARS, Stars, fixed, interval, level_text, p_value
from survey_stats.display.table import Row, Table
from survey_stats.estimation.fit import Fit
from survey_stats.estimation.uncertainty import Asymptotic
from survey_stats.formula import screening, values
from survey_stats.formula.expression import Evaluator, columns_in
from survey_stats.formula.outcome import read_event
from survey_stats.formula.syntax import Node
from survey_stats.inference.respondents import (
    MOST_LEVELS,
    SampleStatistics,
    design_notes,
    linearised,
    respondents,
)
from survey_stats.models.term_labels import in_words

_MOST_NUMBERS_AS_LEVELS = 12


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Proportions(SampleStatistics):
    """The result of `proportions`.

    ``tidy()`` has the ``share`` per ``variable`` and ``level``. Its ``estimate`` is the difference
    from the first level.
    """

    event: str
    level: float
    tests: Mapping[str, Test | None]
    """Each variable's test that its shares are equal."""
    labels: Mapping[str, str]

    def summary(self, digits: int = 3, stars: Sequence[float] = STARS) -> Table:
        """Lay the shares and their differences out as a table.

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
        >>> shares = proportions("b ~ a", pd.concat([survey] * 2))
        >>> shares.summary(digits=2).rows[2].cells[:4]
        ('Yes', '12', '0.67', '0.33')
        """
        marks = Stars.of(stars)
        header = ("", "N", "Share", "Difference", f"{level_text(self.level)} interval", "p")
        rows = []
        for name, part in self._figures.groupby("variable", sort=False):
            test = self.tests[name] if len(part) > 2 else None
            joint_p = p_value(test.p_value) if test else ""
            rows.append(Row((self.labels[name], "", "", "", "", joint_p), "heading"))
            for i, row in enumerate(part.itertuples()):
                if row.nobs < settings.min_cell:
                    continue
                cells = (
                    row.level,
                    fixed(row.nobs),
                    fixed(row.share, digits),
                    fixed(row.estimate, digits, marks(row.p_value)) if i else "(reference)",
                    interval(fixed(row.conf_low, digits), fixed(row.conf_high, digits)),
                    p_value(row.p_value),
                )
                rows.append(Row(cells, "indented"))
        title = f"Differences in the proportion with “{self.event}”"
        return self._laid_out(title, header, rows, notes=(*self.notes, *marks.notes))


def _known(data: pd.DataFrame, names: Sequence[str]) -> Mask:
    return ~np.any([frames.is_missing(frames.column(data, name)) for name in names], axis=0)


def _levels(node: Node, data: pd.DataFrame) -> pd.Categorical:
    evaluator = Evaluator.on(data, columns_in([node]))
    screening.screen(node, evaluator)
    value = evaluator(node)
    if isinstance(value, np.ndarray) and (
        value.ndim != 1 or len(np.unique(value)) > _MOST_NUMBERS_AS_LEVELS
    ):
        raise node.error(
            "Shares are compared between levels. Make bands, as in cut(age, c(17, 44, 64, Inf))."
        )
    answers = values.answers(value).remove_unused_categories()
    if not 2 <= len(answers.categories) <= MOST_LEVELS or answers.isna().any():
        raise node.error(
            f"This has {len(answers.categories):,} levels; it needs from 2 to {MOST_LEVELS}."
        )
    if (coded := yes_no(answers.categories)) and sorted(coded) == [0, 1]:
        return answers.rename_categories(["Yes" if x else "No" for x in coded])
    return answers


class _Tested(NamedTuple):
    table: pd.DataFrame
    """A row for each difference, or for each level."""
    joint: Test | None


@dataclass(frozen=True, kw_only=True)
class _Shares:
    """An outcome's share at each level of one variable, among the rows that have both."""

    rows: Mask
    y: Floats
    codes: np.ndarray
    counts: np.ndarray
    totals: np.ndarray
    """Of the weights."""
    shares: Floats

    @property
    def differences(self) -> Floats:
        return self.shares[1:] - self.shares[0]

    def classical_tests(self, level: float) -> _Tested:
        """Intervals from each level's own variance, z tests from the pooled share, and χ²."""
        shares = self.shares
        counts = self.counts
        differences = self.differences
        variances = shares * (1 - shares) / counts
        errors = np.sqrt(variances[1:] + variances[0])
        table = Asymptotic(differences, np.diag(errors)).wald(differences, errors, level)
        pooled = (shares[1:] * counts[1:] + shares[0] * counts[0]) / (counts[1:] + counts[0])
        with np.errstate(divide="ignore", invalid="ignore"):
            z = differences / np.sqrt(pooled * (1 - pooled) * (1 / counts[1:] + 1 / counts[0]))
            pearson = counts @ (shares - self.y.mean()) ** 2 / self.y.var()
        table = table.assign(statistic=z, p_value=2 * special.ndtr(-abs(z)))
        return _Tested(table, Test("Pearson", float(pearson), len(differences)))

    def design_based_tests(self, sample: Sample, level: float) -> _Tested:
        """Wald tests, by linearisation."""
        codes = self.codes
        differences = self.differences
        residuals = self.y - self.shares[codes]
        influence = np.zeros((len(self.rows), len(self.shares)))
        influence[self.rows, codes] = sample.weights[self.rows] * residuals / self.totals[codes]
        uncertainty = linearised(differences, influence[:, 1:] - influence[:, :1], sample)
        errors = uncertainty.errors
        # A level within one cluster has no variance that the design can show.
        clusters = pd.Series(sample.units.of_row[self.rows]).groupby(codes).nunique().to_numpy()
        in_one_cluster = clusters < 2
        errors[in_one_cluster[1:] | in_one_cluster[0] | (errors < 1e-9)] = np.nan
        table = uncertainty.wald(differences, errors, level)
        if np.isnan(errors).any():
            return _Tested(table, None)
        covariance = uncertainty.root @ uncertainty.root.T
        return _Tested(table, linearisation.wald_test(differences, covariance, sample))


def _compare(
    y: Floats, answers: pd.Categorical, *, rows: Mask, sample: Sample, level: float
) -> _Tested:
    """Each level's share, and its difference from the first level's."""
    codes = answers.codes
    weights = sample.weights[rows]
    counts = np.bincount(codes)
    totals = np.bincount(codes, weights)
    shares = np.bincount(codes, weights * y) / totals
    by_level = _Shares(rows=rows, y=y, codes=codes, counts=counts, totals=totals, shares=shares)
    if sample.sampling.method == "classical":
        tested = by_level.classical_tests(level)
    else:
        tested = by_level.design_based_tests(sample, level)
    after_reference = tested.table.set_axis(range(1, len(shares)))
    differences = after_reference.reindex(range(len(shares)))
    few = counts < settings.min_cell
    differences[few | few[0]] = np.nan
    keys = {"level": answers.categories, "nobs": counts, "share": np.where(few, np.nan, shares)}
    return _Tested(pd.DataFrame(keys).join(differences), tested.joint)


def _notes(table: pd.DataFrame, sample: Sample) -> list[str]:
    if sample.sampling.method == "classical":
        notes = ["Each variable is taken alone. z tests use the pooled share."]
        joint_test = "Pearson"
    else:
        notes = ["Each variable is taken alone. Tests are design-based."]
        joint_test = "Wald"
    if table["variable"].value_counts().max() > 2:
        notes.append(f"The p beside a variable is for all its levels ({joint_test}).")
    if table["share"].isna().any():
        notes.append(f"Levels of fewer than {settings.min_cell} respondents are not shown.")
    return notes + design_notes(sample)


@options.taking(Sampling)
def proportions(
    formula: str,
    data: Data | Fit,
    *,
    level: float = 0.95,
    **design: Any,
) -> Proportions:
    """Compare a yes/no outcome's share between the levels of each variable, one variable at a time.

    The tests are those of Stata's ``prtest`` and Pearson's χ²; under weights, clusters or strata
    they are design-based.

    Parameters
    ----------
    formula
        The outcome and the variables, as in ``y ~ a + b``.
    data
        A frame or a design; or a fit, for its own rows and design.
    level
        Of the intervals.
    **design

    Returns
    -------
    Proportions
        Its ``tidy()`` has each level's ``share``; ``estimate`` is the difference from the first.

    Examples
    --------
    >>> survey = pd.DataFrame({"told": [0] * 4 + [1] * 4, "ready": [0, 0, 0, 1, 0, 1, 1, 1]})
    >>> table = proportions("ready ~ told", pd.concat([survey] * 3)).tidy()
    >>> table[["level", "share"]].to_dict("list")
    {'level': ['No', 'Yes'], 'share': [0.25, 0.75]}
    """
    sample = respondents(data, design)
    [parsed] = SurveyDesign.of_sample(sample).read_formulas([formula])
    if parsed.groups or {len(term) for term in parsed.terms} != {1}:
        raise FormulaError(
            "Proportions take one variable at a time, as in y ~ a + b, with no interactions or "
            "groups."
        )
    answered = _known(sample.data, parsed.outcome_columns)
    if not answered.any():
        raise parsed.outcome.error("The outcome is missing in every row.")
    outcomes = Evaluator.on(sample.data, parsed.outcome_columns)
    screening.screen(parsed.outcome, outcomes, answered)
    outcome, observed = read_event(parsed, sample.data[answered])
    y = np.full(len(sample.data), np.nan)
    y[answered] = observed

    parts = []
    tests = {}
    for node in parsed.factors:
        rows = answered & _known(sample.data, columns_in([node]))
        answers = _levels(node, sample.data[rows])
        compared = _compare(y[rows], answers, rows=rows, sample=sample, level=level)
        compared.table.insert(0, "variable", node.text)
        parts.append(compared.table)
        tests[node.text] = compared.joint
    table = pd.concat(parts, ignore_index=True)
    return Proportions._of(
        sample,
        table,
        _notes(table, sample),
        event=outcome.label,
        level=level,
        tests=tests,
        labels={node.text: in_words(node, sample.provenance.labels) for node in parsed.factors},
    )
