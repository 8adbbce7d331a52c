"""How far a recursive bivariate probit's treatment effect can be trusted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, listing
from survey_stats.display.cells import interval, level_text, number
from survey_stats.display.table import Publishable, Row, Table
from survey_stats.models import covariance
from survey_stats.models.bivariate.fit import BiprobitFit
from survey_stats.models.bivariate.system import SystemFit
from survey_stats.models.contract import Fit
from survey_stats.models.identification import beyond
from survey_stats.models.question import Treatment
from survey_stats.models.uncertainty import Asymptotic

WEAK_F = 10
"""Staiger and Stock's rule of thumb for the first stage."""
_COLUMNS = ["estimate", "std_error", "conf_low", "conf_high"]


@dataclass(frozen=True, repr=False, eq=False)
class RecursiveDiagnostics(Publishable):
    """The result of `diagnose`."""

    title: str
    level: float
    excluded: tuple[str, ...]
    first_stage_f: float | None
    rho_interval: tuple[float, float]
    warnings: tuple[str, ...]
    sensitivity: pd.DataFrame | None
    """The average effect at fixed values of rho; None for a Bayesian fit."""
    caveats: tuple[str, ...]
    _effects: pd.DataFrame

    def tidy(self) -> pd.DataFrame:
        """One row per ``method`` of estimating the effect, as a change in probability."""
        return self._effects.copy()

    def summary(self) -> Table:
        rows = [
            Row(
                (
                    row.method,
                    number(row.estimate),
                    interval(number(row.conf_low), number(row.conf_high)),
                    number(row.std_error),
                )
            )
            for row in self._effects.itertuples()
        ]
        low, high = self.rho_interval
        notes = [f"{level_text(self.level)} interval for rho: [{low:.3f}, {high:.3f}]."]
        if self.first_stage_f is not None:
            notes += [
                f"Excluded from the outcome's equation, by assumption: {listing(self.excluded)}. "
                f"Their first-stage F is {self.first_stage_f:,.1f}.",
                "Two-stage least squares needs no normality, but is about the people whose "
                "treatment those variables change.",
            ]
        header = ("", "Effect", f"{level_text(self.level)} interval", "Std. error")
        return Table(self.title, header, tuple(rows), (*self.caveats, *self.warnings), tuple(notes))


def _two_stage(
    fit: SystemFit, treatment: Treatment, level: float
) -> tuple[list[float], float] | None:
    """Linear 2SLS of the outcome on the treatment, and the first stage's F.

    The controls are the outcome's own predictors and the treatment's terms that have no excluded
    variable, so that the estimate rests on the exclusion and on no choice of functional form.
    The F is the smaller of the classical and the design's, since few clusters can inflate that.
    """
    from linearmodels.iv import IV2SLS

    sample, cause = fit.sample, treatment.equation
    controls: list[Floats] = [np.ones((fit.nobs, 1))]
    instruments: list[Floats] = []
    for equation in fit.equations:
        x = equation.model_matrix.build(sample.data)
        for j, column in enumerate(equation.model_matrix.columns):
            if set(column.variables) & set(treatment.excluded):
                instruments.append(x[:, [j]])
            elif treatment.column not in column.variables:
                controls.append(x[:, [j]])
    exog = beyond(np.hstack(controls), np.empty((fit.nobs, 0)))
    excluded = beyond(np.hstack(instruments), exog) if instruments else np.empty((0, 0))
    if not excluded.size:
        return None
    treated, weights, count = fit.observed[cause], sample.unit_weights, excluded.shape[1]
    first = IV2SLS(treated, np.hstack([exog, excluded]), None, None, weights=weights).fit(
        cov_type="unadjusted", debiased=True
    )
    second = IV2SLS(fit.observed[1 - cause], exog, treated, excluded, weights=weights).fit()

    # linearmodels knows no strata, so the sandwiches are the ones that every other estimate has.
    root = np.sqrt(weights)[:, None]
    z = excluded - exog @ np.linalg.lstsq(exog * root, excluded * root)[0]
    slopes, bread = first.params.to_numpy()[-count:], np.linalg.inv(z.T * weights @ z)
    fitted = (z @ slopes)[:, None]
    influence = fitted * (weights * second.resids.to_numpy())[:, None] / (weights @ fitted**2)
    error = np.sqrt(covariance.score_variance(influence, sample)[0])
    effect = Asymptotic(second.params.to_numpy()[-1:], error[None], covariance.design_df(sample))
    row = effect.wald(effect.centre, error, level).loc[0, _COLUMNS].tolist()

    strength = float(
        slopes @ np.linalg.solve(first.cov.to_numpy()[-count:, -count:], slopes) / count
    )
    meat = covariance.score_variance(z * (weights * first.resids.to_numpy())[:, None], sample)
    if test := covariance.wald_test(slopes, bread @ meat @ bread, sample):
        strength = min(strength, test.statistic / (1 if test.df_denominator else count))
    return row, strength


def diagnose(fit: Fit, level: float = 0.95) -> RecursiveDiagnostics:
    """A recursive bivariate probit's treatment effect, with the reasons to doubt it.

    Sets the average effect and the effect on the treated beside two-stage least squares, gives
    the excluded variables' strength, and traces the effect over fixed values of rho.

    Examples
    --------
    >>> import survey_stats as ss
    >>> survey = ss.examples.preparedness().survey
    >>> fit = ss.biprobit("informed ~ age", "prepared ~ informed + age", survey)
    >>> diagnose(fit).warnings[0][:24]
    'No exclusion restriction'
    """
    if not isinstance(fit, SystemFit) or fit.treatment is None:
        raise OptionError(
            "diagnose takes a bivariate probit in which one outcome predicts the other."
        )
    treatment = fit.treatment
    effects = np.hstack([fit.treatment_effect(), fit.treatment_effect(on_treated=True)])
    overall, on_treated = fit.uncertainty.summarise(effects, level)[_COLUMNS].to_numpy().tolist()
    rows = {"Average treatment effect": overall, "Effect on the treated": on_treated}
    warnings, strength = fit.identification_warnings(), None
    if two_stage := _two_stage(fit, treatment, level):
        rows["Two-stage least squares"], strength = two_stage
        if abs(estimate := two_stage[0][0]) > 1:
            warnings.append(
                f"Two-stage least squares gives {estimate:+.2f}, more than a probability can "
                "change. "
                "The excluded variables are weak, or reach the outcome by another path."
            )
        if strength < WEAK_F:
            warnings.append(
                f"The excluded variables are weak: their first-stage F is {strength:.1f}, under "
                f"{WEAK_F}. The effect then rests mostly on normality, and 2SLS is unreliable."
            )
    elif treatment.excluded:
        warnings.append(
            "No exclusion restriction: the outcome's predictors already determine "
            f"{listing(treatment.excluded)}."
        )
    warnings += fit.rho_warnings(level)
    table = (
        pd.DataFrame.from_dict(rows, "index", columns=_COLUMNS).rename_axis("method").reset_index()
    )
    cause, outcome = (fit.event(name) for name in fit.outcomes[:: 1 - 2 * treatment.equation])
    return RecursiveDiagnostics(
        f"Effect of “{cause}” on the probability of “{outcome}”",
        level,
        treatment.excluded,
        strength,
        fit.rho_interval(level),
        tuple(warnings),
        fit.sensitivity(level=level) if isinstance(fit, BiprobitFit) else None,
        fit.caveats,
        fit.marked(table),
    )
