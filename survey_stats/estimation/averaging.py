"""Averages of a regression's quantity over its rows, with their exact gradients.

A scenario changes few of the model matrix's columns, so only those are built again.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import pandas as pd

from survey_stats.core import parallel
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.split_matrix import Matrix, linear_index
from survey_stats.estimation import evaluation_rows
from survey_stats.estimation.evaluation_rows import EvaluationRows
from survey_stats.estimation.predictor import BLOCK
from survey_stats.estimation.uncertainty import Asymptotic, Sampled
from survey_stats.models.estimand import Question
from survey_stats.models.links import LOGIT, PROBIT, Link
from survey_stats.models.quantities import FIRST, Index, IndexQuantity
from survey_stats.models.regression import Regression
from survey_stats.models.setting import AS_OBSERVED, Scenario, Setting

_IN_CACHE = 65_536
"""Draws times rows whose arithmetic stays in the processor's cache."""
_WORTH_COMPILING = 200_000_000
"""Draws times rows times scenarios that take longer than Numba does to load."""
_WORTH_THREADS = 30_000
"""Draws times rows below which threads mostly wait for each other's turn at the GIL."""
_FEW_COLUMNS = 2
"""A change in this many is added to the index. With more, their old part is first taken out."""

Shared = TypeVar("Shared")


class _Baseline(NamedTuple):
    """An equation before any scenario."""

    matrix: Matrix
    linear: Floats
    """Its index, draws by rows."""


class _Changed(NamedTuple):
    """An equation in a scenario. Its index is ``base`` plus that of ``added``."""

    base: Floats
    columns: Ints
    coefficients: Floats
    """Of those columns, in each draw."""
    added: Matrix
    values: Matrix
    """What the scenario puts in those columns; one row if that is the same for everyone."""

    def linear(self, draws: slice) -> Floats:
        if not len(self.columns):
            return self.base[draws]
        return self.base[draws] + linear_index(self.coefficients[draws], self.added)


@dataclass(frozen=True, kw_only=True)
class _Block:
    """Some rows, with what every scenario shares."""

    spec: Regression
    parameters: Floats
    rows: EvaluationRows
    multipliers: Floats | None = None
    """Of the rows' weights, draws by rows."""
    _shared: dict[object, Any] = field(default_factory=dict)
    _building: Any = field(default_factory=threading.RLock)

    def _once(self, key: object, make: Callable[[], Shared]) -> Shared:
        with self._building:
            if key not in self._shared:
                self._shared[key] = make()
            return cast(Shared, self._shared[key])

    def baseline(self, index: Index) -> _Baseline:
        return self._once(index, partial(self._baseline, index))

    def _baseline(self, index: Index) -> _Baseline:
        equation = self.spec.equations[index.equation]
        own = self.spec.of_equation(index.equation, self.parameters)
        width = len(equation.model_matrix.columns)
        x = self.rows.matrix(equation.model_matrix, index.given, np.arange(width))
        if len(x) < len(self.rows.weights):
            x = np.broadcast_to(x, (len(self.rows.weights), width))
        beyond = self.rows.beyond_columns(equation, own, index.given)
        linear = linear_index(own[:, :width], x)
        linear += beyond
        return _Baseline(x, linear)

    def _before(self, index: Index, columns: Ints) -> Matrix:
        """Some columns of the baseline's matrix."""

        def build() -> Matrix:
            if isinstance(whole := self.baseline(index).matrix, np.ndarray):
                return whole[:, columns]
            model_matrix = self.spec.equations[index.equation].model_matrix
            return self.rows.matrix(model_matrix, index.given, columns)

        return self._once((index, "columns", columns.tobytes()), build)

    def _after(self, index: Index, setting: Setting, columns: Ints) -> Matrix:
        """The same under a setting. A number that is its own column is moved there."""
        model_matrix = self.spec.equations[index.equation].model_matrix
        if len(columns) == 1 and len(setting.shifts) == 1:
            column, [(name, amount)] = model_matrix.columns[columns[0]], setting.shifts
            is_own = column.variables == (name,) and column.parts == ((name, ""),)
            if is_own and name not in dict(setting.values):
                return np.asarray(self._before(index, columns)) + amount
        return self.rows.matrix(model_matrix, setting, columns)

    def _without(self, index: Index, columns: Ints, coefficients: Floats) -> Floats:
        """The baseline's index without some columns. A factor's levels all start from this."""

        def subtracted() -> Floats:
            own = linear_index(coefficients, self._before(index, columns))
            linear = self.baseline(index).linear
            return np.subtract(linear, own, out=own if own.shape == linear.shape else None)

        return self._once((index, "without", columns.tobytes()), subtracted)

    def changed(self, index: Index, scenario: Scenario) -> _Changed:
        equation = self.spec.equations[index.equation]
        own = self.spec.of_equation(index.equation, self.parameters)
        setting = scenario[index.equation] if len(scenario) > 1 else scenario[0]
        names = setting.names
        setting = setting.fixing(dict(index.given.values))

        columns = equation.model_matrix.columns_using(names)
        coefficients, base = own[:, columns], self.baseline(index).linear
        added: Matrix = np.zeros((1, 0))
        values = added
        if len(columns):
            added = values = self._after(index, setting, columns)
        if len(columns) > _FEW_COLUMNS:
            base = self._without(index, columns, coefficients)
        elif len(columns):
            added = np.asarray(values) - np.asarray(self._before(index, columns))
        others = equation.sources[len(equation.model_matrix.columns) :]
        is_touched = tuple(not names.isdisjoint(source) for source in others)
        if any(is_touched):
            terms = is_touched[: len(equation.groups)]
            beyond = partial(self.rows.beyond_columns, equation, own, terms=terms)
            before = self._once((index, "beyond", terms), partial(beyond, AS_OBSERVED))
            base = base + (beyond(setting) - before)
        return _Changed(base, columns, coefficients, added, values)


@dataclass(frozen=True)
class _ScenarioIndices:
    """A block's indices in one scenario, under some of the draws."""

    block: _Block
    changed: Callable[[Index], _Changed]
    draws: slice
    _known: dict[Index, Floats] = field(default_factory=dict)

    @property
    def data(self) -> pd.DataFrame:
        return self.block.rows.data

    @property
    def ancillary(self) -> Floats:
        return self.block.spec.ancillary_of(self.block.parameters[self.draws])

    def __call__(self, index: Index = FIRST) -> Floats:
        if index not in self._known:
            self._known[index] = self.changed(index).linear(self.draws)
        return self._known[index]

    def by_draw(self, quantity: IndexQuantity | None) -> Floats:
        """Each subgroup's weighted sum of a quantity, or of one."""
        weights, multipliers = self.block.rows.weights, self.block.multipliers
        if multipliers is None:
            return quantity.value(self) @ weights if quantity else weights.sum(axis=0)
        own = multipliers[self.draws]
        return (quantity.value(self) * own if quantity else own) @ weights

    def with_slopes(self, quantity: IndexQuantity | None) -> Floats:
        """The same at the estimate, and then its slope in each parameter."""
        weights, starts = self.block.rows.weights, self.block.spec.starts
        total = np.zeros((1 + self.block.parameters.shape[1], weights.shape[1]))
        if quantity is None:
            total[0] = weights.sum(axis=0)
            return total
        found, gradient = quantity.linearised(self), total[1:].T
        total[0] = found.values @ weights
        for place, slope in found.in_ancillary:
            gradient[:, starts[-1] + place] += slope @ weights
        for index, slope in found.in_indices:
            changed = self.changed(index)
            weighted = weights.T * slope
            own = weighted @ self.block.baseline(index).matrix
            if len(changed.values) < len(slope):  # Everyone was given the same values.
                weighted = weighted.sum(axis=1, keepdims=True)
            own[:, changed.columns] = weighted @ changed.values
            first = starts[index.equation]
            gradient[:, first : first + own.shape[1]] += own
        return total


def _compiled_sums(changed: _Changed, weights: Floats, link: Link) -> Floats:
    """`by_draw` of a logit's or a probit's probability, for all the draws."""
    from survey_stats.estimation.compiled_sums import probability_sums

    coefficients, added = changed.coefficients, np.asarray(changed.added)
    if len(added) < len(weights):  # Everyone's index moves alike.
        coefficients, added = coefficients @ added.T, np.ones((len(weights), 1))
    arrays = (changed.base, coefficients, added.T, weights.T)
    return np.asarray(
        probability_sums(*map(np.ascontiguousarray, arrays), link.name == PROBIT.name)
    )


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
    is_linearised = isinstance(uncertainty, Asymptotic)
    scenarios = question.scenarios
    quantities: list = [question.quantities(scenario) for scenario in scenarios]

    data = spec.sample.data[spec.settable]
    weights = spec.sample.unit_weights
    subgroup = np.where(spec.predictable, question.members(spec.nobs), -1)
    figures = 1 + parameters.shape[1] if is_linearised else len(parameters)
    sums = np.zeros((2, figures, len(scenarios), subgroup.max() + 1, len(quantities[0])))
    if question.at_means:
        with_levels = [name for name in spec.inputs if spec.usage(name).kind == "levels"]
        numbers = [name for name in spec.inputs if name not in with_levels]
        everyone = evaluation_rows.mean_rows(
            data, weights, subgroup, numbers=numbers, with_levels=with_levels
        )
    else:
        if len(parameters) > 1:
            data, weights, subgroup = evaluation_rows.merge_alike(data, weights, subgroup)
        width = sum(x.model_matrix.stored_width + len(x.groups) for x in spec.equations)
        size = max(BLOCK // (2 * len(parameters) * len(spec.equations) + width), 1)
        everyone = evaluation_rows.row_blocks(data, weights, subgroup, size)

    work = 0 if question.at_means or is_linearised else len(parameters) * len(data) * len(scenarios)
    is_compiled = (
        work > _WORTH_COMPILING
        and reweigh is None
        and all(
            quantity.is_single_index and quantity.link.name in (LOGIT.name, PROBIT.name)
            for own in quantities
            for quantity in own
        )
    )

    def add(rows: EvaluationRows) -> None:
        multipliers = reweigh(rows.data) if reweigh else None
        block = _Block(spec=spec, parameters=parameters, rows=rows, multipliers=multipliers)

        step = max(_IN_CACHE // len(rows.weights), 1)

        def add_scenario(k: int) -> None:
            changed = cache(partial(block.changed, scenario=scenarios[k]))
            for start in range(0, len(parameters), step):
                indices = _ScenarioIndices(block, changed, slice(start, start + step))
                total = indices.with_slopes if is_linearised else indices.by_draw
                own = sums[:, slice(None) if is_linearised else indices.draws, k, rows.subgroups]
                for j, quantity in enumerate(quantities[k]):
                    own[0, ..., j] += total(quantity.numerator)
                    own[1, ..., j] += total(quantity.condition)

        def add_compiled(k: int) -> None:
            changed = block.changed(FIRST, scenarios[k])
            for j, quantity in enumerate(quantities[k]):
                own = sums[:, :, k, rows.subgroups, j]
                own[0] += _compiled_sums(changed, rows.weights, quantity.link)
                own[1] += rows.weights.sum(axis=0)

        add_one = add_compiled if is_compiled else add_scenario
        if len(parameters) * len(rows.weights) > _WORTH_THREADS:
            parallel.map_blocks(add_one, range(len(scenarios)))
        else:
            for k in range(len(scenarios)):
                add_one(k)

    with parallel.single_threaded_blas():
        for rows in everyone:
            add(rows)
    ratios = uncertainty.ratio(*sums.reshape(*sums.shape[:3], -1))
    if isinstance(uncertainty, Asymptotic):
        return np.concatenate([ratios[:1], np.tensordot(uncertainty.root.T, ratios[1:], axes=1)])
    return ratios
