"""Bayesian logit, probit and bivariate probit, with group intercepts."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
from scipy import linalg

from survey_stats.bayes.multilevel import Problem
from survey_stats.bayes.priors import choose_priors
from survey_stats.bayes.settings import Settings
from survey_stats.core import reuse
from survey_stats.core.errors import OptionError
from survey_stats.models.bivariate.system import learn_system
from survey_stats.models.equation import Equation
from survey_stats.models.identification import whitening
from survey_stats.models.links import LOGIT, PROBIT, Link
from survey_stats.models.question import Treatment
from survey_stats.models.sample import Sample, Sampling, read_formulas, select_rows
from survey_stats.models.uncertainty import Sampled

if TYPE_CHECKING:
    from survey_stats.bayes.fit import BayesBiprobitFit, BayesFit


def _pose(
    link: Link,
    texts: Sequence[str],
    data: pd.DataFrame,
    priors: Mapping[str, str] | None,
    weights: str | None,
) -> tuple[Problem, Treatment | None]:
    sampling = Sampling(weights=weights)
    formulas = read_formulas(texts, data, sampling)
    if weights and any(formula.groups for formula in formulas):
        raise OptionError(
            "weights= cannot go with group terms: unequal weights would pass for differences "
            "between groups. Put the variables that the weights were built from in the formula; "
            "ss.simulate then adjusts to the population."
        )
    sample = select_rows(formulas, data, sampling)
    equations, treatment, matrices, y = learn_system(formulas, sample.data)
    parts = [whitening(x, e.design.names) for x, e in zip(matrices, equations, strict=True)]
    whiten = linalg.block_diag(*parts, *[1] * (len(parts) > 1))
    chosen = choose_priors(equations, matrices, sample.unit_weights, link, priors or {})
    return Problem(sample, equations, matrices, y, link, chosen, whiten), treatment


def check(
    formulas: Sequence[str],
    data: pd.DataFrame,
    priors: Mapping[str, str] | None = None,
    weights: str | None = None,
    **options: Any,
) -> tuple[Sample, tuple[Equation, ...], Treatment | None]:
    """Raise any error that a fit of these formulas would raise before it starts to sample."""
    Settings.of(options)
    problem, treatment = _pose(LOGIT, formulas, data, priors, weights)
    return problem.sample, problem.equations, treatment


def _fit(
    link: Link,
    formulas: Sequence[str],
    data: pd.DataFrame,
    priors: Mapping[str, str] | None,
    weights: str | None,
    **options: Any,
) -> Any:
    settings = Settings.of(options)
    problem, treatment = _pose(link, formulas, data, priors, weights)

    # PyMC takes seconds to load, so mistakes in the input are reported first.
    from survey_stats.bayes.fit import BayesBiprobitFit, BayesFit
    from survey_stats.bayes.sampling import Diagnostics, sample_posterior

    names = problem.parameters.index
    posterior = reuse.recall(
        lambda: [problem.inputs, vars(settings) | {"progress": None}],
        lambda: sample_posterior(problem.target(), names, settings),
    )
    draws, statistics, diagnostics = Diagnostics.unpacked(posterior, names)
    call: Any = biprobit if len(formulas) > 1 else logit if link is LOGIT else probit
    result = BayesFit if len(formulas) == 1 else BayesBiprobitFit
    return result(
        sample=problem.sample,
        uncertainty=Sampled(problem.widened(draws) if weights else draws),
        refitter=partial(call, *formulas, priors=priors, weights=weights, **options),
        equations=problem.equations,
        treatment=treatment,
        link=link,
        diagnostics=diagnostics,
        _priors=problem.priors,
        _statistics=statistics,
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
    fit: BayesFit = _fit(LOGIT, [formula], data, priors, weights, **settings)
    return fit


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
    fit: BayesFit = _fit(PROBIT, [formula], data, priors, weights, **settings)
    return fit


def biprobit(
    first: str,
    second: str,
    data: pd.DataFrame,
    *,
    priors: Mapping[str, str] | None = None,
    weights: str | None = None,
    **settings: Any,
) -> "BayesBiprobitFit":
    """Fit a Bayesian bivariate probit, seemingly unrelated or recursive.

    The formulas are those of `survey_stats.biprobit`, and either may have ``(1 | group)`` terms.
    The other arguments are those of `logit`. A prior's key may start with ``outcome:`` to apply
    to one equation, and ``{"rho": "lkj(1)"}`` makes rho uniform.

    Examples
    --------
    >>> table = pd.DataFrame({"a": [0, 0, 0, 1, 1, 1] * 500, "b": [0, 0, 1, 0, 1, 1] * 500})
    >>> round(biprobit("a ~ 1", "b ~ 1", table, seed=1).rho, 1)
    0.5
    """
    fit: BayesBiprobitFit = _fit(PROBIT, [first, second], data, priors, weights, **settings)
    return fit
