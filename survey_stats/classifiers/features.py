"""A learner's inputs. Knots, screening and scaling are all learnt from its training rows alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survey_stats.classifiers.problem import Cases, ClassificationProblem
from survey_stats.classifiers.screening import associations, joint_association
from survey_stats.core.arrays import Floats, Mask
from survey_stats.data.scales import Scale
from survey_stats.formula.model_matrix import INTERCEPT, Column, ModelMatrix

Source = tuple[Column, list[int], Floats | None]
"""An input, the design columns that it is made from, and if several its value at each level."""


def _sources(model_matrix: ModelMatrix, for_trees: bool) -> list[Source]:
    """A factor's reference level gets an input too: distances and splits should not favour it.

    Trees also get an ordered factor's rank, so that one split can part high from low.
    """
    found: list[Source] = [
        (c, [j], None) for j, c in enumerate(model_matrix.columns) if c.name != INTERCEPT
    ]
    factors: dict[str, list[int]] = {}
    for column, [j], _ in found:
        if len(column.parts) == 1 and column.parts[0][1].startswith("T."):
            factors.setdefault(column.term, []).append(j)
    levels = {node.text: coding.levels for node, coding in model_matrix.codings.items()}
    for term, own in factors.items():
        extras = {levels[term][0]: np.eye(len(own) + 1)[0]} if len(own) > 1 else {}
        if (
            extras
            and for_trees
            and term in model_matrix.variables
            and model_matrix.variables[term].ordered
        ):
            extras["its rank"] = np.arange(len(own) + 1.0)
        for name, by_level in extras.items():
            column = replace(
                model_matrix.columns[own[0]], name=f"{term}[{name}]", parts=((term, name),)
            )
            found.append((column, own, by_level))
    return found


@dataclass(frozen=True)
class Features:
    model_matrix: ModelMatrix
    sources: list[Source]
    scales: Mapping[str, tuple[Scale, Mask]]
    """Each screened scale, and which of its items stay."""
    screened: list[tuple[str, str, float, float, bool]]
    """For each variable and item: r, p and whether it stays."""
    centre: Floats | float = 0.0
    spread: Floats | float = 1.0

    @classmethod
    def learn(
        cls, problem: ClassificationProblem, cases: Cases, scaling: str
    ) -> tuple["Features", Floats]:
        """The features, and their values in the training rows."""
        found = cls(problem.model_matrix, _sources(problem.model_matrix, scaling == "none"), {}, [])
        if problem.screen:
            found = found._with_items_screened(problem, cases)
        found = replace(
            found, model_matrix=problem.model_matrix.relearnt(found.rescored(cases.data))
        )
        x = found.own_rows(problem, cases.data)
        kept = np.ptp(x, axis=0) > 0
        if problem.screen:
            found, passing = found._with_terms_screened(problem, cases, x)
            kept &= passing
        x, sources = (
            x[:, kept],
            [source for source, k in zip(found.sources, kept, strict=True) if k],
        )
        centre, spread = {
            "standard": lambda: (x.mean(axis=0), x.std(axis=0)),
            "minmax": lambda: (x.min(axis=0), np.ptp(x, axis=0)),
            "none": lambda: (0.0, 1.0),
        }[scaling]()
        return replace(found, sources=sources, centre=centre, spread=spread), (x - centre) / spread

    @staticmethod
    def _tested(
        problem: ClassificationProblem, cases: Cases, x: Floats
    ) -> tuple[Floats, Floats, Mask]:
        r, p = associations(
            x, cases.y, problem.classes.points, cases.weights, problem.design_effect
        )
        return r, p, problem.screen.passes(r, p)  # type: ignore[union-attr]

    def _with_items_screened(self, problem: ClassificationProblem, cases: Cases) -> "Features":
        scales, screened = {}, []
        for name, scale in problem.scales.items():
            r, p, kept = self._tested(problem, cases, scale.scores(cases.data))
            scales[name] = scale, kept
            screened += [(name, *row) for row in zip(scale.items, r, p, kept, strict=True)]
        return replace(self, scales=scales, screened=screened)

    def _with_terms_screened(
        self, problem: ClassificationProblem, cases: Cases, x: Floats
    ) -> tuple["Features", Mask]:
        """A term is tested as a whole; one of scales stays if they all have items left."""
        r, p, passes = self._tested(problem, cases, x)
        kept, screened = np.zeros(len(passes), bool), list(self.screened)
        terms: dict[str, list[int]] = {}
        for j, column in enumerate(self.columns):
            terms.setdefault(column.term, []).append(j)
        for term, own in terms.items():
            names = self.columns[own[0]].variables
            if all(name in self.scales for name in names):
                kept[own] = all(self.scales[name][1].any() for name in names)
            else:
                figures = r[own[0]], p[own[0]]
                if len(own) > 1:
                    figures = joint_association(
                        x[:, own],
                        cases.y,
                        problem.classes.points,
                        cases.weights,
                        problem.design_effect,
                    )
                kept[own] = problem.screen.passes(*figures)  # type: ignore[union-attr]
                screened.append((term, term, *figures, kept[own[0]]))
        return replace(self, screened=screened), kept

    @property
    def columns(self) -> list[Column]:
        return [column for column, *_ in self.sources]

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
        return self._inputs(self.model_matrix.build(self.rescored(data)))

    def own_rows(self, problem: ClassificationProblem, data: pd.DataFrame) -> Floats:
        """The same for some of the problem's rows, whose design is built once if it can be."""
        if self.model_matrix is problem.model_matrix and not self.scales:
            return self._inputs(problem.matrix[data.index])
        return self.matrix(data)

    def _inputs(self, x: Floats) -> Floats:
        inputs = x[:, np.array([own[0] for _, own, _ in self.sources], dtype=np.intp)]
        for j, (_, own, by_level) in enumerate(self.sources):
            if by_level is not None:
                inputs[:, j] = by_level[0] + x[:, own] @ (by_level[1:] - by_level[0])
        return np.asarray((inputs - self.centre) / self.spread)
