"""Weakly informative priors scaled to the data, and the text that overrides them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from survey_stats.core.archive import Tree
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import FormulaError, OptionError, suggestion
from survey_stats.formula.expression import Evaluator, columns_in
from survey_stats.formula.syntax import parse
from survey_stats.models.family import Ancillary, Family
from survey_stats.models.regression import Prepared
from survey_stats.multilevel.groups import Group
from survey_stats.multilevel.priors import EXPONENTIAL, LKJ, LOG_NORMAL, Prior, as_array

LOGIT_SCALE = 2.5
_CORRELATIONS = Prior(LKJ, 0, 2)
_FORMS = "normal(mean, sd), student_t(df, mean, scale), cauchy(mean, scale) or exponential(rate)"


def _read(name: str, text: str, *, for_sd: bool = False, for_correlation: bool = False) -> Prior:
    forms = "lkj(shape)" if for_correlation else _FORMS
    problem = OptionError(f"The prior for {name!r} is {text!r}. Write {forms}, with numbers.")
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
            prior = Prior(EXPONENTIAL, 0, 1 / rate)
        case "lkj", [shape] if shape > 0:
            prior = Prior(LKJ, 0, shape)
        case _:
            raise problem
    if (prior.df == LKJ) != for_correlation:
        raise problem
    if for_sd and prior.centre:
        raise OptionError(f"The prior for {name!r} is folded at zero, so its mean must be 0.")
    if prior.df == EXPONENTIAL and not for_sd:
        raise OptionError(f"{name!r} can be negative, so its prior cannot be exponential.")
    return prior


def correlations_name(group: Group) -> str:
    """Under which all of a group term's correlations have their one prior."""
    return f"cor({group.term.name})"


def _is_correlation(ancillary: Ancillary) -> bool:
    return ancillary.prior.df == LKJ


def _keys(ancillary: Ancillary) -> list[str]:
    """The names under which it can be given a prior. A correlation has its own too."""
    if ancillary.transformed and _is_correlation(ancillary):
        return [ancillary.transformed.name, ancillary.name]
    return [ancillary.name]


def _ancillary_prior(ancillary: Ancillary, chosen: Mapping[str, str]) -> Prior:
    match [key for key in _keys(ancillary) if key in chosen]:
        case []:
            return ancillary.prior
        case [key]:
            return _read(key, chosen[key], for_correlation=key != ancillary.name)
    raise OptionError(f"Give a prior for {' or for '.join(_keys(ancillary))}, not for both.")


@dataclass(frozen=True)
class Priors:
    """One prior for each coefficient and each group term's standard deviations.

    Among the ``deviations`` is also the prior of each group term's correlations.
    """

    coefficients: dict[str, Prior]
    deviations: dict[str, Prior]
    anchor: Floats
    """The priors are on ``anchor @ coefficients``: by default the intercept's is at the means."""
    chosen: Mapping[str, str]

    def normal_part(self, whiten: Floats) -> tuple[Floats, Floats]:
        """The whitened precision and mean of normals of these scales."""
        df, centre, scale = as_array(self.coefficients.values()).T
        scale = np.where(df == LKJ, 1 / np.sqrt(2 * scale), scale)
        standard = self.anchor @ whiten / scale[:, None]
        return standard.T @ standard, np.linalg.solve(standard, centre / scale)

    def packed(self) -> Tree:
        """As a saved fit holds them."""
        return {
            "priors": [
                {name: [x.df, x.centre, x.scale] for name, x in part.items()}
                for part in (self.coefficients, self.deviations)
            ],
            "anchor": self.anchor,
            "chosen_priors": dict(self.chosen),
        }

    @classmethod
    def unpacked(cls, saved: Tree) -> "Priors":
        coefficients, deviations = (
            {name: Prior(*x) for name, x in part.items()} for part in saved["priors"]
        )
        return cls(coefficients, deviations, saved["anchor"], saved["chosen_priors"])

    def describe(self, family: Family, groups: Sequence[Group]) -> str:
        link = family.link
        scale = f"{LOGIT_SCALE / link.logit_units:.3g}"
        constant = "each cutpoint" if family.has_cutpoints else "the intercept"
        centred = " less its typical value" if family.centre or family.has_cutpoints else ""
        default = (
            f"normal(0, {scale}) on {constant} at the predictors' means{centred}, on each "
            "yes/no contrast, and on one standard deviation of any other predictor"
        )
        kinds = {prior.df for prior in self.deviations.values()}
        if LOG_NORMAL in kinds:
            default += "; the place model's own on its scales"
        if kinds - {LOG_NORMAL}:
            other = "other " if LOG_NORMAL in kinds else ""
            default += f"; exponential({link.logit_units:.3g}) on each {other}group term's sd"
        if any(group.term.slopes for group in groups):
            default += ", a slope's being for the same change in its predictor"
        if LKJ in kinds:
            default += f"; lkj({_CORRELATIONS.scale:g}) on each group term's correlations"
        for one in family.ancillary:
            if self.chosen.keys().isdisjoint(_keys(one)) and not family.has_cutpoints:
                subject = "" if _is_correlation(one) else f" on {one.name}"
                default += f"; {one.prior}{subject}"
        given = "; ".join(f"{name} ~ {text}" for name, text in self.chosen.items())
        return f"Priors: {given}. Otherwise {default}." if given else f"Priors: {default}."


def typical_changes(x: Floats, weights: Floats) -> Floats:
    """The change in each column that the default prior is about."""
    if not x.size:
        return np.empty(0)
    spread = np.sqrt(np.average((x - np.average(x, 0, weights)) ** 2, 0, weights))
    low, high = x.min(axis=0), x.max(axis=0)
    # Scaling a rare dummy by its small sd would leave it almost without a prior.
    units = np.where(np.all((x == low) | (x == high), axis=0), high - low, spread)
    return np.where(high == low, np.abs(high), units)


def choose_priors(prepared: Prepared, chosen: Mapping[str, str]) -> Priors:
    """The defaults, overridden by name. A coefficient's name beats its term's, then "slopes".

    With two equations, ``outcome:name`` is for one of them and beats the bare name.
    """
    if not isinstance(chosen, Mapping):
        raise OptionError('priors= is a dict, such as {"age": "normal(0, 0.1)"}.')
    known: dict[str, None] = {}

    def given(prefix: str, *names: str, **kind: bool) -> Prior | None:
        keys = [key for name in names for key in (prefix + name, name)]
        known.update(dict.fromkeys(keys))
        return next((_read(key, chosen[key], **kind) for key in keys if key in chosen), None)

    spec = prepared.spec
    units = spec.family.link.logit_units
    coefficients, deviations, anchors = {}, {}, []
    for equation, x, offset in zip(spec.equations, prepared.matrices, spec.offsets(), strict=True):
        prefix = spec.prefix(equation)
        weights = spec.sample.unit_weights
        if not equation.rows.all():  # Its columns are zero in the rows that are not selected.
            x, offset, weights = x[equation.rows], offset[equation.rows], weights[equation.rows]
        anchor = np.eye(x.shape[1])
        changes = typical_changes(x, weights)
        level = spec.family.centre - np.average(offset, weights=weights)
        centres: Floats = np.zeros(x.shape[1])
        if equation.formula.intercept:
            centres[0] = level
        elif level and not spec.family.has_cutpoints:
            # A factor's levels then stand at the typical index themselves.
            centres = np.linalg.lstsq(x, np.full(len(x), level))[0]
        for j, column in enumerate(equation.model_matrix.columns):
            names = [column.name, column.term, "slopes"] if column.parts else [column.name]
            prior = given(prefix, *names)
            default = Prior.normal(float(centres[j]), LOGIT_SCALE / units / changes[j])
            coefficients[prefix + column.name] = prior or default
            if prior is None and not column.parts:
                anchor[j] = np.average(x, axis=0, weights=weights)
        anchors.append(anchor)
        for group in equation.groups:
            z = group.z(spec.sample.data)[equation.rows]
            changes = typical_changes(z, weights)
            for varying, change in zip(group.varying, changes.tolist(), strict=True):
                name = group.sd_of(varying)
                prior = given(prefix, name, "sd", for_sd=True)
                deviations[prefix + name] = prior or group.prior.scaled(1 / units / change)
            if group.pairs:
                name = correlations_name(group)
                prior = given(prefix, name, "cor", for_correlation=True)
                deviations[prefix + name] = prior or _CORRELATIONS
    for one in spec.family.ancillary:
        known.update(dict.fromkeys(_keys(one)))
        coefficients[one.name] = _ancillary_prior(one, chosen)
        anchors.append(np.eye(1))
    if unknown := [name for name in chosen if name not in known]:
        raise OptionError(
            f"There is a prior for {unknown[0]!r}, which is not in the model. "
            f"{suggestion(unknown[0], known)}"
        )
    anchor = linalg.block_diag(*anchors)
    if spec.family.has_cutpoints:  # Like an intercept, each is judged at the predictors' means.
        [x], [offset] = prepared.matrices, spec.offsets()
        for k, one in enumerate(spec.family.ancillary):
            if one.name not in chosen:
                anchor[x.shape[1] + k, : x.shape[1]] = -np.average(x, axis=0, weights=weights)
                centre = one.prior.centre + np.average(offset, weights=weights)
                coefficients[one.name] = replace(one.prior, centre=float(centre))
    return Priors(coefficients, deviations, anchor, dict(chosen))
