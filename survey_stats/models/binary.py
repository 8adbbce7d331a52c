"""Logit and probit by maximum likelihood."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy import stats

from survey_stats.core import parallel
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import SeparationError, check_choice
from survey_stats.display.table import Row, Table
from survey_stats.formula.terms import Formula
from survey_stats.models import covariance, identification
from survey_stats.models.covariance import Test
from survey_stats.models.equation import Equation
from survey_stats.models.firth import Firth, Profile
from survey_stats.models.likelihood import BinaryLikelihood, maximum_likelihood
from survey_stats.models.likelihood_fit import LikelihoodFit, Maximum, choose_sample
from survey_stats.models.links import LOGIT, PROBIT, Link
from survey_stats.models.regression import RegressionFit
from survey_stats.models.sample import Sample, Sampling


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BinaryFit(LikelihoodFit, RegressionFit):
    """The result of `logit` or `probit`."""

    penalty: str | None
    _intervals: dict[float, Floats] = field(default_factory=dict)

    @property
    def family(self) -> str:
        return self.link.name

    @property
    def has_likelihood_ratio(self) -> bool:
        return self._classical and not self.penalty

    def on_columns(self, matrices: Sequence[Floats]) -> tuple[Maximum, Floats]:
        model = BinaryLikelihood(self.observed[0], matrices[0], self.sample.unit_weights, self.link)

        def separation() -> None:
            raise SeparationError("together they predict the outcome perfectly.")

        whiten = np.eye(matrices[0].shape[1])
        maximum, score_variance = _maximise(model, whiten, self.sample, self.penalty, separation)
        return maximum, score_variance()

    @property
    def model_test(self) -> Test | None:
        """The test that every slope is zero: likelihood ratio, or Wald where that is invalid."""
        if (
            self._slopes
            and self.equation.model_matrix.formula.intercept
            and self.has_likelihood_ratio
        ):
            return Test("LR", max(2 * (self.llf - self.llnull), 0), len(self._slopes))
        return super().model_test

    @cached_property
    def _profiles(self) -> list[Profile]:
        _, model, whiten, _ = _likelihood(
            self.equation.model_matrix.formula, self.sample, self.link
        )
        estimate = np.linalg.solve(whiten, self.uncertainty.centre)
        return [Profile(Firth(model), estimate, row) for row in whiten]

    @cached_property
    def _profile_ratios(self) -> Floats:
        return np.array([profile.ratio(0.0) for profile in self._profiles])

    def _estimates(self, level: float) -> pd.DataFrame:
        table = super()._estimates(level)
        if self.penalty and self._classical:
            # Near separation the likelihood is far from quadratic, and Wald intervals miss.
            if level not in self._intervals:
                with parallel.single_threaded_blas():
                    self._intervals[level] = np.array([p.interval(level) for p in self._profiles])
            table[["conf_low", "conf_high"]] = self._intervals[level].copy()
            table["statistic"] = np.sign(table["estimate"]) * np.sqrt(self._profile_ratios)
            table["p_value"] = stats.chi2.sf(self._profile_ratios, 1)
        return table

    def checks(self) -> Table:
        p, weights = self.predict(), self.sample.unit_weights
        [y] = self.observed
        rows = [
            ("Optimiser", "converged"),
            ("Collinearity", "none exact"),
            ("Separation", "allowed for by Firth's penalty" if self.penalty else "none"),
            (
                "Rows of the rarer outcome, per coefficient",
                f"{min(y.sum(), (1 - y).sum()) / len(self.params):,.1f}",
            ),
            ("Range of fitted probabilities", f"{p.min():.3f} to {p.max():.3f}"),
        ]
        if self.sample.sampling.weights:
            rows.append(
                (
                    "Effective sample size under the weights (Kish)",
                    f"{self.nobs / np.mean(weights**2):,.0f}",
                )
            )
        return Table(
            "Estimation checks", ("Check", "Result"), tuple(map(Row, rows)), self.caveats, stub=2
        )

    def _header(self, level: float) -> tuple[str, list[str], list[str]]:
        title = self.link.name.capitalize() + " with Firth's penalty" * bool(self.penalty)
        notes = self.error_notes()
        if self.penalty and self._classical:
            notes.append("Intervals, z and p come from the profile of the penalised likelihood.")
        return title, self._fit_facts(f"pseudo R2 = {self.prsquared:.4f}"), notes


def _likelihood(
    formula: Formula, sample: Sample, link: Link
) -> tuple[Equation, BinaryLikelihood, Floats, Floats]:
    """The equation, its likelihood on whitened columns, the whitening and the raw columns."""
    equation, x, y = Equation.learn(formula, sample.data)
    whiten = identification.whitening(x, equation.model_matrix.names)
    return equation, BinaryLikelihood(y, x @ whiten, sample.unit_weights, link), whiten, x


def _maximise(
    model: BinaryLikelihood,
    whiten: Floats,
    sample: Sample,
    penalty: str | None,
    check_separation: Callable[[], None],
) -> tuple[Maximum, Callable[[], Floats]]:
    """The maximum, and a function for the score's variance there."""
    if penalty:
        estimate = Firth(model).estimate()
        information = Firth(model).information(estimate)
    else:
        estimate = maximum_likelihood(model, check_separation)
        information = -model.hessian(estimate)

    def score_variance() -> Floats:
        meat = covariance.score_variance(model.score_obs(estimate), sample)
        return meat + Firth(model).penalty_variance(estimate) if penalty else meat

    return Maximum(estimate, model.loglike(estimate), information, whiten), score_variance


def _fit(
    link: Link, formula: str, data: pd.DataFrame, penalty: str | None, **options: str | None
) -> BinaryFit:
    if penalty is not None:
        check_choice("penalty", penalty, ["firth"])
    [parsed], sample = choose_sample([formula], data, Sampling(**options))
    equation, model, whiten, x = _likelihood(parsed, sample, link)
    names = equation.model_matrix.names, equation.outcome.name
    separation = partial(identification.check_separation, x, model.endog, *names)
    maximum, score_variance = _maximise(model, whiten, sample, penalty, separation)
    uncertainty, aic = maximum.inference([equation], sample, score_variance)
    return BinaryFit(
        sample=sample,
        uncertainty=uncertainty,
        refitter=partial(logit if link is LOGIT else probit, formula, penalty=penalty, **options),
        equations=(equation,),
        link=link,
        penalty=penalty,
        llf=float(maximum.value * sample.weights.mean()),
        aic=aic,
    )


def logit(
    formula: str,
    data: pd.DataFrame,
    *,
    weights: str | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    subpop: str | None = None,
    vce: str | None = None,
    lonely_psu: str | None = None,
    penalty: str | None = None,
) -> BinaryFit:
    """Fit a logistic regression by maximum likelihood.

    Parameters
    ----------
    formula
        An R-style formula. The event is 1, True or Yes; for other labels write ``y == "label"``.
    data
        One row per respondent. Rows missing a value that the model needs are left out and counted.
    weights
        The column of sampling weights. They imply a sandwich, and their scale changes nothing.
    cluster, strata
        The columns of primary sampling units and strata. Strata bring t and F tests.
    subpop
        A yes/no column or an expression. Only those rows are fitted, but the whole design counts.
    vce
        "classical", "robust", "cluster" or "survey". By default it follows the options above.
    lonely_psu
        What to do with a stratum of one unit: "centered", "scaled" or "certainty".
    penalty
        "firth" gives finite estimates under separation.

    Examples
    --------
    >>> survey = pd.DataFrame({"told": [0] * 4 + [1] * 4, "ready": [0, 0, 0, 1, 0, 1, 1, 1]})
    >>> logit("ready ~ told", survey).odds_ratios()["estimate"].round(3).tolist()
    [0.333, 9.0]
    """
    design = {"weights": weights, "cluster": cluster, "strata": strata, "subpop": subpop}
    return _fit(LOGIT, formula, data, penalty, vce=vce, lonely_psu=lonely_psu, **design)


def probit(
    formula: str,
    data: pd.DataFrame,
    *,
    weights: str | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    subpop: str | None = None,
    vce: str | None = None,
    lonely_psu: str | None = None,
    penalty: str | None = None,
) -> BinaryFit:
    """Fit a probit regression by maximum likelihood. The arguments are those of `logit`.

    Examples
    --------
    >>> survey = pd.DataFrame({"told": [0] * 4 + [1] * 4, "ready": [0, 0, 0, 1, 0, 1, 1, 1]})
    >>> probit("ready ~ told", survey).params.round(3).to_dict()
    {'Intercept': -0.674, 'told': 1.349}
    """
    design = {"weights": weights, "cluster": cluster, "strata": strata, "subpop": subpop}
    return _fit(PROBIT, formula, data, penalty, vce=vce, lonely_psu=lonely_psu, **design)
