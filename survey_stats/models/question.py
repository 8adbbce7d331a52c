"""What is asked of a fit: an event's share among its rows, after changes to their answers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.arrays import Ints


@dataclass(frozen=True)
class Treatment:
    """In a recursive model, the outcome that is also a predictor of the other."""

    equation: int
    column: str
    answers: tuple[object, object]
    """The column's value for no, and for yes."""
    excluded: tuple[str, ...]
    """The variables that are in its equation only."""


@dataclass(frozen=True)
class Setting:
    """Variables set to one value for everyone, and numbers moved from each row's own value."""

    values: tuple[tuple[str, object], ...] = ()
    shifts: tuple[tuple[str, float], ...] = ()

    @property
    def names(self) -> set[str]:
        return {name for name, _ in (*self.values, *self.shifts)}

    def fixing(self, values: Mapping[str, object]) -> "Setting":
        return Setting(tuple((dict(self.values) | dict(values)).items()), self.shifts)

    def moving(self, name: str, amount: float) -> "Setting":
        return Setting(self.values, (*self.shifts, (name, amount)))

    def apply(self, people: pd.DataFrame, wanted: Collection[str] | None = None) -> pd.DataFrame:
        """These people's wanted columns, as changed."""
        values, shifts, columns = dict(self.values), dict(self.shifts), {}
        for name in people.columns if wanted is None else wanted:
            column = pd.Series(values[name], people.index) if name in values else people[name]
            columns[name] = frames.as_floats(column) + shifts[name] if name in shifts else column
        return pd.DataFrame(columns, people.index, copy=False)


Scenario = tuple[Setting, ...]
"""One setting for the whole model, or one for each equation."""

Reading = Literal["model", "observed", "stata"]
"""How a recursive model's treatment is read.

"model" sums over both of its values. "observed" conditions each row on its own value. "stata" takes
it for a mere predictor, and averages conditional probabilities row by row.
"""


@dataclass(frozen=True)
class Question:
    scenarios: Sequence[Scenario]
    outcome: str | None = None
    subgroup: Ints | None = None
    """Each fitted row's subgroup, or -1 to leave the row out."""
    at_means: bool = False
    reading: Reading = "model"

    def members(self, rows: int) -> Ints:
        return np.zeros(rows, dtype=np.intp) if self.subgroup is None else self.subgroup
