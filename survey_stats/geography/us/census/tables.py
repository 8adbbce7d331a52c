"""Which lines of which American Community Survey tables make up each level."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

Levels = Mapping[str, Sequence[int]]

_AGES = {
    "18-24": (7, 8, 9, 10),
    "25-34": (11, 12),
    "35-44": (13, 14),
    "45-54": (15, 16),
    "55-64": (17, 18, 19),
    "65-74": (20, 21, 22),
    "75+": (23, 24, 25),
}
_RACES = ("white", "black", "aian", "asian", "nhpi", "other", "two_or_more")
_SCHOOLING = ("less_than_hs", "high_school", "some_college", "associate", "bachelor", "graduate")
_INCOMES = (
    *("<10000", "10000-14999", "15000-24999", "25000-34999", "35000-49999", "50000-74999"),
    *("75000-99999", "100000-149999", "150000-199999", "200000+"),
)
_SEX_AND_AGE_GROUPS = (3, 11, 19, 27, 35, 44, 52, 60, 68, 76)


def _runs(levels: Sequence[str], first: int, lengths: Sequence[int] | None = None) -> Levels:
    """Levels that follow one another from a line, each taking one line or several."""
    runs = {}
    for level, length in zip(levels, lengths or [1] * len(levels), strict=True):
        runs[level] = range(first, first + length)
        first += length
    return runs


def _repeated(levels: Levels, offsets: Sequence[int]) -> Levels:
    return {level: [n + by for by in offsets for n in lines] for level, lines in levels.items()}


@dataclass(frozen=True)
class CensusTable:
    variables: Mapping[str, Levels]
    unit: str | None
    """The variable that counts its universe."""
    percentages: bool = False
    """Whether it is a subject table, whose first line is the count and the rest percentages."""

    def columns(self, code: str) -> dict[int, str]:
        lines: set[int] = set()
        for levels in self.variables.values():
            lines.update(*levels.values())
        prefix = code
        if self.percentages:
            lines.add(1)
            prefix += "_C01"
        return {n: f"{prefix}_{n:03}E" for n in sorted(lines)}

    def counts(self, lines: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Each variable as areas by levels, from a frame whose columns are line numbers."""
        total = lines[1] if self.percentages else lines.sum(axis=1, skipna=False)
        if self.percentages:
            lines = lines.mul(total / 100, axis=0).mask(total == 0, 0, axis=0).round(3)
        found = {}
        for name, levels in self.variables.items():
            found[name] = pd.DataFrame(
                {level: lines[list(own)].sum(axis=1, skipna=False) for level, own in levels.items()}
            )
        if self.unit:
            found[self.unit] = total.to_frame("total")
        return found


TABLES = {
    "B01001": CensusTable(
        {
            "age": _repeated(_AGES, (0, 24)),
            "sex": {"male": range(7, 26), "female": range(31, 50)},
        },
        "adults",
    ),
    "B02001": CensusTable({"race": _runs(_RACES, 2)}, "population"),
    "B03002": CensusTable(
        {
            "race": _repeated(_runs(_RACES, 3), (0, 10)),
            "hispanic": {"hispanic": range(13, 20), "not_hispanic": range(3, 10)},
            "race_ethnicity": {**_runs([f"{x}_nh" for x in _RACES], 3), "hispanic": range(13, 20)},
        },
        "population",
    ),
    "B15001": CensusTable(
        {
            "education": _repeated(_runs(_SCHOOLING, 1, (2, 1, 1, 1, 1, 1)), _SEX_AND_AGE_GROUPS),
            "sex": {
                sex: [group + n for group in _SEX_AND_AGE_GROUPS[i : i + 5] for n in range(1, 8)]
                for sex, i in (("male", 0), ("female", 5))
            },
        },
        "adults",
    ),
    "B15003": CensusTable({"education": _runs(_SCHOOLING, 2, (15, 2, 2, 1, 1, 3))}, None),
    "B19001": CensusTable(
        {"household_income": _runs(_INCOMES, 2, (1, 1, 2, 2, 3, 2, 1, 2, 1, 1))}, "households"
    ),
    "B25003": CensusTable({"tenure": _runs(("owner", "renter"), 2)}, "households"),
    "S1901": CensusTable({"household_income": _runs(_INCOMES, 2)}, "households", percentages=True),
}
"""Where two give the same variable for an area, the earlier is used."""
