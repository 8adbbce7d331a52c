"""Fit statistics side by side: information criteria, tests between nested fits, and LOO."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from survey_stats.core.errors import OptionError, SurveyStatsError
from survey_stats.core.provenance import noted
from survey_stats.display.cells import fixed, p_value
from survey_stats.display.table import Publishable, Row, Table
from survey_stats.estimation.likelihood_fit import LikelihoodFit
from survey_stats.estimation.regression_fit import RegressionFit
from survey_stats.inference.nesting import Spanned, design_bic
from survey_stats.inference.samples import line_up

if TYPE_CHECKING:
    from survey_stats.display.plots import Plot

_ONE, _TWO, _THREE = (partial(fixed, decimals=count) for count in (1, 2, 3))
_ROWS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "nobs": ("N", fixed),
    "df": ("df", fixed),
    "llf": ("Log likelihood", _TWO),
    "pseudo_r2": ("Pseudo R²", _THREE),
    "r2": ("R²", _THREE),
    "wald": ("Wald χ²", _TWO),
    "wald_df": (" df", fixed),
    "wald_p": (" p", p_value),
    "aic": ("AIC", _TWO),
    "aic_diff": (" Difference", _TWO),
    "aic_weight": (" Weight", _THREE),
    "bic": ("BIC", _TWO),
    "bic_diff": (" Difference", _TWO),
    "bic_weight": (" Weight", _THREE),
    "against": ("Tested against", str),
    "test": (" Test", str),
    "statistic": (" Statistic", _TWO),
    "test_df": (" df", fixed),
    "p_value": (" p", p_value),
    "elpd_loo": ("LOO log predictive density", _ONE),
    "elpd_se": (" Std. error", _ONE),
    "elpd_diff": (" Difference from the best", _ONE),
    "elpd_diff_se": (" Std. error of the difference", _ONE),
    "p_loo": (" Effective parameters", _ONE),
    "pareto_k": (" Largest Pareto k", _TWO),
    "high_k": (" Rows with too high a k", fixed),
}
_PLAIN = ("df", "pseudo_r2", "r2", "aic", "bic")
_ALWAYS = ["nobs", "df", "llf", "aic", "bic"]


def statistic_name(key: str, plain: str, names: Iterable[Mapping[str, str]]) -> str:
    """What a statistic is called in a row that several fits share."""
    found = {own[key] for own in names if key in own} or {plain}
    return found.pop() if len(found) == 1 else "Wald χ² or F" if key == "wald" else plain


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Publishable):
    """The result of `compare`."""

    fits: Mapping[str, RegressionFit]
    caveats: tuple[str, ...]
    notes: tuple[str, ...]
    _table: pd.DataFrame

    def tidy(self) -> pd.DataFrame:
        """One row per ``model``. A difference is from the best fit of the same kind."""
        table = self._table.rename_axis("model").reset_index()
        return noted(table, self.caveats)

    def _label(self, key: str) -> str:
        names = (fit._statistic_names() for fit in self.fits.values())
        return statistic_name(key, _ROWS[key][0], names)

    def summary(self) -> Table:
        rows = []
        for key, values in self._table.dropna(axis=1, how="all").items():
            label = self._label(key)
            cells = ("" if pd.isna(x) else _ROWS[key][1](x) for x in values)
            opens = key in ("aic", "against", "elpd_loo")
            role: Any = "indented" if label[0] == " " else "footer" if opens else "plain"
            rows.append(Row((label.strip(), *cells), role))
        return Table(
            title="Model comparison",
            header=("", *self.fits),
            rows=tuple(rows),
            facts=self.caveats,
            notes=self.notes,
        )

    def plot(self) -> "Plot":
        """The criteria, the Wald statistic, the likelihood and the mean prediction, by model."""
        from survey_stats.display import charts

        panels = {}
        for keys in (["aic", "bic"], ["wald"], ["llf"], ["elpd_loo"]):
            part = self._table.reindex(columns=keys).dropna(axis=1, how="all")
            if part.shape[1]:
                part = part.rename(columns=self._label)
                title = " and ".join(part)
                panels[f"{title} (lower is better)" if "aic" in keys else title] = part
        first = next(iter(self.fits.values())).spec
        outcome = first.family.default_outcome
        quantity = first.quantity(outcome)
        means = {
            name: round(fit.average(outcome=outcome)["estimate"], 4)
            for name, fit in self.fits.items()
        }
        panels[f"Predicted {quantity.unit.noun} of “{quantity.label}”"] = pd.Series(
            means
        ).to_frame()
        return charts.small_multiples(panels, self.caveats)


def _likelihood_rows(models: Mapping[str, Spanned], notes: list[str]) -> pd.DataFrame:
    rows: dict[str, dict[str, object]] = {}
    for name, model in models.items():
        statistics = model.fit._statistics()
        row = {key: statistics[key] for key in _PLAIN if statistics.get(key) is not None}
        rows[name] = row
        if test := statistics["wald"]:
            row |= {"wald": test.statistic, "wald_df": test.df, "wald_p": test.p_value}
        inner = [other for other in models if models[other].within(model)]
        against = max(inner, key=lambda other: len(models[other].fit.params), default="")
        if inner and (test := model.test_of(models[against])):
            kind = test.name + (" χ²" if test.df_denominator is None else " F")
            row |= {"against": against, "test": kind, "statistic": test.statistic}
            row |= {"test_df": test.df, "p_value": test.p_value}
    table = pd.DataFrame.from_dict(rows, "index")
    table[["aic", "bic"]] = table.reindex(columns=["aic", "bic"]).astype(float)
    first, *others = models.values()
    if first.fit.spec.sample.sampling.weights:
        notes.append("AIC and BIC are the design-based ones of Lumley and Scott (2015).")
        try:
            if not all(first.is_like(other) for other in others):
                raise OptionError("no model nests different families, or different offsets.")
            table["bic"] = design_bic(list(models.values()))
            notes.append("BIC is taken against the union of the models' terms.")
        except (SurveyStatsError, np.linalg.LinAlgError) as problem:
            notes.append(
                f"There is no BIC, which needs a fit of all the models' terms together: {problem}"
            )
    for key in ("aic", "bic"):
        behind = table[key] - table[key].min()
        if behind.count() > 1:
            table[f"{key}_diff"] = behind
            table[f"{key}_weight"] = np.exp(-behind / 2 - special.logsumexp(-behind.dropna() / 2))
    if "against" in table:
        notes.append("Each model is tested against the largest one that is nested in it.")
    return table


def _loo_rows(
    fits: Mapping[str, Any], rows: Mapping[str, np.ndarray], caveats: list[str]
) -> pd.DataFrame:
    found = {name: fit.loo for name, fit in fits.items()}
    best = max(found, key=lambda name: found[name].elpd)
    table = {}
    for name, loo in found.items():
        behind = loo.pointwise[rows[name]] - found[best].pointwise[rows[best]]
        table[name] = {
            "elpd_loo": loo.elpd,
            "elpd_se": loo.std_error,
            "elpd_diff": behind.sum(),
            "elpd_diff_se": loo.error_of_sum(behind, rows[name]),
            "p_loo": loo.parameters,
            "pareto_k": loo.pareto_k.max(),
            "high_k": loo.unreliable,
        }
        if loo.unreliable:
            caveats.append(
                f"The LOO of “{name}” is unreliable: {loo.unreliable:,} rows have a Pareto k above "
                f"{loo.highest_good_k:.2f}, so each sways the fit. Merge rare levels or tighten "
                "the priors."
            )
    return pd.DataFrame.from_dict(table, "index")


def compare(fits: Mapping[str, RegressionFit] | Sequence[RegressionFit]) -> Comparison:
    """Rank fits of the same outcome on the same rows; any others are refused.

    Maximum-likelihood fits get AIC and BIC, and a test against the largest fit nested in them:
    likelihood ratio, or Wald under a sandwich. Bayesian fits get leave-one-out cross-validation.

    Parameters
    ----------
    fits
        Regressions, by name or in a list.

    Returns
    -------
    Comparison
        With ``tidy()`` and ``plot()``.

    Examples
    --------
    >>> import survey_stats as ss
    >>> survey = ss.examples.preparedness().survey
    >>> small, large = (ss.logit(f"prepared ~ {x}", survey) for x in ("age", "age + informed"))
    >>> compare({"Age": small, "Both": large}).tidy().loc[1, ["against", "test"]].tolist()
    ['Age', 'LR χ²']
    """
    if isinstance(fits, list | tuple):
        fits = {f"Model {i}": fit for i, fit in enumerate(fits, 1)}
    if not (
        isinstance(fits, Mapping)
        and fits
        and all(isinstance(f, RegressionFit) for f in fits.values())
    ):
        raise OptionError('compare takes regressions, such as logits: {"Model 1": fit, …}.')
    fits = {str(name): fit for name, fit in fits.items()}
    # The union's sandwich follows the first fit, so a likelihood fit leads.
    leading = dict(sorted(fits.items(), key=lambda item: not isinstance(item[1], LikelihoodFit)))
    orders = line_up({name: fit.spec for name, fit in leading.items()})
    likelihoods = {
        name: Spanned(fit, orders[name].equations, fit.spec.sample.data.iloc[orders[name].rows])
        for name, fit in fits.items()
        if isinstance(fit, LikelihoodFit)
    }
    designs = [model.fit.spec.sample.sampling for model in likelihoods.values()]
    kinds = {(design.cluster, design.strata, bool(design.weights)) for design in designs}
    if len(kinds) > 1 and any(design.weights for design in designs):
        raise OptionError(
            "Design-based AIC and BIC need weights, and the same cluster= and strata=, in every "
            "fit."
        )
    posteriors = {name: fit for name, fit in fits.items() if name not in likelihoods}
    caveats = _caveats(fits)
    notes: list[str] = []
    parts = [_likelihood_rows(likelihoods, notes)] if likelihoods else []
    if posteriors:
        parts.append(_loo_rows(posteriors, {name: x.rows for name, x in orders.items()}, caveats))
        notes.append(
            "LOO is Pareto-smoothed leave-one-out cross-validation; higher is better. A Bayesian "
            "fit's log likelihood is at the posterior mean."
        )
    table = pd.concat(parts).reindex(list(fits))
    # Each fit's own scale of weights would make a rescaled one look better.
    scale = next(iter(fits.values())).spec.sample.weights.mean()
    table["llf"] = [fit.llf * (scale / fit.spec.sample.weights.mean()) for fit in fits.values()]  # type: ignore[attr-defined]
    table["nobs"] = [fit.nobs for fit in fits.values()]
    table = table.reindex(columns=[key for key in _ROWS if key in table or key in _ALWAYS])
    return Comparison(fits, tuple(caveats), tuple(notes), table)


def _caveats(results: Mapping[str, Any]) -> list[str]:
    """Every result's caveats, with its name on those that are not common to all."""
    holders: dict[str, list[str]] = {}
    for name, result in results.items():
        for caveat in result.caveats:
            holders.setdefault(caveat, []).append(name)
    return [
        caveat if len(names) == len(results) else f"{', '.join(names)}: {caveat}"
        for caveat, names in holders.items()
    ]
