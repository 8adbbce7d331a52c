"""For these people, what is this quantity, under each draw of the uncertainty?"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from survey_stats.core.arrays import Floats
from survey_stats.models.links import Link
from survey_stats.models.quantities import FIRST, Index, IndexQuantity, Quantity
from survey_stats.models.regression import Regression

BLOCK = 4_000_000
"""How many numbers, draws times rows, are computed at once."""


def blocks(rows: int, draws: int) -> Iterator[slice]:
    size = max(BLOCK // draws, 1)
    return (slice(start, start + size) for start in range(0, rows, size))


@dataclass(frozen=True)
class Additive:
    """An index that is the cell's part plus the area's, each draws by rows."""

    cell_index: Callable[[pd.DataFrame], Floats]
    area_shift: Callable[[pd.DataFrame], Floats] | None


@dataclass(frozen=True, kw_only=True)
class Predictor(ABC):
    """A model's quantity, with the uncertainty resolved into a fixed set of draws."""

    quantity: Quantity

    @property
    def link(self) -> Link:
        return self.quantity.link

    @abstractmethod
    def values(self, data: pd.DataFrame) -> Floats:
        """Draws by rows; NaN where a predictor is missing."""

    def linear(self, data: pd.DataFrame) -> Floats:
        """The values on the scale of the link."""
        return self.link.index_of(self.values(data), margin=1e-300)

    def condition(self, data: pd.DataFrame) -> Floats | None:
        """For a quantity that is conditional, the probability of its condition."""
        return None

    def additive(
        self, area_columns: Collection[str], constants: Collection[str]
    ) -> Additive | None:
        """The fast form, if no term mixes the areas' columns with others that vary."""
        return None


@dataclass(frozen=True, kw_only=True)
class DrawnIndices:
    """A regression's linear indices for some rows. The seed is for new groups' effects."""

    spec: Regression
    parameters: Floats
    seed: int
    data: pd.DataFrame
    _known: dict[Index, Floats] = field(default_factory=dict)

    @property
    def ancillary(self) -> Floats:
        return self.spec.ancillary_of(self.parameters)

    def __call__(self, index: Index = FIRST) -> Floats:
        if index not in self._known:
            data = self.data.assign(**dict(index.given.values)) if index.given.values else self.data
            own = self.spec.of_equation(index.equation, self.parameters)
            self._known[index] = self.spec.equations[index.equation].index(data, own, self.seed)
        return self._known[index]

    def for_likelihood(self) -> list[Floats]:
        """Each equation's index with the predictors as observed, then each ancillary parameter."""
        equations = [self(Index(k)) for k in range(len(self.spec.equations))]
        return [*equations, *self.ancillary.T[..., None]]


@dataclass(frozen=True, kw_only=True)
class RegressionPredictor(Predictor):
    quantity: IndexQuantity
    spec: Regression
    parameters: Floats
    seed: int

    def _indices(self, data: pd.DataFrame) -> DrawnIndices:
        return DrawnIndices(spec=self.spec, parameters=self.parameters, seed=self.seed, data=data)

    def values(self, data: pd.DataFrame) -> Floats:
        return self.quantity.value(self._indices(data))

    def linear(self, data: pd.DataFrame) -> Floats:
        return self._indices(data)() if self.quantity.is_single_index else super().linear(data)

    def condition(self, data: pd.DataFrame) -> Floats | None:
        condition = self.quantity.condition
        return condition.value(self._indices(data)) if condition else None

    def additive(
        self, area_columns: Collection[str], constants: Collection[str]
    ) -> Additive | None:
        if not self.quantity.is_single_index:
            return None
        equation = self.spec.equations[0]
        kinds = [
            {name in area_columns for name in names if name not in constants}
            for names in equation.sources
        ]
        if {True, False} in kinds:
            return None
        of_area = np.array([kind == {True} for kind in kinds])
        index = partial(equation.index, parameters=self.parameters, seed=self.seed)
        shift = partial(index, only=of_area) if of_area.any() else None
        return Additive(partial(index, only=~of_area), shift)
