"""Estimates, intervals and tests of expressions, singly and jointly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, check_choice, check_level
from survey_stats.designs.linearisation import Test
from survey_stats.display.cells import fixed, level_text, p_value
from survey_stats.display.precision import Precision
from survey_stats.display.result import FrameResult
from survey_stats.display.table import Row, Table
from survey_stats.estimation.pooling import Pooled
from survey_stats.estimation.uncertainty import Asymptotic, summarise_draws, wald_columns
from survey_stats.inference.describing.estimates import SurveyEstimates
from survey_stats.inference.hypotheses.sources import JointEstimates, Source, joint_estimates
from survey_stats.inference.hypotheses.statements import Hypotheses, Statement, read_statements

_ADJUSTMENTS = {
    "holm": "by Holm's method, which limits the chance of any false rejection",
    "bonferroni": "by Bonferroni's method, which limits the chance of any false rejection",
    "fdr": "by Benjamini and Hochberg's method, which limits the false discovery rate",
}
_ROUNDING = 1e-6
"""A slope this small, beside those that it is made from, is the noise of differentiating."""


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class HypothesisTests(FrameResult):
    """The result of `hypothesis`.

    ``tidy()`` has a row for each ``hypothesis``, with ``estimate``, ``std_error``, ``conf_low``,
    ``conf_high`` and the ``null`` value. Then come ``statistic``, ``p_value`` and any
    ``p_adjusted``; or, for a Bayesian fit, ``probability_above``. Pooled imputations add
    ``df`` and ``fmi``.
    """

    joint: Test | None
    """The Wald test that every row equals its null value, where there is one."""
    level: float
    _title: str
    _statistic_name: str
    _is_rare: Sequence[bool]
    _facts: Sequence[str]
    _notes: Sequence[str]

    def summary(self, digits: int | None = None) -> Table:
        """Lay the hypotheses out as a table.

        Parameters
        ----------
        digits
            How many decimals; by default four, or as many as the standard errors call for.

        Returns
        -------
        Table

        Examples
        --------
        >>> import survey_stats as ss
        >>> fit = ss.logit("prepared ~ age", ss.examples.preparedness().survey)
        >>> hypothesis(fit, "exp(10 * age)").summary(digits=2).header
        ('', 'Estimate', '95% interval', 'Std. error', 'Null', 'z', 'p')
        """
        figures = self._figures
        pairs = list(zip(figures["estimate"], figures["std_error"], strict=True))
        precision = Precision.of(pairs, digits, usual=4)
        printed = [
            precision.printed(x.estimate, x.std_error, (x.conf_low, x.conf_high))
            for x in figures.itertuples()
        ]
        are_whole = not any(figures["null"] % 1)
        is_posterior = "probability_above" in figures
        columns = {
            "": list(figures["hypothesis"]),
            "Estimate": [x.estimate for x in printed],
            f"{level_text(self.level)} interval": [x.interval for x in printed],
            "SD" if is_posterior else "Std. error": [x.error for x in printed],
            "Null": [fixed(x) if are_whole else precision.figure(x) for x in figures["null"]],
        }
        if is_posterior:
            columns["P(above null)"] = [fixed(x, 3) for x in figures["probability_above"]]
        else:
            columns[self._statistic_name] = [fixed(x, 2) for x in figures["statistic"]]
            columns["p"] = [p_value(x) for x in figures["p_value"]]
        if "p_adjusted" in figures:
            columns["Adjusted p"] = [p_value(x) for x in figures["p_adjusted"]]
        cells = zip(*columns.values(), strict=True)
        rows = [Row(own, rare=rare) for own, rare in zip(cells, self._is_rare, strict=True)]
        notes = (*self._notes, *precision.notes(pairs))
        return self._laid_out(self._title, columns, rows, facts=self._facts, notes=notes)


def _realised(statement: Statement, estimates: JointEstimates) -> Floats:
    """The expression under each draw, or its estimate and slopes."""
    own = estimates.realised[:, statement.places]
    if estimates.is_posterior:
        realised = statement.value(own)
    else:
        realised = Asymptotic(own[0], own[1:].T).realise(statement.value)
    if not np.isfinite(realised).all():
        where = "in some draws" if estimates.is_posterior else "at the estimates"
        raise OptionError(
            f"{statement.label!r} has no finite value {where}. Does it divide by zero, or take "
            "the log or the root of a negative number?"
        )
    if estimates.is_posterior:
        is_fixed = np.ptp(realised) <= 1e-12 * np.abs(own).max()
    else:
        errors = np.linalg.norm(own[1:], axis=0)
        one_by_one = Asymptotic(own[0], np.diag(errors)).realise(statement.value)[1:]
        is_fixed = np.linalg.norm(realised[1:]) <= _ROUNDING * np.linalg.norm(one_by_one)
    if is_fixed:
        raise OptionError(
            f"{statement.label!r} is the same whatever the data, so there is nothing to test."
        )
    return realised


def _departure(statement: Statement, realised: Floats) -> Floats:
    """From the null value, with its slopes, on the scale of the test."""
    estimate, slopes = realised[0], realised[1:]
    if not statement.is_ratio:
        return np.append(estimate - statement.null, slopes)
    if estimate <= 0:
        raise OptionError(f"{statement.label!r} is {estimate:.4g}, so it has no log.")
    return np.append(np.log(estimate / statement.null), slopes / estimate)


def _departures(statements: Sequence[Statement], estimates: JointEstimates) -> Asymptotic:
    """Over imputations, each expression is worked out in each, and then pooled."""
    if estimates.each:
        return Pooled.of([_departures(statements, one) for one in estimates.each])
    found = np.column_stack([_departure(x, _realised(x, estimates)) for x in statements])
    return Asymptotic(found[0], found[1:].T, estimates.df)


def _wald_figures(
    statements: Sequence[Statement], departures: Asymptotic, level: float
) -> dict[str, Floats]:
    if isinstance(departures, Pooled):
        figures = _columns(departures.summarise(departures.realised, level))
    else:
        figures = wald_columns(departures.centre, departures.errors, departures.df, level)
    null = np.array([statement.null for statement in statements])
    is_ratio = np.array([statement.is_ratio for statement in statements])
    with np.errstate(over="ignore", invalid="ignore"):
        for column in ("estimate", "conf_low", "conf_high"):
            values = figures[column]
            figures[column] = np.where(is_ratio, null * np.exp(values), null + values)
    figures["std_error"] = figures["std_error"] * np.where(is_ratio, figures["estimate"], 1)
    return figures


def _columns(table: pd.DataFrame) -> dict[str, Floats]:
    return {name: values.to_numpy() for name, values in table.items()}


def _joint_test(departures: Asymptotic, estimates: JointEstimates) -> Test | None:
    """Rows that follow from earlier ones are dropped, as in Stata.

    A row whose slopes follow from earlier ones, but not its value, leaves no test. Either it
    contradicts them, or there are too few clusters.
    """
    standard = departures.realised / departures.errors
    values, slopes = standard[0], standard[1:]
    kept = [0]
    for k in range(1, len(values)):
        mix = np.linalg.lstsq(slopes[:, kept], slopes[:, k])[0]
        if np.linalg.norm(slopes[:, k] - slopes[:, kept] @ mix) > _ROUNDING:
            kept.append(k)
        elif not np.isclose(values[k], values[kept] @ mix, atol=1e-5):
            return None
    if estimates.wald_test is None:
        return None
    if isinstance(departures, Pooled):
        return departures.joint_test(standard[:, kept], estimates.wald_test)
    return estimates.wald_test(values[kept], slopes[:, kept].T @ slopes[:, kept])


def _adjusted(p_values: Floats, adjust: str) -> Floats:
    from statsmodels.stats.multitest import multipletests

    return np.asarray(multipletests(p_values, method="fdr_bh" if adjust == "fdr" else adjust)[1])


def check_adjustment(adjust: str | None, *, is_posterior: bool) -> None:
    if adjust is None:
        return
    check_choice("adjust", adjust, _ADJUSTMENTS)
    if is_posterior:
        raise OptionError("A Bayesian fit has no p-values to adjust. Leave adjust= out.")


def hypothesis(
    source: Source | SurveyEstimates | Mapping[str, Source],
    hypotheses: Hypotheses,
    *,
    adjust: str | None = None,
    log: bool | None = None,
    level: float = 0.95,
) -> HypothesisTests:
    """Estimate and test any expressions of coefficients, effects or predictions.

    It does the work of Stata's ``test``, ``lincom``, ``nlcom`` and ``suest``. Errors are by the
    delta method under the fit's design, or from a Bayesian fit's draws.

    Parameters
    ----------
    source
        A regression, or the result of `effects` or `predictions`. A dict of those, all on the same
        rows, compares models: its keys go before the names, as in ``"small:age = large:age"``.
        Or else the result of `means`, `totals`, `ratios` or `quantiles`.
    hypotheses
        An expression such as ``"a / b"``, an equality such as ``"a = b = c"``, a list of them, or a
        dict that labels them. A name that has spaces or signs goes in backticks. An unknown name
        is an error that lists the known ones.
    adjust
        Correct the p-values for their number: ``"holm"``, ``"bonferroni"`` or ``"fdr"``.
    log
        Whether to make intervals and tests on the log scale. By default they are for ``exp(...)``
        and for a ratio of predicted probabilities or counts, which are tested against 1.
    level
        Of the intervals.

    Returns
    -------
    HypothesisTests
        With ``tidy()``, and in ``joint`` the test of all the rows together.

    Examples
    --------
    >>> import survey_stats as ss
    >>> survey = pd.DataFrame({"told": [0] * 4 + [1] * 4, "ready": [0, 0, 0, 1, 0, 1, 1, 1]})
    >>> risks = ss.predictions(ss.logit("ready ~ told", survey), at={"told": [0, 1]})
    >>> ratio = hypothesis(risks, "`told=1` / `told=0`").tidy()
    >>> ratio[["estimate", "conf_low", "conf_high"]].round(2).to_dict("records")
    [{'estimate': 3.0, 'conf_low': 0.5, 'conf_high': 17.95}]
    """
    check_level(level)
    estimates = joint_estimates(source)
    check_adjustment(adjust, is_posterior=estimates.is_posterior)
    statements = read_statements(hypotheses, estimates.names, log=log)
    null = np.array([statement.null for statement in statements])
    joint = None
    facts, notes = [], []
    if estimates.is_posterior:
        draws = np.column_stack([_realised(x, estimates) for x in statements])
        figures = _columns(summarise_draws(draws, level))
        figures["probability_above"] = np.mean(draws > null, axis=0)
    else:
        departures = _departures(statements, estimates)
        figures = _wald_figures(statements, departures, level)
        joint = _joint_test(departures, estimates)
        if joint is None:
            facts.append("No joint test: the rows conflict, or are too many for the clusters.")
        elif len(statements) > 1:
            facts.append(f"All together: {joint}.")
        if any(statement.is_ratio for statement in statements):
            notes.append("A ratio's interval and test are made on the log scale.")
        if adjust:
            figures["p_adjusted"] = _adjusted(figures["p_value"], adjust)
            notes.append(f"p is adjusted {_ADJUSTMENTS[adjust]}. The intervals are not.")
    leading = {
        "hypothesis": [statement.label for statement in statements],
        "estimate": figures.pop("estimate"),
        "std_error": figures.pop("std_error"),
        "null": null,
    }
    return HypothesisTests(
        caveats=estimates.caveats,
        _figures=pd.DataFrame(leading | figures),
        joint=joint,
        level=level,
        _title=f"Hypotheses about {estimates.subject}",
        _statistic_name="z" if estimates.df is None and not estimates.each else "t",
        _is_rare=[bool(estimates.is_rare[x.places].any()) for x in statements],
        _facts=facts,
        _notes=[*notes, *estimates.notes],
    )
