"""Bayesian logit, probit and bivariate probit, with group intercepts."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from survey_stats.bayes.posing import MODEL_OPTIONS, pose
from survey_stats.bayes.problem import Problem
from survey_stats.bayes.settings import Settings
from survey_stats.core import reuse
from survey_stats.models.links import LOGIT, PROBIT, Link
from survey_stats.models.place_terms import HasPlaces, PlaceOptions
from survey_stats.models.uncertainty import Sampled

if TYPE_CHECKING:
    from survey_stats.bayes.fit import BayesBiprobitFit, BayesFit


def prepare(
    link: Link, formulas: Sequence[str], data: pd.DataFrame, options: Mapping[str, Any]
) -> tuple[Problem, Settings]:
    """Raise any error that a fit of these formulas would raise before it starts to sample."""
    known = [*MODEL_OPTIONS, *PlaceOptions.names()]
    settings = Settings.of({name: x for name, x in options.items() if name not in known}, known)
    own = {name: x for name, x in options.items() if name in known}
    return pose(link, formulas, data, **own), settings


def _fit(link: Link, formulas: Sequence[str], data: pd.DataFrame, **options: Any) -> Any:
    problem, settings = prepare(link, formulas, data, options)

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
    texts = [equation.model_matrix.formula.text for equation in problem.equations]
    kept = {name: x for name, x in options.items() if name not in PlaceOptions.names()}
    return result(
        sample=problem.sample,
        uncertainty=Sampled(problem.under_design(draws, settings.seed)),
        refitter=partial(call, *texts, **kept | {"population": problem.places}),
        equations=problem.equations,
        treatment=problem.treatment,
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
    cluster: str | None = None,
    population: HasPlaces | None = None,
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
    weights, cluster
        The columns of sampling weights and of primary sampling units.
    population
        An `survey_stats.Population`. The whole place model is then sampled with the rest, and
        any of its group terms that the formula lacks are added.
    **settings
        ``seed``, ``draws`` and ``tune`` per chain, ``chains``, ``target_accept``, ``progress``
        and ``allow_unconverged``. With a population, also ``places``, ``context``, ``space``,
        ``size_scaled`` and ``time``, as for `survey_stats.simulate`.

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
    options = {"priors": priors, "weights": weights, "cluster": cluster, "population": population}
    fit: BayesFit = _fit(LOGIT, [formula], data, **options, **settings)
    return fit


def probit(
    formula: str,
    data: pd.DataFrame,
    *,
    priors: Mapping[str, str] | None = None,
    weights: str | None = None,
    cluster: str | None = None,
    population: HasPlaces | None = None,
    **settings: Any,
) -> "BayesFit":
    """Fit a Bayesian probit regression. The arguments are those of `logit`.

    Examples
    --------
    >>> survey = pd.DataFrame({"ready": [0, 1] * 200})
    >>> bool(abs(probit("ready ~ 1", survey, seed=1).params["Intercept"]) < 0.02)
    True
    """
    options = {"priors": priors, "weights": weights, "cluster": cluster, "population": population}
    fit: BayesFit = _fit(PROBIT, [formula], data, **options, **settings)
    return fit


def biprobit(
    first: str,
    second: str,
    data: pd.DataFrame,
    *,
    priors: Mapping[str, str] | None = None,
    weights: str | None = None,
    cluster: str | None = None,
    population: HasPlaces | None = None,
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
    options = {"priors": priors, "weights": weights, "cluster": cluster, "population": population}
    fit: BayesBiprobitFit = _fit(PROBIT, [first, second], data, **options, **settings)
    return fit
