"""Bayesian logit and probit, with group intercepts."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from survey_stats.bayes.multilevel import Problem
from survey_stats.bayes.priors import choose_priors
from survey_stats.bayes.settings import Settings
from survey_stats.core.errors import OptionError
from survey_stats.models.identification import whitening
from survey_stats.models.links import LOGIT, PROBIT, Link
from survey_stats.models.regression import Equation
from survey_stats.models.sample import Sampling, read_formulas, select_rows
from survey_stats.models.uncertainty import Sampled

if TYPE_CHECKING:
    from survey_stats.bayes.fit import BayesFit


def _pose(
    link: Link,
    formula: str,
    data: pd.DataFrame,
    priors: Mapping[str, str] | None,
    weights: str | None,
) -> Problem:
    sampling = Sampling(weights=weights)
    [parsed] = read_formulas([formula], data, sampling)
    if parsed.groups and weights:
        raise OptionError(
            "weights= cannot go with group terms: unequal weights would pass for differences "
            "between groups. Put the variables that the weights were built from in the formula; "
            "ss.simulate then adjusts to the population."
        )
    sample = select_rows([parsed], data, sampling)
    equation, x, y = Equation.learn(parsed, sample.data)
    chosen = choose_priors(equation, x, sample.unit_weights, link, priors or {})
    return Problem(x, y, sample, equation, link, chosen, whitening(x, equation.design.names))


def check(
    formula: str,
    data: pd.DataFrame,
    priors: Mapping[str, str] | None = None,
    weights: str | None = None,
    **options: Any,
) -> Equation:
    """Raise any error that `logit` would raise before it starts to sample."""
    Settings.of(options)
    return _pose(LOGIT, formula, data, priors, weights).equation


def _fit(
    link: Link,
    formula: str,
    data: pd.DataFrame,
    priors: Mapping[str, str] | None,
    weights: str | None,
    **options: Any,
) -> "BayesFit":
    settings, problem = Settings.of(options), _pose(link, formula, data, priors, weights)

    # PyMC takes seconds to load, so mistakes in the input are reported first.
    from survey_stats.bayes.fit import BayesFit
    from survey_stats.bayes.sampling import sample_posterior

    names = problem.names
    chains, diagnostics = sample_posterior(problem.target(), names, settings)
    draws = chains.draws.reshape(-1, len(names))
    return BayesFit(
        sample=problem.sample,
        uncertainty=Sampled(problem.widened(draws) if weights else draws),
        refitter=partial(_fit, link, formula, priors=priors, weights=weights, **options),
        equation=problem.equation,
        link=link,
        diagnostics=diagnostics,
        _priors=problem.priors,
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
