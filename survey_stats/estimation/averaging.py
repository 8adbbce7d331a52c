"""Averages of a regression's quantity over its rows, with their exact gradients.

A scenario changes few of the model matrix's columns, so only those are built again.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from survey_stats.core import parallel
from survey_stats.core.arrays import Floats, Ints
from survey_stats.estimation import evaluation_rows
from survey_stats.estimation.evaluation_rows import EvaluationRows
from survey_stats.estimation.predictor import BLOCK
from survey_stats.estimation.uncertainty import Asymptotic, Sampled
from survey_stats.models.estimand import Question
from survey_stats.models.quantities import FIRST, Index, IndexQuantity
from survey_stats.models.regression import Regression
from survey_stats.models.setting import AS_OBSERVED, Scenario


class _Baseline(NamedTuple):
    """An equation before any scenario."""

    matrix: Floats
    linear: Floats
    """Its index, draws by rows."""


class _Changed(NamedTuple):
    """An equation in a scenario."""

    linear: Floats
    columns: Ints
    values: Floats
    """What the scenario puts in those columns of the matrix."""


@dataclass(frozen=True, kw_only=True)
class _Block:
    """Some rows, with what every scenario shares."""

    spec: Regression
    parameters: Floats
    rows: EvaluationRows
    multipliers: Floats | None = None
    """Of the rows' weights, draws by rows."""
    _baselines: dict[Index, _Baseline] = field(default_factory=dict)
    _building: threading.Lock = field(default_factory=threading.Lock)

    def baseline(self, index: Index) -> _Baseline:
        with self._building:
            if index not in self._baselines:
                equation = self.spec.equations[index.equation]
                own = self.spec.of_equation(index.equation, self.parameters)
                width = len(equation.model_matrix.columns)
                x = self.rows.matrix(equation.model_matrix, index.given, np.arange(width))
                x = np.broadcast_to(x, (len(self.rows.weights), width))
                values = own[:, :width] @ x.T + self.rows.beyond_columns(equation, own, index.given)
                self._baselines[index] = _Baseline(x, values)
            return self._baselines[index]

    def changed(self, index: Index, scenario: Scenario) -> _Changed:
        equation = self.spec.equations[index.equation]
        own = self.spec.of_equation(index.equation, self.parameters)
        setting = scenario[index.equation] if len(scenario) > 1 else scenario[0]
        names = setting.names
        setting = setting.fixing(dict(index.given.values))
        x, values = self.baseline(index)

        touched = [not names.isdisjoint(source) for source in equation.sources]
        columns = np.flatnonzero(touched[: x.shape[1]])
        new = x[:, :0]
        if len(columns):
            new = self.rows.matrix(equation.model_matrix, setting, columns)
            moved = np.dot(own[:, columns], (new - x[:, columns]).T)
            values = np.add(moved, values, out=moved)
        if any(touched[x.shape[1] :]):
            after = self.rows.beyond_columns(equation, own, setting)
            values = values + (after - self.rows.beyond_columns(equation, own, AS_OBSERVED))
        return _Changed(values, columns, new)


@dataclass(frozen=True)
class _ScenarioIndices:
    """A block's indices in one scenario."""

    block: _Block
    scenario: Scenario
    _known: dict[Index, _Changed] = field(default_factory=dict)

    @property
    def data(self) -> pd.DataFrame:
        return self.block.rows.data

    @property
    def ancillary(self) -> Floats:
        return self.block.spec.ancillary_of(self.block.parameters)

    def __call__(self, index: Index = FIRST) -> Floats:
        if index not in self._known:
            self._known[index] = self.block.changed(index, self.scenario)
        return self._known[index].linear

    def total(self, quantity: IndexQuantity, root: Floats | None) -> Floats:
        """Each subgroup's weighted sum: by draw or, with a covariance's root, with its slopes."""
        weights = self.block.rows.weights
        if root is None:
            values, multipliers = quantity.value(self), self.block.multipliers
            return (values if multipliers is None else values * multipliers) @ weights

        found = quantity.linearised(self)
        starts = self.block.spec.starts
        gradient = np.zeros((weights.shape[1], len(root)))
        for place, slope in found.in_ancillary:
            gradient[:, starts[-1] + place] += slope @ weights
        for index, slope in found.in_indices:
            _, columns, new = self._known[index]
            weighted = weights.T * slope
            own = weighted @ self.block.baseline(index).matrix
            if len(new) < len(slope):  # Everyone was given the same values.
                weighted = weighted.sum(axis=1, keepdims=True)
            own[:, columns] = weighted @ new
            first = starts[index.equation]
            gradient[:, first : first + own.shape[1]] += own
        return np.vstack([found.values @ weights, (gradient @ root).T])

    def sums(self, quantity: IndexQuantity, root: Floats | None) -> tuple[Floats, Floats]:
        """The numerator and the denominator of each subgroup's average."""
        numerator = self.total(quantity.numerator, root)
        if condition := quantity.condition:
            return numerator, self.total(condition, root)
        if self.block.multipliers is not None:
            return numerator, self.block.multipliers @ self.block.rows.weights
        everyone = np.zeros_like(numerator)
        everyone[: len(self.block.parameters)] = self.block.rows.weights.sum(axis=0)
        return numerator, everyone


def averages(
    spec: Regression,
    uncertainty: Asymptotic | Sampled,
    question: Question,
    reweigh: Callable[[pd.DataFrame], Floats] | None = None,
) -> Floats:
    """Realisations by scenarios by subgroups.

    ``reweigh`` gives what some rows' weights are multiplied by in each draw.
    """
    parameters = uncertainty.typical()
    root = uncertainty.root if isinstance(uncertainty, Asymptotic) else None
    scenarios = question.scenarios
    quantities: list = [question.quantities(scenario) for scenario in scenarios]

    data = spec.sample.data[spec.settable]
    weights = spec.sample.unit_weights
    subgroup = np.where(spec.predictable, question.members(spec.nobs), -1)
    sums = np.zeros(
        (2, uncertainty.realisations, len(scenarios), subgroup.max() + 1, len(quantities[0]))
    )
    if question.at_means:
        with_levels = [name for name in spec.inputs if spec.usage(name).kind == "levels"]
        numbers = [name for name in spec.inputs if name not in with_levels]
        everyone = evaluation_rows.mean_rows(
            data, weights, subgroup, numbers=numbers, with_levels=with_levels
        )
    else:
        if len(parameters) > 1:
            data, weights, subgroup = evaluation_rows.merge_alike(data, weights, subgroup)
        width = sum(len(equation.sources) for equation in spec.equations)
        size = max(BLOCK // (2 * len(parameters) * len(spec.equations) + width), 1)
        everyone = evaluation_rows.row_blocks(data, weights, subgroup, size)

    def add(rows: EvaluationRows) -> None:
        multipliers = reweigh(rows.data) if reweigh else None
        block = _Block(spec=spec, parameters=parameters, rows=rows, multipliers=multipliers)

        def add_scenario(k: int) -> None:
            indices = _ScenarioIndices(block, scenarios[k])
            for j, quantity in enumerate(quantities[k]):
                sums[:, :, k, rows.subgroups, j] += indices.sums(quantity, root)

        parallel.map_blocks(add_scenario, range(len(scenarios)))

    with parallel.single_threaded_blas():
        for rows in everyone:
            add(rows)
    return uncertainty.ratio(*sums.reshape(*sums.shape[:3], -1))
