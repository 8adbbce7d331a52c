"""Weakly informative priors scaled to the data, and the text that overrides them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import FormulaError, OptionError, suggestion
from survey_stats.formula.design import INTERCEPT
from survey_stats.formula.expression import Evaluator, columns_in
from survey_stats.formula.syntax import parse
from survey_stats.models.links import Link
from survey_stats.models.regression import Equation

LOGIT_SCALE = 2.5
_FORMS = "normal(mean, sd), student_t(df, mean, scale), cauchy(mean, scale) or exponential(rate)"


@dataclass(frozen=True)
class Prior:
    """A Student t, which is normal when ``df`` is infinite, or an exponential when it is 0.

    On a standard deviation the t is centred on zero and folded.
    """

    df: float
    centre: float
    scale: float

    def __str__(self) -> str:
        if self.df == 0:
            return f"exponential({1 / self.scale:.3g})"
        shape = "normal(" if math.isinf(self.df) else f"student_t({self.df:g}, "
        return f"{shape}{self.centre:.3g}, {self.scale:.3g})"


def _read(name: str, text: str, for_sd: bool) -> Prior:
    problem = OptionError(f"The prior for {name!r} is {text!r}. Write {_FORMS}, with numbers.")
    try:
        node = parse(text)
        if (
            node.kind != "call"
            or columns_in(node.args)
            or any(a.kind == "keyword" for a in node.args)
        ):
            raise problem
        arguments = [Evaluator({})(arg) for arg in node.args]
    except FormulaError:
        raise problem from None
    if not all(isinstance(x, float) and math.isfinite(x) for x in arguments):
        raise problem
    match node.value.lower(), arguments:
        case "normal", [centre, scale] if scale > 0:
            prior = Prior(math.inf, centre, scale)
        case "student_t", [df, centre, scale] if scale > 0 and df > 0:
            prior = Prior(df, centre, scale)
        case "cauchy", [centre, scale] if scale > 0:
            prior = Prior(1, centre, scale)
        case "exponential", [rate] if rate > 0:
            prior = Prior(0, 0, 1 / rate)
        case _:
            raise problem
    if for_sd and prior.centre:
        raise OptionError(f"The prior for {name!r} is folded at zero, so its mean must be 0.")
    if prior.df == 0 and not for_sd:
        raise OptionError(f"{name!r} can be negative, so its prior cannot be exponential.")
    return prior


@dataclass(frozen=True)
class Priors:
    """One prior for each coefficient and each group term's standard deviation."""

    coefficients: dict[str, Prior]
    deviations: dict[str, Prior]
    anchor: Floats
    """The priors are on ``anchor @ coefficients``: by default the intercept's is at the means."""
    chosen: Mapping[str, str]

    def normal_part(self, whiten: Floats) -> tuple[Floats, Floats]:
        """The whitened precision, and precision times mean, of normals of these scales."""
        _, centre, scale = as_array(self.coefficients).T
        standard = self.anchor @ whiten / scale[:, None]
        return standard.T @ standard, standard.T @ (centre / scale)

    def describe(self, link: Link) -> str:
        scale = f"{LOGIT_SCALE / link.logit_units:.3g}"
        default = (
            f"normal(0, {scale}) on the intercept at the predictors' means, on each yes/no "
            "contrast, and on one standard deviation of any other predictor"
        )
        if self.deviations:
            default += f"; exponential({link.logit_units:g}) on each group term's sd"
        given = "; ".join(f"{name} ~ {text}" for name, text in self.chosen.items())
        return f"Priors: {given}. Otherwise {default}." if given else f"Priors: {default}."


def as_array(priors: Mapping[str, Prior]) -> Floats:
    return np.array([[p.df, p.centre, p.scale] for p in priors.values()], float).reshape(-1, 3)


def choose_priors(
    equation: Equation, x: Floats, weights: Floats, link: Link, chosen: Mapping[str, str]
) -> Priors:
    """The defaults, overridden by name. A coefficient's name beats its term's, then "slopes"."""
    columns = equation.design.columns
    deviations = [f"sd({group.term.name})" for group in equation.groups]
    known = [name for column in columns for name in (column.term, column.name)]
    known += ["slopes", *(["sd"] if deviations else []), *deviations]
    if not isinstance(chosen, Mapping):
        raise OptionError('priors= is a dict, such as {"age": "normal(0, 0.1)"}.')
    for name in chosen:
        if name not in known:
            raise OptionError(
                f"There is a prior for {name!r}, which is not in the model. "
                f"{suggestion(name, dict.fromkeys(known))}"
            )

    def given(*names: str, for_sd: bool = False) -> Prior | None:
        return next((_read(n, chosen[n], for_sd) for n in names if n in chosen), None)

    means = np.average(x, axis=0, weights=weights)
    spread = np.sqrt(np.average((x - means) ** 2, axis=0, weights=weights))
    low, high = x.min(axis=0), x.max(axis=0)
    # Scaling a rare dummy by its small sd would leave it almost without a prior.
    units = np.where(np.all((x == low) | (x == high), axis=0), high - low, spread)
    units = np.where(high == low, np.abs(high), units)
    scale = LOGIT_SCALE / link.logit_units
    coefficients = {
        column.name: given(column.name, column.term, *["slopes"] * bool(column.parts))
        or Prior(math.inf, 0, scale / unit)
        for column, unit in zip(columns, units, strict=True)
    }
    anchor = np.eye(len(columns))
    if equation.design.formula.intercept and INTERCEPT not in chosen:
        anchor[0] = means
    default = Prior(0, 0, 1 / link.logit_units)
    by_group = {name: given(name, "sd", for_sd=True) or default for name in deviations}
    return Priors(coefficients, by_group, anchor, dict(chosen))
