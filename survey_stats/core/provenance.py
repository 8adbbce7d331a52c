"""What a frame remembers of its preparation.

It lives in ``DataFrame.attrs`` as one string, since pandas deep-copies attrs at every step.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from survey_stats.core.errors import DataError

_KEY = "survey_stats"
SIMULATED_NOTE = "Simulated data: these figures describe no real people."
_QUOTED_OR_NAME = re.compile(r"""("[^"]*"|'[^']*'|“[^”]*”)|`([^`]+)`|([^\W\d][\w.]*)""")
BY_COLUMN = ("labels", "descriptions", "scales", "codes", "changes")
"""The fields of a `Provenance` that are keyed by column."""


def noted(table: pd.DataFrame, caveats: Sequence[str]) -> pd.DataFrame:
    """A copy of a result's frame, with a ``note`` column if there are caveats."""
    return table.assign(note=" ".join(caveats)) if caveats else table.copy()


@dataclass(frozen=True)
class Step:
    """One line of the sample flow: what was done, and how many rows were left."""

    name: str
    left: int


@dataclass(frozen=True)
class Provenance:
    """Variable labels, the sample flow so far, and remarks for the reader."""

    labels: dict[str, str] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)
    scales: dict[str, dict[str, Any]] = field(default_factory=dict)
    """How each mean of items was made."""
    steps: tuple[Step, ...] = ()
    notes: tuple[str, ...] = ()
    blanked: tuple[str, ...] = ()
    """Columns in which reading turned a declared answer into a missing value."""
    simulated: bool = False
    withheld: tuple[str, ...] = ()
    """Columns that a saved fit left out."""
    codes: dict[str, dict[str, str]] = field(default_factory=dict)
    """The labels that a file gave to some of a number's values."""
    time: str | None = None
    """The column that says which wave a row is from."""
    changes: dict[str, list[str]] = field(default_factory=dict)
    """What was set aside, merged or retyped in each column, in sentences."""
    layout: tuple[str, ...] = ()
    """Which lines of the file were set aside, which concerns every column."""
    unasked: dict[str, list[str]] = field(default_factory=dict)
    """The waves that did not have each column when they were stacked."""

    @classmethod
    def of(cls, data: pd.DataFrame) -> "Provenance":
        """The frame's record, with a step added if its rows were changed by other means."""
        saved = json.loads(data.attrs.get(_KEY, "{}"))
        saved = {name: tuple(x) if isinstance(x, list) else x for name, x in saved.items()}
        steps = tuple(Step(*step) for step in saved.pop("steps", ()))
        record = cls(steps=steps, **saved)
        if not steps:
            return record.after("Rows in the data", len(data))
        if steps[-1].left != len(data):
            return record.after("Rows changed outside survey_stats", len(data))
        return record

    def after(self, name: str, left: int) -> "Provenance":
        """With one more step, after which this many rows are left."""
        return replace(self, steps=(*self.steps, Step(name, left)))

    def noting(self, *notes: str) -> "Provenance":
        return replace(self, notes=tuple(dict.fromkeys((*self.notes, *notes))))

    def changing(self, changes: Mapping[str, Iterable[str]]) -> "Provenance":
        """With these sentences added to what is said of each column."""
        found = dict(self.changes)
        for name, notes in changes.items():
            if own := list(dict.fromkeys([*found.get(name, ()), *notes])):
                found[name] = own
        return replace(self, changes=found)

    def remarks(self, columns: Iterable[str]) -> list[str]:
        """What a result that uses these columns must say about them."""
        own = (
            f"{name}: {' '.join(self.changes[name])}"
            for name in dict.fromkeys(columns)
            if name in self.changes
        )
        return [*self.layout, *own]

    def attach(self, data: pd.DataFrame) -> pd.DataFrame:
        """Store this record on a frame that the caller owns, and return the frame."""
        saved = vars(self) | {"steps": [[step.name, step.left] for step in self.steps]}
        data.attrs = data.attrs | {_KEY: json.dumps(saved)}
        return data

    def renamed(self, names: dict[str, str]) -> "Provenance":
        parts: dict[str, Any] = {
            part: {names.get(name, name): x for name, x in getattr(self, part).items()}
            for part in BY_COLUMN
        }
        blanked = tuple(names.get(x, x) for x in self.blanked)
        time = names.get(self.time, self.time) if self.time else None
        return replace(self, blanked=blanked, time=time, **parts)

    def check_held(self, name: str) -> None:
        """Explain a column's absence, if a saved fit left it out."""
        if name.casefold() in map(str.casefold, self.withheld):
            raise DataError(
                f"This fit was saved without the column {name!r}. Save it with columns=[{name!r}]."
            )

    def label(self, column: str) -> str:
        return self.labels.get(column, column)

    def with_labels(self, condition: str) -> str:
        """A condition on columns, with their labels in place of their names.

        >>> Provenance(labels={"age": "Age in years"}).with_labels("age > 30 & asked == 'age'")
        "Age in years > 30 & asked == 'age'"
        """
        if condition in self.labels:
            return self.labels[condition]
        return _QUOTED_OR_NAME.sub(lambda x: self.labels.get(x[2] or x[3], x[0]), condition)

    @property
    def caveats(self) -> tuple[str, ...]:
        return (SIMULATED_NOTE,) if self.simulated else ()

    def marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return noted(table, self.caveats)

    def flow(self) -> pd.DataFrame:
        left = np.array([step.left for step in self.steps])
        names = [step.name for step in self.steps]
        removed = -np.diff(left, prepend=left[0])
        return pd.DataFrame({"step": names, "removed": removed, "left": left})
