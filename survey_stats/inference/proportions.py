"""An outcome's share at each level of some variables, and tests of the differences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from survey_stats.core import frames, options
from survey_stats.core.answers import yes_no
from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.errors import FormulaError
from survey_stats.core.provenance import Provenance
from survey_stats.core.settings import settings
from survey_stats.designs import linearisation
from survey_stats.designs.linearisation import Test
from survey_stats.designs.sample import Sample
from survey_stats.designs.sampling import Sampling
from survey_stats.designs.survey import Data, SurveyDesign
from survey_stats.display.cells import STARS, Stars, fixed, interval, level_text, p_value
from survey_stats.display.table import Publishable, Row, Table
from survey_stats.estimation.fit import Fit
from survey_stats.estimation.uncertainty import Asymptotic
from survey_stats.formula import screening, values
from survey_stats.formula.expression import Evaluator, columns_in
from survey_stats.formula.outcome import read_event
from survey_stats.formula.syntax import Node
from survey_stats.inference.respondents import MOST_LEVELS, design_notes, linearised, respondents
from survey_stats.models.term_labels import in_words


@dataclass(frozen=True, repr=False, eq=False)
class Proportions(Publishable):
    """The result of `proportions`. ``tests`` has each variable's test that its shares are equal."""

    event: str
    level: float
    tests: Mapping[str, Test | None]
    labels: Mapping[str, str]
    record: Provenance
    notes: tuple[str, ...]
    _table: pd.DataFrame

    def tidy(self) -> pd.DataFrame:
        """Per ``variable`` and ``level``: the ``share``; ``estimate`` is its difference."""
        return self.record.marked(self._table)

    def summary(self, digits: int = 3, stars: Sequence[float] = STARS) -> Table:
        marks, rows = Stars.of(stars), []
        for name, part in self._table.groupby("variable", sort=False):
            test = self.tests[name] if len(part) > 2 else None
            rows.append(
                Row(
                    (self.labels[name], *[""] * 4, p_value(test.p_value) if test else ""), "heading"
                )
            )
            for i, row in enumerate(part.itertuples()):
                difference = fixed(row.estimate, digits, marks(row.p_value)) if i else "(reference)"
                ends = interval(fixed(row.conf_low, digits), fixed(row.conf_high, digits))
                cells = (
                    fixed(row.nobs),
                    fixed(row.share, digits),
                    difference,
                    ends,
                    p_value(row.p_value),
                )
                rows += [Row((row.level, *cells), "indented")] * (row.nobs >= settings.min_cell)
        header = ("", "N", "Share", "Difference", f"{level_text(self.level)} interval", "p")
        title = f"Differences in the proportion with “{self.event}”"
        return Table(title, header, tuple(rows), self.record.caveats, (*self.notes, *marks.notes))


def _known(data: pd.DataFrame, names: Sequence[str]) -> Mask:
    return ~np.any([frames.is_missing(frames.column(data, name)) for name in names], axis=0)


def _levels(node: Node, data: pd.DataFrame) -> pd.Categorical:
    evaluator = Evaluator.on(data, columns_in([node]))
    screening.screen(node, evaluator)
    value = evaluator(node)
    if isinstance(value, np.ndarray) and (value.ndim != 1 or len(np.unique(value)) > 12):
        raise node.error(
            "Shares are compared between levels. Make bands, as in cut(age, c(17, 44, 64, Inf))."
        )
    answers = values.answers(value).remove_unused_categories()
    if not 2 <= len(answers.categories) <= MOST_LEVELS or answers.isna().any():
        raise node.error(
            f"This has {len(answers.categories):,} levels; it needs from 2 to {MOST_LEVELS}."
        )
    if (coded := yes_no(answers.categories)) and sorted(coded) == [0, 1]:
        return answers.rename_categories([("No", "Yes")[int(x)] for x in coded])
    return answers


def _compare(
    y: Floats, answers: pd.Categorical, rows: Mask, sample: Sample, level: float
) -> tuple[pd.DataFrame, Test | None]:
    codes, weights = answers.codes, sample.weights[rows]
    counts, totals = np.bincount(codes), np.bincount(codes, weights)
    shares = np.bincount(codes, weights * y) / totals
    differences = shares[1:] - shares[0]
    if sample.sampling.method == "classical":
        variances = shares * (1 - shares) / counts
        errors = np.sqrt(variances[1:] + variances[0])
        table = Asymptotic(differences, np.diag(errors)).wald(differences, errors, level)
        pooled = (shares[1:] * counts[1:] + shares[0] * counts[0]) / (counts[1:] + counts[0])
        with np.errstate(divide="ignore", invalid="ignore"):
            z = differences / np.sqrt(pooled * (1 - pooled) * (1 / counts[1:] + 1 / counts[0]))
            pearson = counts @ (shares - y.mean()) ** 2 / y.var()
        table = table.assign(statistic=z, p_value=2 * special.ndtr(-abs(z)))
        test: Test | None = Test("Pearson", float(pearson), len(differences))
    else:
        influence = np.zeros((len(rows), len(shares)))
        influence[rows, codes] = weights * (y - shares[codes]) / totals[codes]
        spread = linearised(differences, influence[:, 1:] - influence[:, :1], sample)
        errors = np.linalg.norm(spread.root, axis=1)
        # A level within one cluster has no variance that the design can show.
        lone = pd.Series(sample.units.of_row[rows]).groupby(codes).nunique().to_numpy() < 2
        errors[lone[1:] | lone[0] | (errors < 1e-9)] = np.nan
        table = spread.wald(differences, errors, level)
        test = (
            None
            if np.isnan(errors).any()
            else linearisation.wald_test(differences, spread.root @ spread.root.T, sample)
        )
    table = table.set_axis(range(1, len(shares))).reindex(range(len(shares)))
    few = counts < settings.min_cell
    table[few | few[0]] = np.nan
    keys = {"level": answers.categories, "nobs": counts, "share": np.where(few, np.nan, shares)}
    return pd.DataFrame(keys).join(table), test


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
    answered, y = _known(sample.data, parsed.outcome_columns), np.full(len(sample.data), np.nan)
    if not answered.any():
        raise parsed.outcome.error("The outcome is missing in every row.")
    outcomes = Evaluator.on(sample.data, parsed.outcome_columns)
    screening.screen(parsed.outcome, outcomes, answered)
    outcome, y[answered] = read_event(parsed, sample.data[answered])
    parts, tests = [], {}
    for node in parsed.factors:
        rows = answered & _known(sample.data, columns_in([node]))
        part, tests[node.text] = _compare(
            y[rows], _levels(node, sample.data[rows]), rows, sample, level
        )
        part.insert(0, "variable", node.text)
        parts.append(part)
    table, classical = pd.concat(parts, ignore_index=True), sample.sampling.method == "classical"
    notes = [
        "Each variable is taken alone. "
        + ("z tests use the pooled share." if classical else "Tests are design-based.")
    ]
    if any(len(part) > 2 for part in parts):
        notes.append(
            f"The p beside a variable is for all its levels ({'Pearson' if classical else 'Wald'})."
        )
    if table["share"].isna().any():
        notes.append(f"Levels of fewer than {settings.min_cell} respondents are not shown.")
    record = sample.provenance
    labels = {node.text: in_words(node, record.labels) for node in parsed.factors}
    return Proportions(
        outcome.label, level, tests, labels, record, (*notes, *design_notes(sample)), table
    )
