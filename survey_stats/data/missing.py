"""Answers that the user declares to be no answer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import NUMBER, Label, answer_key, answer_text, listed, names_of
from survey_stats.core.errors import DataError, listing
from survey_stats.data import labels, numerals

Answer = str | int | float | bool
Missing = Answer | Sequence[Answer] | Mapping[str, Answer | Sequence[Answer]]
"""Answers that are missing in every column, or such answers by column, where "*" is all."""


@dataclass(frozen=True)
class Declared:
    """Some answers of one column, by their words or their codes."""

    answers: tuple[Answer, ...]

    @classmethod
    def of(cls, answers: Answer | Iterable[Answer]) -> "Declared":
        return cls(tuple(listed(answers)))

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(map(answer_key, self.answers))

    @property
    def numbers(self) -> list[float]:
        return [float(key) for key in self.keys if NUMBER.fullmatch(key)]

    def coded(self, value_labels: Mapping[str, str]) -> "Declared":
        """For a column of codes, with each label's codes in its place. A number is a code."""
        found: list[Answer] = []
        for answer in self.answers:
            own = [
                code
                for code, text in value_labels.items()
                if answer_key(answer) in names_of(Label(text, [code]))
            ]
            is_code = not isinstance(answer, str) and answer_text(answer) in value_labels
            found += own if own and not is_code else [answer]
        return Declared(tuple(found))

    def among(self, levels: Iterable[str]) -> list[str]:
        """The levels that it names."""
        levels = list(levels)
        known = {answer_text(x): level for level in levels for x in getattr(level, "codes", ())}
        keys = self.coded(known).keys
        found = []
        for level in levels:
            codes = getattr(level, "codes", ())
            named = [answer_key(x) in keys for x in codes or [level]]
            if any(named) and not all(named):
                raise DataError(
                    f"The codes {listing(map(answer_text, codes))} share the label {level!r}. "
                    "Name them all, or give missing= to ss.read."
                )
            if any(named):
                found.append(level)
        return found

    def blank(self, values: pd.Series) -> pd.Series:
        """The column without these answers. If only numerals are left, they become numbers."""
        if not self.answers:
            return values
        if frames.is_numeric(values):
            hit = np.isin(frames.as_floats(values), self.numbers)
            return values.mask(hit) if hit.any() else values
        answers = frames.as_answers(values, as_spelt=True)
        gone = self.among(answers.categories)
        if not gone:
            return values
        left = answers.set_categories(answers.categories.drop(gone))
        if isinstance(values.dtype, pd.CategoricalDtype):
            return pd.Series(labels.as_amounts(left), values.index, name=values.name)
        numbers = numerals.retyped(left)
        if isinstance(numbers, np.ndarray):
            return pd.Series(numbers, values.index, name=values.name)
        return values.mask(left.codes < 0)


def by_column(missing: Missing, columns: Sequence[str]) -> dict[str, Declared]:
    """The declared answers of each column that has any."""
    if not isinstance(missing, Mapping):
        declared = Declared.of(missing)
        return dict.fromkeys(columns, declared) if declared.keys else {}
    by_name = dict(missing)
    everywhere = [] if "*" in columns else listed(by_name.pop("*", ()))
    found = by_column(everywhere, columns)
    for name, answers in by_name.items():
        column = frames.named_by("missing", name, columns)
        found[column] = Declared.of([*everywhere, *listed(answers)])
    return found


def declared_note(rows: int) -> list[str]:
    """What a model's summary says of it."""
    if not rows:
        return []
    noun = "row" if rows == 1 else "rows"
    return [f"Declared missing in {rows:,} {noun}."]
