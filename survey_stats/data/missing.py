"""Answers that the user declares to be no answer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import NUMBER, answer_key
from survey_stats.core.errors import DataError, suggestion
from survey_stats.data import numerals

Answer = str | int | float | bool
Missing = Answer | Sequence[Answer] | Mapping[str, Answer | Sequence[Answer]]
"""Answers that are missing in every column, or such answers by column."""


@dataclass(frozen=True)
class Declared:
    """One column's missing answers."""

    keys: frozenset[str]

    @classmethod
    def of(cls, answers: Answer | Iterable[Answer]) -> "Declared":
        many = isinstance(answers, Iterable) and not isinstance(answers, str)
        return cls(frozenset(map(answer_key, answers if many else [answers])))  # type: ignore[arg-type]

    @property
    def numbers(self) -> list[float]:
        return [float(key) for key in self.keys if NUMBER.fullmatch(key)]

    def blank(self, values: pd.Series) -> pd.Series:
        """The column without these answers. If only numerals are left, they become numbers."""
        if frames.is_numeric(values):
            hit = np.isin(frames.as_floats(values), self.numbers)
            return values.mask(hit) if hit.any() else values
        answers = frames.as_answers(values)
        gone = [level for level in answers.categories if answer_key(level) in self.keys]
        if not gone:
            return values
        left = answers.remove_categories(gone)
        if isinstance(values.dtype, pd.CategoricalDtype):
            return pd.Series(left, values.index, name=values.name)
        if isinstance(numbers := numerals.retyped(left), np.ndarray):
            return pd.Series(numbers, values.index, name=values.name)
        return values.mask(left.codes < 0)


def by_column(missing: Missing, columns: Sequence[str]) -> dict[str, Declared]:
    """The declared answers of each column that has any."""
    if not isinstance(missing, Mapping):
        declared = Declared.of(missing)
        return dict.fromkeys(columns, declared) if declared.keys else {}
    for name in missing:
        if frames.spelling(name, columns) is None:
            raise DataError(
                f"missing= names {name!r}, which is no column. {suggestion(name, columns)}"
            )
    return {frames.spelling(name, columns) or name: Declared.of(x) for name, x in missing.items()}
