"""The levels of a ``(1 | group)`` term, and effects for levels that the survey never reached."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survey_stats.core import frames, seeds
from survey_stats.core.answers import answer_key
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import DataError
from survey_stats.formula.terms import GroupTerm

Level = tuple[str, ...]


def levels_of(term: GroupTerm, data: pd.DataFrame) -> tuple[Ints, list[Level]]:
    """Each row's level, or -1 where it is unknown, and the levels that occur."""
    answers = [frames.as_answers(frames.column(data, name)) for name in term.columns]
    table = np.column_stack([column.codes for column in answers])
    known = (table >= 0).all(axis=1)
    codes = np.full(len(data), -1, dtype=np.intp)
    distinct, inverse = np.unique(table[known], axis=0, return_inverse=True)
    codes[known] = inverse.ravel()
    names = [column.categories[distinct[:, j]] for j, column in enumerate(answers)]
    return codes, list(zip(*names, strict=True))


def _key(level: Level) -> Level:
    return tuple(map(answer_key, level))


@dataclass(frozen=True)
class Group:
    """A group term as fitted: its levels, and how many respondents each has."""

    term: GroupTerm
    levels: tuple[Level, ...]
    respondents: tuple[int, ...]

    @classmethod
    def learn(cls, term: GroupTerm, data: pd.DataFrame) -> "Group":
        codes, levels = levels_of(term, data)
        if len(levels) < 2:
            raise DataError(
                f"(1 | {term.name}) needs two or more groups, but the rows used have "
                f"{len(levels)}. Take it out of the formula."
            )
        counts = np.bincount(codes[codes >= 0])
        if counts.max() == 1:
            raise DataError(
                f"Every group of (1 | {term.name}) has one respondent, so a yes/no outcome cannot "
                "show how groups differ. Is it an ID? Take it out of the formula."
            )
        return cls(term, tuple(levels), tuple(counts.tolist()))

    def positions(self, levels: list[Level]) -> Ints:
        """Where levels stand among the fitted ones, or -1; 1001 and "01001" are the same."""
        exact = {level: i for i, level in enumerate(self.levels)}
        loose = {_key(level): i for level, i in exact.items()}
        found = [exact.get(level, loose.get(_key(level), -1)) for level in levels]
        return np.array(found, dtype=np.intp)

    def effects(
        self, data: pd.DataFrame, fitted: Floats, sd: Floats, seed: int, outcome: str
    ) -> Floats:
        """Each row's effect under each draw.

        A new level gets its own normal effect, from a stream named after it, so the result does
        not depend on which other levels are asked for. So does each row of unknown level.
        """
        codes, levels = levels_of(self.term, data)
        positions = self.positions(levels)
        unknown = np.flatnonzero(codes < 0)
        codes[unknown] = len(levels) + np.arange(len(unknown))
        levels += [("", str(label)) for label in data.index[unknown]]
        positions = np.append(positions, np.full(len(unknown), -1))
        effects = fitted[:, positions]
        for i in np.flatnonzero(positions < 0):
            rng = seeds.stream(seed, "group", outcome, self.term.name, *_key(levels[i]))
            effects[:, i] = sd * rng.standard_normal(len(sd))
        return effects[:, codes]
