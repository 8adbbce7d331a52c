"""What a model predicts for a person: an event's probability, a count's expectation, a mean."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import pandas as pd

from survey_stats.core.arrays import Floats, Mask
from survey_stats.models.links import LOGIT, Link
from survey_stats.models.setting import AS_OBSERVED, Setting
from survey_stats.models.units import PROBABILITY, Unit


class Index(NamedTuple):
    """One equation's linear index, perhaps with some variables given other values."""

    equation: int = 0
    given: Setting = AS_OBSERVED


FIRST = Index()


class Indices(Protocol):
    """A model's linear indices for some rows, under some draws of its parameters."""

    @property
    def data(self) -> pd.DataFrame: ...

    @property
    def ancillary(self) -> Floats:
        """The ancillary parameters, draws by parameters."""

    def __call__(self, index: Index = FIRST) -> Floats:
        """Draws by rows."""


class SymbolicIndices(Protocol):
    """The same as PyTensor variables, in a PyMC model."""

    @property
    def ancillary(self) -> Any:
        """A vector of the ancillary parameters."""

    def __call__(self, index: Index = FIRST) -> Any:
        """A vector over the rows."""


@dataclass(frozen=True)
class Linearised:
    """Each row's value of a quantity at the estimate, and its slopes there."""

    values: Floats
    in_indices: list[tuple[Index, Floats]] = field(default_factory=list)
    in_ancillary: list[tuple[int, Floats]] = field(default_factory=list)
    """By the ancillary parameter's place. In both lists, the slopes with one key add up."""

    def __add__(self, other: "Linearised") -> "Linearised":
        return Linearised(
            self.values + other.values,
            self.in_indices + other.in_indices,
            self.in_ancillary + other.in_ancillary,
        )

    def times(self, factor: Floats) -> "Linearised":
        """Multiplied by a constant for each row."""
        return Linearised(
            self.values * factor,
            [(index, slope * factor) for index, slope in self.in_indices],
            [(place, slope * factor) for place, slope in self.in_ancillary],
        )

    def __truediv__(self, below: "Linearised") -> "Linearised":
        ratio = self.values / below.values
        slopes = self.times(1 / below.values) + below.times(-ratio / below.values)
        return Linearised(ratio, slopes.in_indices, slopes.in_ancillary)


@dataclass(frozen=True, kw_only=True)
class Steps:
    """Two yes/no outcomes as one after the other, so that their four cells add up in every area."""

    first: "Quantity"
    second: tuple["Quantity", "Quantity"]
    """The other outcome given that the first is no, and given that it is yes."""
    wanted: Mask
    given: Mask
    """The cells of an event and of its condition, by the first outcome and then the second."""


class Split(NamedTuple):
    """Two sets of an outcome's levels."""

    quantity: "Quantity"
    """The probability of a level among ``yes``, given one of either set."""
    no: Mask
    yes: Mask


@dataclass(frozen=True, kw_only=True)
class Splits:
    """An outcome's levels as a tree of yes/no questions, so that they add up in every area."""

    tree: Sequence[Split]
    """The first divides all the levels, and each other divides one side of an earlier one."""
    wanted: Mask
    """The levels whose probability the quantity is."""
    shares: Floats
    """Each level's, among the respondents."""
    is_ordered: bool
    """Whether they have an order, with each ``yes`` above its ``no``."""
    is_one_scale: bool
    """Whether the model has one index for them all."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Quantity(ABC):
    """Effects, tables and area estimates know a model only by its quantities."""

    label: str
    unit: Unit = PROBABILITY
    link: Link = LOGIT
    """The scale on which a place's effect is added to it."""

    @abstractmethod
    def observed(self, y: Floats) -> Floats:
        """What it is the mean of, in rows with these outcomes; NaN outside its condition."""

    @property
    def averages_link(self) -> Link:
        """The scale on which its averages get their intervals, and are calibrated."""
        return LOGIT if self.link.is_distribution else self.link

    @property
    def is_rare(self) -> bool:
        """Whether it is about a level that too few respondents have for a report to show it."""
        return False

    @property
    def condition(self) -> "Quantity | None":
        """If it is conditional on an event, that event's probability."""
        return None

    @property
    def steps(self) -> Steps | None:
        """If it is made of two yes/no outcomes, how."""
        return None

    @property
    def splits(self) -> Splits | None:
        """If it is the probability of some of an outcome's levels, how those are reached."""
        return None

    @property
    def rivals(self) -> Sequence["Quantity"]:
        """If it is one of a classifier's three or more classes, the others."""
        return ()


@dataclass(frozen=True, kw_only=True, eq=False)
class IndexQuantity(Quantity):
    """A quantity that is a function of a regression's linear indices."""

    @abstractmethod
    def value(self, indices: Indices) -> Floats:
        """Draws by rows."""

    @abstractmethod
    def linearised(self, indices: Indices) -> Linearised:
        """For indices of one draw, which is the estimate."""

    @property
    def condition(self) -> "IndexQuantity | None":
        return None

    @property
    def numerator(self) -> "IndexQuantity":
        """Itself times its condition. Its average is this one's sum over the condition's."""
        return self

    @property
    def is_single_index(self) -> bool:
        """Whether it is the link's inverse of the first equation's index."""
        return False


@dataclass(frozen=True, kw_only=True, eq=False)
class Mean(IndexQuantity):
    """The mean of a model's one outcome. For a yes/no outcome that is the event's probability."""

    def observed(self, y: Floats) -> Floats:
        return y[0].copy()

    def value(self, indices: Indices) -> Floats:
        return self.link.inverse(indices())

    def linearised(self, indices: Indices) -> Linearised:
        [index] = indices()
        return Linearised(self.link.inverse(index), [(FIRST, self.link.derivative(index))])

    @property
    def is_single_index(self) -> bool:
        return True
