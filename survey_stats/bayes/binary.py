"""Bayesian logit and probit, with group intercepts."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from survey_stats.bayes.priors import choose_priors
from survey_stats.bayes.settings import Settings
from survey_stats.core.errors import OptionError
from survey_stats.formula.terms import Formula
from survey_stats.models.identification import whitening
from survey_stats.models.links import LOGIT, PROBIT, Link
from survey_stats.models.regression import Equation
from survey_stats.models.sample import Sample, Sampling, read_formulas, select_rows
from survey_stats.models.uncertainty import Sampled

if TYPE_CHECKING:
    from survey_stats.bayes.fit import BayesFit


def prepare(formula: str, data: pd.DataFrame, sampling: Sampling) -> tuple[Formula, Sample]:
    """Read the formula and choose the rows, refusing what the Bayesian fit cannot do soundly."""
    [parsed] = read_formulas([formula], data, sampling)
    if parsed.groups and sampling.weights:
        raise OptionError(
            "weights= cannot go with group terms: unequal weights would pass for differences "
            "between groups. Put the variables that the weights were built from in the formula; "
            "ss.simulate then adjusts to the population."
        )
    return parsed, select_rows([parsed], data, sampling)


def _fit(
    link: Link,
    formula: str,
    data: pd.DataFrame,
    priors: Mapping[str, str] | None,
    weights: str | None,
    **options: Any,
) -> "BayesFit":
    settings = Settings.of(options)
    parsed, sample = prepare(formula, data, Sampling(weights=weights))
    equation, x, y = Equation.learn(parsed, sample.data)
    whiten = whitening(x, equation.design.names)
    chosen = choose_priors(equation, x, sample.unit_weights, link, priors or {})

    # PyMC takes seconds to load, so mistakes in the input are reported first.
    from survey_stats.bayes import multilevel
    from survey_stats.bayes.fit import BayesFit
    from survey_stats.bayes.sampling import sample_posterior

    problem = multilevel.Problem(x, y, sample, equation.groups, link, chosen, whiten)
    effects = [f"{g.term.name}[{':'.join(level)}]" for g in equation.groups for level in g.levels]
    names = [*chosen.coefficients, *chosen.deviations, *effects]
    chains, diagnostics = sample_posterior(problem.target(), names, settings)
    draws = chains.draws.reshape(-1, len(names))
    return BayesFit(
        sample=sample,
        uncertainty=Sampled(problem.widened(draws) if weights else draws),
        refitter=partial(_fit, link, formula, priors=priors, weights=weights, **options),
        equation=equation,
        link=link,
        diagnostics=diagnostics,
        _priors=chosen,
        _statistics=chains.statistics,
    )


def logit(
    formula: str,
    data: pd.DataFrame,
    *,
    priors: Mapping[str, str] | None = None,
    weights: str | None = None,
    **settings: Any,
) -> "BayesFit":
    """Fit a Bayesian logistic regression, with ``(1 | group)`` intercepts if the formula has any.

    Parameters
    ----------
    formula, data
        As for `survey_stats.logit`. An area-level predictor is an ordinary column.
    priors
        Overrides such as ``{"age": "normal(0, 0.05)", "sd(state)": "normal(0, 0.5)"}``. A key is
        a coefficient, a term, "slopes", one ``sd(group)``, or "sd" for them all.
    weights
        The column of sampling weights, for a model without group terms.
    **settings
        ``seed``, ``draws`` and ``tune`` per chain, ``chains``, ``target_accept``, ``progress``
        and ``allow_unconverged``.

    Raises
    ------
    ConvergenceError
        If the posterior still fails its checks after longer and more careful sampling.

    Examples
    --------
    >>> survey = pd.DataFrame({"told": [0, 1] * 20, "ready": [0, 1, 0, 1, 1, 1, 0, 1] * 5})
    >>> fit = logit("ready ~ told", survey, seed=1)  # everyone who was told is ready
    >>> bool(2 < fit.params["told"] < 6), fit.diagnostics.passed
    (True, True)
    """
    return _fit(LOGIT, formula, data, priors, weights, **settings)


def probit(
    formula: str,
    data: pd.DataFrame,
    *,
    priors: Mapping[str, str] | None = None,
    weights: str | None = None,
    **settings: Any,
) -> "BayesFit":
    """Fit a Bayesian probit regression. The arguments are those of `logit`.

    Examples
    --------
    >>> survey = pd.DataFrame({"ready": [0, 1] * 200})
    >>> bool(abs(probit("ready ~ 1", survey, seed=1).params["Intercept"]) < 0.02)
    True
    """
    return _fit(PROBIT, formula, data, priors, weights, **settings)
