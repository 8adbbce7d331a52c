"""A learner's inputs. Knots, screening and scaling are all learnt from its training rows alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survey_stats.classifiers.problem import Cases, ClassificationProblem
from survey_stats.classifiers.screening import ScreeningRule, associations, joint_association
from survey_stats.core.arrays import Floats, Mask
from survey_stats.data.scales import Scale
from survey_stats.formula.model_matrix import INTERCEPT, Column, ModelMatrix


class Feature(NamedTuple):
    """One input of a learner."""

    column: Column
    sources: list[int]
    """The columns of the model matrix that it is made from."""
    by_level: Floats | None = None
    """If those are a factor's indicators, its value at each level."""


class ScreenedItem(NamedTuple):
    variable: str
    item: str
    """One of a scale's items, or else the variable itself."""
    estimate: float
    p_value: float
    kept: bool


class ScreenedScale(NamedTuple):
    scale: Scale
    kept: Mask
    """Which of its items stay."""


class TrainingMatrix(NamedTuple):
    """Features, and their values in the rows that they were learnt from."""

    features: "Features"
    x: Floats


def _all_features(model_matrix: ModelMatrix, *, for_trees: bool) -> list[Feature]:
    """A factor's reference level gets an input too: distances and splits should not favour it.

    Trees also get an ordered factor's rank, so that one split can part high from low.
    """
    features = []
    indicators: dict[str, list[int]] = {}
    for j, column in enumerate(model_matrix.columns):
        if column.name == INTERCEPT:
            continue
        features.append(Feature(column, [j]))
        if len(column.parts) == 1 and column.parts[0][1].startswith("T."):
            indicators.setdefault(column.term, []).append(j)

    levels = {node.text: coding.levels for node, coding in model_matrix.codings.items()}
    for term, sources in indicators.items():
        count = len(sources) + 1
        if count == 2:
            continue
        reference = levels[term][0]
        extras = {reference: np.eye(count)[0]}
        is_ordered = term in model_matrix.variables and model_matrix.variables[term].ordered
        if for_trees and is_ordered:
            extras["its rank"] = np.arange(count, dtype=float)
        first = model_matrix.columns[sources[0]]
        for name, by_level in extras.items():
            column = replace(first, name=f"{term}[{name}]", parts=((term, name),))
            features.append(Feature(column, sources, by_level))
    return features


def _centre_and_spread(x: Floats, scaling: str) -> tuple[Floats | float, Floats | float]:
    if scaling == "standard":
        return x.mean(axis=0), x.std(axis=0)
    if scaling == "minmax":
        return x.min(axis=0), np.ptp(x, axis=0)
    return 0.0, 1.0


def _outcome(problem: ClassificationProblem, cases: Cases) -> dict[str, Any]:
    """What a test of association needs, other than the items."""
    return {
        "y": cases.y,
        "points": problem.classes.points,
        "weights": cases.weights,
        "design_effect": problem.design_effect,
    }


@dataclass(frozen=True)
class Features:
    model_matrix: ModelMatrix
    inputs: list[Feature]
    scales: Mapping[str, ScreenedScale] = field(default_factory=dict)
    screened: list[ScreenedItem] = field(default_factory=list)
    centre: Floats | float = 0.0
    spread: Floats | float = 1.0

    @classmethod
    def learn(cls, problem: ClassificationProblem, cases: Cases, scaling: str) -> TrainingMatrix:
        inputs = _all_features(problem.model_matrix, for_trees=scaling == "none")
        features = cls(problem.model_matrix, inputs)
        if problem.screen:
            features = features._with_items_screened(problem, cases, problem.screen)
        model_matrix = problem.model_matrix.relearnt(features.rescored(cases.data))
        features = replace(features, model_matrix=model_matrix)

        x = features.own_rows(problem, cases.data)
        kept = np.ptp(x, axis=0) > 0
        if problem.screen:
            passing, terms = features._screen_terms(x, problem, cases, rule=problem.screen)
            features = replace(features, screened=[*features.screened, *terms])
            kept &= passing
        x = x[:, kept]
        centre, spread = _centre_and_spread(x, scaling)
        features = replace(
            features, inputs=list(compress(inputs, kept)), centre=centre, spread=spread
        )
        return TrainingMatrix(features, (x - centre) / spread)

    def _with_items_screened(
        self, problem: ClassificationProblem, cases: Cases, rule: ScreeningRule
    ) -> "Features":
        scales = {}
        screened = []
        for name, scale in problem.scales.items():
            r, p = associations(scale.scores(cases.data), **_outcome(problem, cases))
            kept = rule.passes(r, p)
            scales[name] = ScreenedScale(scale, kept)
            screened += [
                ScreenedItem(name, item, estimate=r[j], p_value=p[j], kept=kept[j])
                for j, item in enumerate(scale.items)
            ]
        return replace(self, scales=scales, screened=screened)

    def _screen_terms(
        self, x: Floats, problem: ClassificationProblem, cases: Cases, *, rule: ScreeningRule
    ) -> tuple[Mask, list[ScreenedItem]]:
        """Which inputs stay, and the tests.

        A term is tested as a whole. One of scales stays if they all have items left.
        """
        outcome = _outcome(problem, cases)
        singly = associations(x, **outcome)
        terms: dict[str, list[int]] = {}
        for j, column in enumerate(self.columns):
            terms.setdefault(column.term, []).append(j)
        kept = np.zeros(len(self.inputs), bool)
        screened = []
        for term, positions in terms.items():
            names = self.inputs[positions[0]].column.variables
            if all(name in self.scales for name in names):
                kept[positions] = all(self.scales[name].kept.any() for name in names)
                continue
            if len(positions) > 1:
                r, p = joint_association(x[:, positions], **outcome)
            else:
                r = singly.r[positions]
                p = singly.p[positions]
            [passes] = rule.passes(r, p)
            kept[positions] = passes
            screened.append(ScreenedItem(term, term, estimate=r[0], p_value=p[0], kept=passes))
        return kept, screened

    @property
    def columns(self) -> list[Column]:
        return [feature.column for feature in self.inputs]

    @property
    def variables(self) -> set[str]:
        """The raw variables that some input is made from."""
        return {name for column in self.columns for name in column.variables}

    def rescored(self, data: pd.DataFrame) -> pd.DataFrame:
        """Each scale moved by what dropping items does to it, where the items are at hand.

        So a scale that has been changed, as for an effect, stays changed.
        """
        changed = {}
        for name, (scale, kept) in self.scales.items():
            if kept.any() and not kept.all() and set(scale.items) <= set(data.columns):
                items = pd.DataFrame(scale.scores(data))
                gap = (items.loc[:, kept].mean(axis=1) - items.mean(axis=1)).fillna(0).to_numpy()
                changed[name] = self.model_matrix.variables[name].conform(data[name]) + gap
        return data.assign(**changed) if changed else data

    def matrix(self, data: pd.DataFrame) -> Floats:
        """The inputs, with NaN in a row that lacks a predictor."""
        return self._from_model_matrix(self.model_matrix.build(self.rescored(data)))

    def own_rows(self, problem: ClassificationProblem, data: pd.DataFrame) -> Floats:
        """The same for some of the problem's rows, whose design is built once if it can be."""
        if self.model_matrix is problem.model_matrix and not self.scales:
            return self._from_model_matrix(problem.matrix[data.index])
        return self.matrix(data)

    def _from_model_matrix(self, x: Floats) -> Floats:
        first_sources = np.array([feature.sources[0] for feature in self.inputs], dtype=np.intp)
        values = x[:, first_sources]
        for j, (_, sources, by_level) in enumerate(self.inputs):
            if by_level is not None:
                values[:, j] = by_level[0] + x[:, sources] @ (by_level[1:] - by_level[0])
        return np.asarray((values - self.centre) / self.spread)
