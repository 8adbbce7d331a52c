"""Changes to people's answers, under which a model predicts again."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import pandas as pd

from survey_stats.core import frames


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
        values = dict(self.values)
        shifts = dict(self.shifts)
        columns = {}
        for name in people.columns if wanted is None else wanted:
            column = pd.Series(values[name], people.index) if name in values else people[name]
            columns[name] = frames.as_floats(column) + shifts[name] if name in shifts else column
        return pd.DataFrame(columns, people.index, copy=False)


AS_OBSERVED = Setting()

Scenario = tuple[Setting, ...]
"""One setting for the whole model, or one for each equation."""
