"""Joint Wald tests of a model's terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from survey_stats.core.answers import listed
from survey_stats.core.errors import OptionError, suggestion
from survey_stats.display.cells import fixed, p_value
from survey_stats.display.table import Publishable, Row, Table
from survey_stats.formula.design import INTERCEPT
from survey_stats.models.covariance import Test
from survey_stats.models.likelihood_fit import LikelihoodFit
from survey_stats.models.parametric import ParametricFit

Terms = str | Sequence[str | Sequence[str]] | Mapping[str, str | Sequence[str]] | None


@dataclass(frozen=True, repr=False, eq=False)
class WaldTests(Publishable):
    """The result of `wald`."""

    fit: LikelihoodFit
    tests: Mapping[str, Test]
    named: bool

    def tidy(self) -> pd.DataFrame:
        """One row per ``term``. The statistic is χ², or F where there is a ``df_denominator``."""
        rows = [(k, t.statistic, t.df, t.df_denominator, t.p_value) for k, t in self.tests.items()]
        names = ["term", "statistic", "df", "df_denominator", "p_value"]
        return self.fit.marked(pd.DataFrame(rows, columns=names).astype({"df_denominator": float}))

    def summary(self) -> Table:
        survey, record = self.fit.design_df is not None, self.fit.sample.provenance
        rows = (
            Row(
                (
                    ": ".join(map(record.label, name.split(": "))),
                    fixed(test.statistic, 2),
                    fixed(test.df),
                    *[fixed(test.df_denominator)] * survey,
                    p_value(test.p_value),
                )
            )
            for name, test in self.tests.items()
        )
        header = ("", "F", "df", "Denominator df", "p") if survey else ("", "χ²", "df", "p")
        notes = (
            "Each test is that all the row's coefficients are zero."
            + " A variable's name covers its interactions and powers too." * self.named,
            *self.fit.error_notes(),
        )
        return Table("Joint Wald tests", header, tuple(rows), self.fit.caveats, notes)


def _squeezed(name: object) -> str:
    return ":".join(sorted("".join(str(name).replace("`", "").split()).split(":")))


def choose_terms(fit: ParametricFit, terms: Terms) -> dict[str, list[str]]:
    """The parameters behind each test."""
    several, names = len(fit.equations) > 1, iter(fit.params.index)
    known: dict[str, list[str]] = {}
    by_term: dict[str, list[str]] = {}
    for equation in fit.equations:
        outcome = equation.outcome.name
        for column, name in zip(equation.design.columns, names, strict=False):
            for alias in dict.fromkeys([*column.variables, column.term, column.name]):
                for key in [alias, *[f"{outcome}:{alias}"] * several]:
                    known.setdefault(_squeezed(key), []).append(name)
            if column.name != INTERCEPT:
                by_term.setdefault(f"{outcome}: " * several + column.term, []).append(name)
    if several:
        known["rho"] = known["athrho"] = ["athrho"]
    if terms is None:
        return by_term
    if not isinstance(terms, Mapping):
        terms = {" + ".join(map(str, listed(item))): item for item in listed(terms)}
    for name in (name for item in terms.values() for name in listed(item)):
        if _squeezed(name) not in known:
            raise OptionError(f"The model has no term {name!r}. {suggestion(name, known)}")
    return {
        label: list(dict.fromkeys(p for name in listed(item) for p in known[_squeezed(name)]))
        for label, item in terms.items()
    }


def wald(fit: LikelihoodFit, terms: Terms = None) -> WaldTests:
    """Test that all the coefficients of a term are zero, for each term.

    Parameters
    ----------
    terms
        What to test, one test for each item. An item is a term, a coefficient or a variable, which
        takes in every term that it is part of; a list tests several together. A dict names the
        tests. In a bivariate probit, ``outcome:`` before a name keeps it to one equation.

    Examples
    --------
    >>> import survey_stats as ss
    >>> fit = ss.logit("prepared ~ age * sex + income", ss.examples.preparedness().survey)
    >>> wald(fit, ["age", ["sex", "income"]]).tidy()[["term", "df"]].to_dict("list")
    {'term': ['age', 'sex + income'], 'df': [2, 5]}
    """
    if not isinstance(fit, LikelihoodFit):
        raise OptionError(
            "Wald tests need a maximum-likelihood fit. Use ss.compare for Bayesian fits."
        )
    if not fit.uncertainty.known:
        raise OptionError("rho is at the boundary, where Wald tests mean nothing.")
    tests = {}
    for name, parameters in choose_terms(fit, terms).items():
        if (test := fit.wald_test(parameters)) is None:
            raise OptionError(
                f"{name!r} has {len(parameters)} coefficients, too many for the number of "
                "clusters. "
                "Name other terms with terms=."
            )
        tests[name] = test
    return WaldTests(fit, tests, terms is not None)
