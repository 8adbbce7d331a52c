"""The rows at which an average is evaluated: the respondents' own, or one at their means."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import numpy as np
import pandas as pd

from survey_stats.core import frames, limits, seeds
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.split_matrix import Matrix
from survey_stats.formula.model_matrix import ModelMatrix
from survey_stats.models.equation import Equation
from survey_stats.models.setting import Setting
from survey_stats.multilevel.slopes import SlopeGroup

_SUBGROUPS_AT_ONCE = 32


@dataclass(frozen=True)
class EvaluationRows(ABC):
    data: pd.DataFrame
    weights: Floats
    """Rows by subgroups."""
    subgroups: slice

    @abstractmethod
    def matrix(self, model_matrix: ModelMatrix, setting: Setting, columns: Ints) -> Matrix:
        """Some whole terms' columns under a setting; one row if it is the same for everyone."""

    @abstractmethod
    def group_effects(
        self, equation: Equation, parameters: Floats, setting: Setting, terms: Sequence[bool]
    ) -> Floats | float:
        """The sum of the effects of some of an equation's group terms, draws by rows."""

    def beyond_columns(
        self,
        equation: Equation,
        parameters: Floats,
        setting: Setting,
        terms: Sequence[bool] | None = None,
    ) -> Floats | float:
        """What has no coefficient in an index: its offset, and all its group ``terms`` or some."""
        if terms is None:
            terms = [True] * len(equation.groups)
        total = self.group_effects(equation, parameters, setting, terms)
        if offset := equation.offset:
            count = len(offset.columns)
            total = total + self.matrix(offset, setting, np.arange(count)) @ np.ones(count)
        return total

    def _chosen_effects(
        self, equation: Equation, parameters: Floats, setting: Setting, chosen: Sequence[bool]
    ) -> Floats | float:
        data = setting.apply(self.data, equation.formula.group_columns)
        _, sd, effects = equation.split(parameters)
        seed = seeds.DEFAULT_SEED
        total: Floats | float = 0
        for k in np.flatnonzero(chosen):
            group = equation.groups[k]
            if isinstance(group, SlopeGroup):
                z = self.matrix(group.model_matrix, setting, np.arange(len(group.varying)))
                own = group.unpack(effects[k], sd[:, k])
                total = total + group.effects_at(np.asarray(z), data, own, seed, equation.name)
            else:
                total = total + group.effects(data, effects[k], sd[:, k], seed, equation.name)
        return total


@dataclass(frozen=True)
class RespondentRows(EvaluationRows):
    def matrix(self, model_matrix: ModelMatrix, setting: Setting, columns: Ints) -> Matrix:
        names = model_matrix.variables_behind(columns)
        alike = names <= dict(setting.values).keys()
        people = self._first if alike else self.data
        return model_matrix.compact(setting.apply(people, names), columns)

    @cached_property
    def _first(self) -> pd.DataFrame:
        return self.data[:1]

    def group_effects(
        self, equation: Equation, parameters: Floats, setting: Setting, terms: Sequence[bool]
    ) -> Floats | float:
        return self._chosen_effects(equation, parameters, setting, terms)


@dataclass(frozen=True)
class MeanRow(EvaluationRows):
    """As in Stata: numbers at their means, and each level's indicator at its share.

    So age² is the square of the mean age, and an interaction is a product of means.
    """

    shares: Mapping[str, pd.Series]
    """The weight on each value of each variable that has levels."""
    _known: dict[object, Floats] = field(default_factory=dict)

    def _term(self, model_matrix: ModelMatrix, setting: Setting, columns: Ints) -> Floats:
        names = model_matrix.columns[columns[0]].variables
        key = (id(model_matrix), columns[0], setting if setting.names & {*names} else None)
        if key not in self._known:
            varying = [name for name in names if name in self.shares and name not in setting.names]
            sizes = [len(self.shares[name]) for name in varying]
            count = int(np.prod(sizes, dtype=float))
            limits.CELLS.check(count, "This term at the means", "Use average effects.")
            grid = self.data.iloc[np.zeros(count, int)].reset_index(drop=True)
            weight = 1.0
            for name, codes in zip(varying, np.indices(sizes), strict=True):
                chosen = self.shares[name].iloc[codes.ravel()]
                grid[name] = chosen.index
                weight = weight * chosen.to_numpy()
            x = model_matrix.build(setting.apply(grid, names), columns)
            self._known[key] = np.sum(x.T * weight, axis=1)
        return self._known[key]

    def matrix(self, model_matrix: ModelMatrix, setting: Setting, columns: Ints) -> Floats:
        terms = groupby(columns, lambda j: model_matrix.columns[j].term)
        return np.hstack([self._term(model_matrix, setting, np.array([*js])) for _, js in terms])[
            None
        ]

    def group_effects(
        self, equation: Equation, parameters: Floats, setting: Setting, terms: Sequence[bool]
    ) -> Floats | float:
        """The mean person is in a typical group, unless the setting names one."""
        named = [bool(setting.names & {*group.term.columns}) for group in equation.groups]
        chosen = [a and b for a, b in zip(named, terms, strict=True)]
        return self._chosen_effects(equation, parameters, setting, chosen)


def mean_rows(
    data: pd.DataFrame,
    weights: Floats,
    subgroup: Ints,
    *,
    numbers: Sequence[str],
    with_levels: Sequence[str],
) -> Iterator[EvaluationRows]:
    """One mean person for each subgroup."""
    for k in range(subgroup.max() + 1):
        rows = data[subgroup == k]
        own = weights[subgroup == k] / weights[subgroup == k].sum()
        means = {name: own @ frames.as_floats(rows[name]) for name in numbers}
        shares = {name: pd.Series(own).groupby(rows[name].to_numpy()).sum() for name in with_levels}
        yield MeanRow(rows[:1].assign(**means), np.ones((1, 1)), slice(k, k + 1), shares)


def kinds(data: pd.DataFrame, *others: np.ndarray) -> tuple[Ints, Ints]:
    """Each row's kind, rows of a kind being equal, and the first row of each kind."""
    kind = np.zeros(len(data), np.intp)
    for column in (*others, *(data[name] for name in data.columns)):
        kind = pd.factorize(kind * (len(data) + 1) + pd.factorize(column)[0] + 1)[0]
    return kind, np.unique(kind, return_index=True)[1]


def merge_alike(
    data: pd.DataFrame, weights: Floats, subgroup: Ints
) -> tuple[pd.DataFrame, Floats, Ints]:
    """One row for each kind of person. A row of unknown group has an effect of its own."""
    alone = np.where(data.isna().any(axis=1), np.arange(len(data)), -1)
    kind, first = kinds(data, subgroup, alone)
    return data.iloc[first], np.bincount(kind, weights).astype(float), subgroup[first]


def row_blocks(
    data: pd.DataFrame, weights: Floats, subgroup: Ints, size: int
) -> Iterator[EvaluationRows]:
    """The rows in order of subgroup, in blocks that each hold few subgroups."""
    if subgroup.any():
        order = np.argsort(subgroup, kind="stable")[np.sum(subgroup < 0) :]
        data, weights, subgroup = data.iloc[order], weights[order], subgroup[order]
    start = 0
    while start < len(data):
        low = subgroup[start]
        stop = min(start + size, int(np.searchsorted(subgroup, low + _SUBGROUPS_AT_ONCE)))
        present = np.arange(low, subgroup[stop - 1] + 1)
        table = (subgroup[start:stop, None] == present) * weights[start:stop, None]
        yield RespondentRows(data.iloc[start:stop], table, slice(low, present[-1] + 1))
        start = stop
