"""A decision tree's nodes, described in the variables' own units."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from survey_stats.classifiers.features import Features
from survey_stats.classifiers.specification import ClassifierSpecification
from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.settings import settings
from survey_stats.formula.model_matrix import Column, Variable
from survey_stats.models.term_labels import in_words


@dataclass(frozen=True, kw_only=True)
class TreeNode:
    branch: str
    """The last step to it."""
    rule: str
    respondents: int
    shares: Floats
    children: tuple["TreeNode", ...] = ()

    def leaves(self) -> Iterator["TreeNode"]:
        if not self.children:
            yield self
        for child in self.children:
            yield from child.leaves()

    @property
    def height(self) -> int:
        return 1 + max((child.height for child in self.children), default=0)


def _threshold_text(below: float, above: float) -> str:
    """The shortest number that is at least one value and under the next."""
    fewest_digits = -math.floor(math.log10(above - below)) - 2
    for digits in range(fewest_digits, 17):
        scale = 10.0**digits
        rounded_up = math.ceil(round(below * scale, 6)) / scale
        threshold = round(rounded_up, digits)
        if threshold < above:
            return f"{threshold:,.{max(digits, 0)}f}"
    return repr(below)


@dataclass(frozen=True)
class _SplitVariable:
    """What a split is about: a raw variable or, for an interaction, the term."""

    label: str
    variable: Variable
    values: np.ndarray
    """Its distinct values, in order."""
    of_row: np.ndarray

    @classmethod
    def of(cls, label: str, variable: Variable, column: pd.Series) -> "_SplitVariable":
        of_row, values = pd.factorize(column, sort=True)
        return cls(label=label, variable=variable, values=np.asarray(values), of_row=of_row)

    def values_among(self, rows: Mask) -> Mask:
        return np.isin(np.arange(len(self.values)), self.of_row[rows])

    def text(self, allowed: Mask) -> str:
        """The condition that it has one of the allowed values."""
        if self.variable.kind in ("yes/no", "logical"):
            condition = "yes" if self.values[allowed][0] else "no"
        elif self.variable.kind == "answers":
            condition = self._levels_text(allowed)
        else:
            condition = self._ranges_text(allowed)
        return f"{self.label}: {condition}"

    def _levels_text(self, allowed: Mask) -> str:
        """By the levels that are allowed or those that are not, whichever are fewer."""
        if allowed.sum() <= max(len(allowed) / 2, 1):
            return " or ".join(self.values[allowed])
        excluded = self.values[~allowed]
        opening = "neither" if len(excluded) > 1 else "not"
        return f"{opening} {' nor '.join(excluded)}"

    def _ranges_text(self, allowed: Mask) -> str:
        edges = np.flatnonzero(np.diff(np.concatenate([[0], allowed, [0]])))
        ranges = []
        for start, stop in edges.reshape(-1, 2):
            bounds = []
            if start > 0:
                bounds.append(f"over {_threshold_text(self.values[start - 1], self.values[start])}")
            if stop < len(allowed):
                bounds.append(f"up to {_threshold_text(self.values[stop - 1], self.values[stop])}")
            ranges.append(", ".join(bounds))
        return " or ".join(ranges)


def _term_label(column: Column, features: Features, labels: Mapping[str, str]) -> str:
    nodes = {node.text: node for node in features.model_matrix.codings}
    parts = []
    for factor, level in column.parts:
        words = in_words(nodes[factor], labels)
        parts.append(f"{words} [{level.removeprefix('T.')}]" if level else words)
    return " × ".join(parts)


def describe_tree(
    tree: Any, x: Floats, *, spec: ClassifierSpecification, features: Features, depth: int
) -> TreeNode:
    """The root of a scikit-learn ``tree_``, whose inputs in the training rows are ``x``."""
    cases = spec.problem.cases
    labels = spec.sample.provenance.labels
    data = features.rescored(cases.data)
    variables: dict[str, _SplitVariable] = {}

    def split_variable(name: str, j: int) -> _SplitVariable:
        if name in spec.variables:
            return _SplitVariable.of(labels.get(name, name), spec.variables[name], data[name])
        unscaled = (x * features.spread + features.centre)[:, j].round(9)
        label = _term_label(features.columns[j], features, labels)
        return _SplitVariable.of(label, Variable.of(unscaled), pd.Series(unscaled))

    def visit(
        node: int, *, rows: Mask, allowed: Mapping[str, Mask], branch: str, splits_left: int
    ) -> TreeNode:
        totals = np.bincount(cases.y[rows], cases.weights[rows], len(spec.problem.classes.levels))
        rule = "; ".join(variables[name].text(values) for name, values in allowed.items())
        leaf = TreeNode(
            branch=branch,
            rule=rule or "Everyone",
            respondents=int(rows.sum()),
            shares=totals / totals.sum(),
        )
        if not splits_left or tree.children_left[node] < 0:
            return leaf
        j = tree.feature[node]
        below = x[:, j].astype(np.float32) <= tree.threshold[node]
        if min(np.sum(rows & below), np.sum(rows & ~below)) < settings.min_cell:
            return leaf

        column = features.columns[j]
        name = column.variables[0] if len(column.variables) == 1 else column.name
        if name not in variables:
            variables[name] = split_variable(name, j)
        children = []
        for child, side in ((tree.children_left[node], below), (tree.children_right[node], ~below)):
            values = variables[name].values_among(side)
            children.append(
                visit(
                    child,
                    rows=rows & side,
                    allowed={**allowed, name: values & allowed.get(name, True)},
                    branch=variables[name].text(values),
                    splits_left=splits_left - 1,
                )
            )
        return replace(leaf, children=tuple(children))

    everyone = np.ones(len(cases), bool)
    return visit(0, rows=everyone, allowed={}, branch="Everyone", splits_left=depth)
