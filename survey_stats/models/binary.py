"""Logit and probit by maximum likelihood."""

from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy import special, stats

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import FormulaError, check_choice
from survey_stats.display.table import Row, Table
from survey_stats.formula.outcome import read_outcome
from survey_stats.formula.terms import Formula
from survey_stats.models import covariance, identification
from survey_stats.models.covariance import Test
from survey_stats.models.firth import Firth, Profile
from survey_stats.models.likelihood import BinaryLikelihood, maximum_likelihood
from survey_stats.models.links import LOGIT, PROBIT, Link
from survey_stats.models.regression import Equation, RegressionFit
from survey_stats.models.sample import Sample, Sampling, read_formulas, select_rows
from survey_stats.models.uncertainty import Asymptotic


@dataclass(frozen=True, repr=False, eq=False)
class BinaryFit(RegressionFit):
    """The result of `logit` or `probit`."""

    uncertainty: Asymptotic
    penalty: str | None
    llf: float
    """The log likelihood, without any penalty; under weights, their raw weighted sum."""
    llnull: float
    aic: float
    """Under weights, the design-based AIC of Lumley and Scott (2015)."""
    _intervals: dict[float, Floats] = field(default_factory=dict)

    @property
    def bic(self) -> float | None:
        """None under weights, where BIC exists only against a model that nests the others."""
        if self.sample.sampling.weights:
            return None
        return float(-2 * self.llf + len(self.params) * np.log(self.nobs))

    @property
    def prsquared(self) -> float:
        """McFadden's pseudo R²."""
        return 1 - self.llf / self.llnull

    @property
    def design_df(self) -> int | None:
        """PSUs minus strata under a survey design, whose tests are t and F; otherwise None."""
        return self.uncertainty.df

    @property
    def tvalues(self) -> pd.Series:
        return self._estimates(0.95)["statistic"].rename(None)

    @property
    def pvalues(self) -> pd.Series:
        return self._estimates(0.95)["p_value"].rename(None)

    @property
    def model_test(self) -> Test | None:
        """The test that every slope is zero: likelihood ratio, or Wald where that is invalid."""
        intercept = int(self.equation.design.formula.intercept)
        slopes = self.uncertainty.centre[intercept:]
        if len(slopes) and intercept and self._classical and not self.penalty:
            return Test("LR", max(2 * (self.llf - self.llnull), 0), len(slopes))
        block = self.uncertainty.covariance[intercept:, intercept:]
        return covariance.wald_test(slopes, block, self.sample)

    @property
    def _classical(self) -> bool:
        return self.sample.sampling.method == "classical"

    def _moments(self) -> tuple[Floats, Floats]:
        return self.uncertainty.centre, self.uncertainty.covariance

    @cached_property
    def _profiles(self) -> list[Profile]:
        _, model, whiten, _ = _likelihood(self.equation.design.formula, self.sample, self.link)
        estimate = np.linalg.solve(whiten, self.uncertainty.centre)
        return [Profile(Firth(model), estimate, row) for row in whiten]

    @cached_property
    def _profile_ratios(self) -> Floats:
        return np.array([profile.ratio(0.0) for profile in self._profiles])

    def _estimates(self, level: float) -> pd.DataFrame:
        table = self.uncertainty.wald(self.uncertainty.centre, self.bse.to_numpy(), level)
        table.attrs["statistic"] = "z" if self.design_df is None else "t"
        if self.penalty and self._classical:
            # Near separation the likelihood is far from quadratic, and Wald intervals miss.
            if level not in self._intervals:
                self._intervals[level] = np.array([p.interval(level) for p in self._profiles])
            table[["conf_low", "conf_high"]] = self._intervals[level].copy()
            table["statistic"] = np.sign(table["estimate"]) * np.sqrt(self._profile_ratios)
            table["p_value"] = stats.chi2.sf(self._profile_ratios, 1)
        return table.set_axis(self.equation.design.names)

    def checks(self) -> Table:
        p, weights = self.predict(), self.sample.unit_weights
        _, y = read_outcome(self.equation.design.formula, self.sample.data)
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

    def _header(self) -> tuple[str, list[str], list[str]]:
        weights = self.sample.sampling.weights
        title = self.link.name.capitalize() + " with Firth's penalty" * bool(self.penalty)
        kind = "pseudolikelihood" if weights else "likelihood"
        criteria = f"AIC = {self.aic:,.2f}"
        criteria = f"design-based {criteria}" if weights else f"{criteria}, BIC = {self.bic:,.2f}"
        facts = [f"Log {kind} = {self.llf:,.3f}, pseudo R2 = {self.prsquared:.4f}, {criteria}."]
        if test := self.model_test:
            facts.append(f"{test}.")
        elif self.equation.design.formula.terms:
            facts.append("No joint test: there are too few clusters for this many slopes.")
        notes = [covariance.describe_errors(self.sample)]
        if weights:
            notes.append(f"Sampling weights: {weights}.")
        if self.penalty and self._classical:
            notes.append("Intervals, z and p come from the profile of the penalised likelihood.")
        return title, facts, notes


def _likelihood(
    formula: Formula, sample: Sample, link: Link
) -> tuple[Equation, BinaryLikelihood, Floats, Floats]:
    """The equation, its likelihood on whitened columns, the whitening and the raw columns."""
    equation, x, y = Equation.learn(formula, sample.data)
    whiten = identification.whitening(x, equation.design.names)
    return equation, BinaryLikelihood(y, x @ whiten, sample.unit_weights, link), whiten, x


def _design_aic(deviance: float, naive: Floats, robust: Floats, intercept: bool) -> float:
    """Deviance + 2 × the sum of the slopes' design effects, as R's survey package has it."""
    slopes = slice(int(intercept), None)
    return deviance + 2 * float(
        np.trace(np.linalg.solve(naive[slopes, slopes], robust[slopes, slopes]))
    )


def _prepare(
    formula: str, data: pd.DataFrame, penalty: str | None, sampling: Sampling
) -> tuple[Formula, Sample]:
    """Read the formula and choose the rows, refusing what maximum likelihood cannot fit."""
    if penalty is not None:
        check_choice("penalty", penalty, ["firth"])
    [parsed] = read_formulas([formula], data, sampling)
    if parsed.groups:
        name = parsed.groups[0].name
        raise FormulaError(
            f"(1 | {name}) is a group term, which needs the Bayesian fit: ss.bayes.logit or "
            f"ss.bayes.probit. Here, use cluster={name!r} or factor({name})."
        )
    sample = select_rows([parsed], data, sampling)
    if sampling.method != "classical":
        covariance.check_units(sample)
    return parsed, sample


def check(
    formula: str, data: pd.DataFrame, penalty: str | None = None, **options: str | None
) -> Equation:
    """Raise any error that `logit` would raise before it starts to estimate."""
    return _likelihood(*_prepare(formula, data, penalty, Sampling(**options)), LOGIT)[0]


def _fit(
    link: Link, formula: str, data: pd.DataFrame, penalty: str | None, **options: str | None
) -> BinaryFit:
    parsed, sample = _prepare(formula, data, penalty, Sampling(**options))
    equation, model, whiten, x = _likelihood(parsed, sample, link)
    if penalty:
        estimate = Firth(model).estimate()
        information = Firth(model).information(estimate)
    else:
        separation = partial(
            identification.check_separation,
            x,
            model.endog,
            equation.design.names,
            equation.outcome.name,
        )
        estimate = maximum_likelihood(model, separation)
        information = -model.hessian(estimate)
    variance = naive = np.linalg.inv(information)
    if sample.sampling.method != "classical":
        meat = covariance.score_variance(model.score_obs(estimate), sample)
        if penalty:
            meat += Firth(model).penalty_variance(estimate)
        variance = naive @ meat @ naive
    root = covariance.square_root(variance, naive, whiten, equation.design.names)

    deviance = -2 * model.loglike(estimate)
    aic = deviance + 2 * len(estimate)
    if sample.sampling.weights:
        aic = _design_aic(deviance, naive, variance, parsed.intercept)
    share = np.average(model.endog, weights=sample.weights)
    return BinaryFit(
        sample=sample,
        uncertainty=Asymptotic(whiten @ estimate, root, covariance.design_df(sample)),
        refitter=partial(_fit, link, formula, penalty=penalty, **options),
        equation=equation,
        link=link,
        penalty=penalty,
        llf=float(-deviance / 2 * sample.weights.mean()),
        llnull=float(-sample.weights.sum() * (special.entr(share) + special.entr(1 - share))),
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
