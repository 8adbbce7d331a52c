"""A recursive path model on observed scores: standardised paths, and their total effects."""

import graphlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survey_stats.core import limits, options
from survey_stats.core.answers import listed
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import DataError, FormulaError, check_choice
from survey_stats.designs import linearisation
from survey_stats.designs.sample import Sample
from survey_stats.designs.sampling import Sampling
from survey_stats.designs.survey import Data, as_design
from survey_stats.display.cells import STARS, Stars, fixed
from survey_stats.display.table import Publishable, Row, Table
from survey_stats.estimation.uncertainty import Asymptotic
from survey_stats.formula import screening, values
from survey_stats.formula.terms import Formula
from survey_stats.inference.respondents import design_notes, linearised
from survey_stats.models.identification import whitening

_PARTS = ("direct", "indirect", "total")


@dataclass(frozen=True, repr=False, eq=False)
class Paths(Publishable):
    """The result of `paths`."""

    sample: Sample
    causes: Mapping[str, Sequence[str]]
    names: Sequence[str]
    """The variables, causes first."""
    uncertainty: Asymptotic
    """Of the correlations above the diagonal."""

    def _effects(self, correlations: Floats) -> Floats:
        """Parts by outcomes by variables, with total = (I − direct)⁻¹ − I."""
        size, place = len(self.names), {name: i for i, name in enumerate(self.names)}
        r, direct = np.eye(size), np.zeros((size, size))
        r[np.triu_indices(size, 1)] = r.T[np.triu_indices(size, 1)] = correlations
        for outcome, causes in self.causes.items():
            own = [place[name] for name in causes]
            direct[place[outcome], own] = np.linalg.solve(
                r[np.ix_(own, own)], r[own, place[outcome]]
            )
        indirect = sum((np.linalg.matrix_power(direct, n) for n in range(2, size)), 0 * direct)
        return np.array([direct, indirect, direct + indirect])

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """Per ``outcome``, ``variable`` and ``part``(direct, indirect or total) that exists."""
        realised = self.uncertainty.realise(
            lambda draws: np.array([self._effects(x).ravel() for x in draws])
        )
        keys = pd.MultiIndex.from_product(
            [_PARTS, self.names, self.names], names=["part", "outcome", "variable"]
        )
        table = self.uncertainty.summarise(realised, level).set_axis(keys)[realised.any(axis=0)]
        table = table.reorder_levels(["outcome", "variable", "part"]).reset_index()
        order = table["outcome"].map(list(self.names).index)
        return self.sample.provenance.marked(
            table.iloc[np.argsort(order, kind="stable")].reset_index(drop=True)
        )

    def total_effects(self, outcome: str, level: float = 0.95) -> pd.DataFrame:
        """Each variable's total effect on one outcome, largest first."""
        check_choice("outcome", outcome, self.causes)
        table = (
            self.tidy(level).query("outcome == @outcome and part == 'total'").set_index("variable")
        )
        return table[["estimate", "std_error", "conf_low", "conf_high"]].sort_values(
            "estimate", key=abs, ascending=False
        )

    @property
    def r_squared(self) -> dict[str, float]:
        r = np.zeros((len(self.names),) * 2)
        r[np.triu_indices(len(r), 1)] = self.uncertainty.centre
        explained = np.sum(self._effects(self.uncertainty.centre)[0] * r.T, axis=1)
        return {
            name: float(x)
            for name, x in zip(self.names, explained, strict=True)
            if name in self.causes
        }

    def summary(self, digits: int = 3, stars: Sequence[float] = STARS) -> Table:
        marks, label, rows = Stars.of(stars), self.sample.provenance.label, []
        table = self.tidy().set_index(["outcome", "variable", "part"])
        for outcome, explained in self.r_squared.items():
            rows.append(Row((f"{label(outcome)} (R² = {explained:.2f})",), "panel"))
            for name in self.total_effects(outcome).index:
                own = table.reindex([(outcome, name, part) for part in _PARTS])
                rows.append(
                    Row(
                        (
                            label(name),
                            *(
                                fixed(x.estimate, digits, marks(x.p_value))
                                for x in own.itertuples()
                            ),
                        )
                    )
                )
                rows.append(
                    Row(
                        ("Std. error", *(fixed(x, digits, form="({})") for x in own["std_error"])),
                        "continued",
                    )
                )
        notes = (
            f"Standardised least squares on {len(self.sample.data):,} rows, ranked by total "
            "effect. Scores are taken to have no measurement error.",
            *design_notes(self.sample),
            *marks.notes,
        )
        return Table(
            "Path model",
            ("", "Direct", "Indirect", "Total"),
            tuple(rows),
            self.sample.provenance.caveats,
            notes,
        )


def _causes(formulas: Sequence[Formula]) -> dict[str, list[str]]:
    causes: dict[str, list[str]] = {}
    for formula in formulas:
        nodes = [formula.outcome, *formula.factors]
        if (
            formula.groups
            or {len(term) for term in formula.terms} != {1}
            or any(n.kind != "name" for n in nodes)
        ):
            raise FormulaError(
                f"A path's formula has plain columns, as in y ~ a + b; got {formula.text}. Make "
                "others with ss.recode."
            )
        if formula.outcome.value in causes:
            raise FormulaError(
                f"{formula.outcome.value!r} has two formulas. Put its causes in one."
            )
        causes[formula.outcome.value] = list(formula.predictor_columns)
    return causes


def _scores(name: str, data: pd.DataFrame) -> Floats:
    value = values.from_column(data[name])
    x = values.zero_one(value) if values.is_text(value) else values.numbers(value)
    if x is None:
        value = value.remove_unused_categories()
        screening.screen_scale(name, value)
        if value.ordered or (values.has_codes(value) and len(value.categories) == 2):
            x = values.from_column(data[name]).codes.astype(float)
    if x is None or not np.isfinite(x).all() or not np.ptp(x):
        raise DataError(
            f"{name!r} must be numbers, yes/no or ordered levels, and must vary, to be in a path "
            "model. In ss.recode, order its answers with levels=, or make a yes/no variable of "
            "each with yes=."
        )
    return x


@options.taking(Sampling)
def paths(
    formulas: str | Sequence[str],
    data: Data,
    **design: Any,
) -> Paths:
    """Fit a path model, with one formula for each variable that has causes and no loops.

    Errors are robust, by the delta method.

    Parameters
    ----------
    formulas
        Such as ``["informed ~ age", "prepared ~ informed + age"]``.
    data
        A frame or a design.
    **design

    Returns
    -------
    Paths
        Its standardised direct, indirect and total effects.

    Examples
    --------
    >>> import survey_stats as ss
    >>> survey = ss.examples.preparedness().survey
    >>> model = paths(["informed ~ age", "prepared ~ informed + age + experience"], survey)
    >>> model.total_effects("prepared").index[0]
    'informed'
    """
    survey = as_design(data, design)
    if survey.sampling.is_classical:
        survey = as_design(survey, {"vce": "robust"})
    parsed = survey.read_formulas(listed(formulas))
    causes = _causes(parsed)
    try:
        names = list(graphlib.TopologicalSorter(causes).static_order())
    except graphlib.CycleError as loop:
        raise FormulaError(
            f"The paths form a loop: {' → '.join(loop.args[1])}. Take one of them out."
        ) from None
    if not names:
        raise FormulaError("A path model needs at least one formula.")
    limits.PATH_VARIABLES.check(len(names), "This path model")
    sample = survey.sample(parsed)
    linearisation.check_units(sample)
    x, w = (
        np.column_stack([_scores(name, sample.data) for name in names]),
        sample.weights / sample.weights.sum(),
    )
    x = (x - w @ x) / np.sqrt(w @ (x - w @ x) ** 2)
    for own in causes.values():
        whitening(x[:, [names.index(name) for name in own]], own)
    a, b = (x[:, side] for side in np.triu_indices(len(names), 1))
    r = w @ (a * b)
    return Paths(
        sample, causes, names, linearised(r, w[:, None] * (a * b - r * (a**2 + b**2) / 2), sample)
    )
