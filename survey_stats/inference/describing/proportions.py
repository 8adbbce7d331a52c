"""An outcome's share at each level of some variables, and tests of the differences."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from survey_stats.core import frames, options
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.errors import FormulaError, check_choice
from survey_stats.core.settings import settings
from survey_stats.designs import linearisation
from survey_stats.designs.linearisation import Test
from survey_stats.designs.sampling import Sampling
from survey_stats.designs.survey import SurveyDesign
from survey_stats.display.cells import STARS, Stars, fixed, interval, level_text, p_value
from survey_stats.display.table import Row, Table
from survey_stats.estimation.uncertainty import wald_table
from survey_stats.formula import screening, values
from survey_stats.formula.expression import Evaluator, columns_in
from survey_stats.formula.outcome import read_event
from survey_stats.formula.syntax import Node
from survey_stats.inference.describing import association
from survey_stats.inference.describing.variables import (
    MOST_NUMBERS_AS_LEVELS,
    Describable,
    DescribedSamples,
    in_yes_and_no,
)
from survey_stats.inference.describing.weighted_totals import estimated, of_answers
from survey_stats.inference.respondents import MOST_LEVELS, SampleStatistics
from survey_stats.models.term_labels import in_words

_TESTS = {"rao-scott": "Rao-Scott", "wald": "Wald"}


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
                if np.isnan(row.share):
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


def _among(data: pd.DataFrame, names: Sequence[str], rows: Mask) -> pd.DataFrame:
    """These rows of a frame that has these columns. A survey's many others are not copied."""
    if rows.all():
        return data
    return data.loc[rows, list(dict.fromkeys(frames.spelling(x, data.columns) for x in names))]


def _levels(node: Node, data: pd.DataFrame) -> pd.Categorical:
    evaluator = Evaluator.on(data, columns_in([node]))
    screening.screen(node, evaluator)
    value = evaluator(node)
    if isinstance(value, np.ndarray) and (
        value.ndim != 1 or len(np.unique(value)) > MOST_NUMBERS_AS_LEVELS
    ):
        raise node.error(
            "Shares are compared between levels. Make bands, as in cut(age, c(17, 44, 64, Inf))."
        )
    answers = frames.without_unused(values.answers(value))
    if not 2 <= len(answers.categories) <= MOST_LEVELS or answers.isna().any():
        raise node.error(
            f"This has {len(answers.categories):,} levels; it needs from 2 to {MOST_LEVELS}."
        )
    return in_yes_and_no(answers)


class _Tested(NamedTuple):
    shares: Floats
    table: pd.DataFrame
    """A row for each difference, or for each level."""
    joint: Test | None


def _classical_tests(counts: Floats, level: float) -> _Tested:
    """Intervals from each level's own variance, z tests from the pooled share, and χ².

    ``counts`` has each level's noes and yeses.
    """
    sizes, yeses = counts.sum(axis=1), counts[:, 1]
    shares = yeses / sizes
    differences = shares[1:] - shares[0]
    variances = shares * (1 - shares) / sizes
    table = wald_table(differences, np.sqrt(variances[1:] + variances[0]), None, level)
    pooled = (yeses[1:] + yeses[0]) / (sizes[1:] + sizes[0])
    with np.errstate(divide="ignore", invalid="ignore"):
        z = differences / np.sqrt(pooled * (1 - pooled) * (1 / sizes[1:] + 1 / sizes[0]))
    table = table.assign(statistic=z, p_value=2 * special.ndtr(-abs(z)))
    return _Tested(shares, table, association.pearson(counts))


def _wald_tests(people: DescribedSamples, y: Ints, codes: Ints, size: int, level: float) -> _Tested:
    parts = zip(people.split(y), people.split(codes), strict=True)
    yes = np.array([[0.0, 1.0]])
    found = estimated([of_answers(own, x, np.eye(size), shown=yes) for own, x in parts], people)
    uncertainty = replace(found.uncertainty, df=linearisation.design_df(people.first))
    realised = uncertainty.realised
    differences = realised[:, 1:] - realised[:, :1]
    table = uncertainty.summarise(differences, level)
    is_testable = found.has_error[1:] & found.has_error[0] & (table["std_error"].to_numpy() > 1e-9)
    if not is_testable.all():
        table.loc[~is_testable, table.columns != "estimate"] = np.nan
        return _Tested(realised[0], table, None)
    return _Tested(
        realised[0], table, association.joint_wald(uncertainty, differences, people.first)
    )


def _rao_scott_tests(
    people: DescribedSamples, y: Ints, codes: Ints, size: int, level: float
) -> _Tested:
    """Wald's intervals. Each level's test is of its own table with the first level."""
    shares, table, _ = _wald_tests(people, y, codes, size, level)
    cells = association.cell_shares(people, codes, y, (size, 2))
    places = np.arange(2 * size).reshape(size, 2)
    has_error = ~np.isnan(table["std_error"].to_numpy())
    statistics, p_values = (table[name].to_numpy(copy=True) for name in ("statistic", "p_value"))
    for k in np.flatnonzero(has_error).tolist():
        if test := association.rao_scott(cells, places[[0, k + 1]]):
            statistics[k] = np.copysign(np.sqrt(test.statistic), shares[k + 1] - shares[0])
            p_values[k] = test.p_value
    table = table.assign(statistic=statistics, p_value=p_values)
    return _Tested(shares, table, association.rao_scott(cells, places) if has_error.any() else None)


def _compare(
    people: DescribedSamples, y: Ints, node: Node, data: pd.DataFrame, *, test: str, level: float
) -> _Tested:
    """Each level's share, and its difference from the first level's."""
    columns = columns_in([node])
    rows = (y >= 0) & _known(data, columns)
    answers = _levels(node, _among(data, columns, rows))
    size = len(answers.categories)
    codes = np.full(len(y), -1)
    codes[rows] = answers.codes
    if people.is_plain:
        tested = _classical_tests(association.cell_counts(people, codes, y, (size, 2)), level)
    elif test == "wald":
        tested = _wald_tests(people, y, codes, size, level)
    else:
        tested = _rao_scott_tests(people, y, codes, size, level)
    differences = np.vstack([np.full(tested.table.shape[1], np.nan), tested.table.to_numpy(float)])
    few = people.are_rare(codes, size, people.is_imputed(columns))
    differences[few | few[0]] = np.nan
    keys = {
        "variable": node.text,
        "level": answers.categories,
        "nobs": np.round(people.counts(codes, size)).astype(int),
        "share": np.where(few, np.nan, tested.shares),
    }
    figures = dict(zip(tested.table.columns, differences.T, strict=True))
    return tested._replace(table=pd.DataFrame(keys | figures))


def _notes(table: pd.DataFrame, people: DescribedSamples, test: str) -> list[str]:
    if people.is_plain:
        notes = ["Each variable is taken alone. z tests use the pooled share."]
        joint_test = "Pearson"
    else:
        joint_test = _TESTS[test]
        notes = [f"Each variable is taken alone, with {joint_test} tests."]
    if max(Counter(table["variable"]).values()) > 2:
        notes.append(f"The p beside a variable is for all its levels ({joint_test}).")
    if table["share"].isna().any():
        notes.append(f"Levels of fewer than {settings.min_cell} respondents are not shown.")
    return notes + people.notes()


@options.taking(Sampling)
def proportions(
    formula: str,
    data: Describable,
    *,
    test: str = "rao-scott",
    level: float = 0.95,
    **design: Any,
) -> Proportions:
    """Compare a yes/no outcome's share between the levels of each variable, one variable at a time.

    The tests are those of Stata's ``prtest`` and Pearson's χ². Under weights, a design or
    imputations they have Rao and Scott's correction, as in `survey_stats.crosstab`.

    Parameters
    ----------
    formula
        The outcome and the variables, as in ``y ~ a + b``.
    data
        A frame, a design or imputations; or a fit, for its own rows and design.
    test
        Under a design: ``"rao-scott"``, or ``"wald"``, which agrees with the intervals but rejects
        too often where a level is small.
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
    check_choice("test", test, _TESTS)
    people = DescribedSamples.of(data, design)
    sample = people.first
    [parsed] = SurveyDesign.of_sample(sample).read_formulas([formula])
    if parsed.groups or {len(term) for term in parsed.terms} != {1}:
        raise FormulaError(
            "Proportions take one variable at a time, as in y ~ a + b, with no interactions or "
            "groups."
        )
    rows = people.stacked([*parsed.outcome_columns, *parsed.predictor_columns])
    answered = _known(rows, parsed.outcome_columns)
    if not answered.any():
        raise parsed.outcome.error("The outcome is missing in every row.")
    screening.screen(parsed.outcome, Evaluator.on(rows, parsed.outcome_columns), answered)
    outcome, observed = read_event(parsed, _among(rows, parsed.outcome_columns, answered))
    y = np.full(len(rows), -1)
    y[answered] = observed

    compared = {
        node.text: _compare(people, y, node, rows, test=test, level=level)
        for node in parsed.factors
    }
    table = pd.concat([one.table for one in compared.values()], ignore_index=True)
    return Proportions._of(
        sample,
        table,
        _notes(table, people, test),
        event=outcome.label,
        level=level,
        tests={name: one.joint for name, one in compared.items()},
        labels={node.text: in_words(node, sample.provenance.labels) for node in parsed.factors},
    )
