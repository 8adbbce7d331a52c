"""Simulated surveys whose truth is a real county map. DATA's README gives the recipe."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

FORMULA = "y ~ age + education + race"
BANDS = {
    "age": {
        "young": ["18-24", "25-34", "35-44"],
        "middle": ["45-54", "55-64"],
        "old": ["65-74", "75+"],
    },
    "education": {
        "school": ["less_than_hs", "high_school"],
        "college": ["some_college", "associate"],
        "degree": ["bachelor", "graduate"],
    },
    "race": {
        "white": ["white"],
        "black": ["black"],
        "other": ["aian", "asian", "nhpi", "other", "two_or_more"],
    },
}
_LEVELS = ("middle", "old", "school", "degree", "black", "other")
LOG_ODDS = {
    "vote_2012": (0.3, 0.4, 0.2, -0.5, -2.2, -0.7),
    "vote_2016": (0.3, 0.4, 0.2, -0.5, -2.2, -0.7),
    "poverty": (-0.3, -0.2, 0.7, -0.9, 0.6, 0.4),
    "disability": (0.8, 1.8, 0.4, -0.6, 0.2, 0),
    "no_vehicle": (0, 0.5, 0.5, -0.3, 0.9, 0.4),
    "mobile_homes": (0, 0, 0.6, -1.0, -0.6, -0.2),
}
MAPS = tuple(LOG_ODDS)[1:]
CELLS = pd.DataFrame(product(*BANDS.values()), columns=list(BANDS))


@cache
def _census(folder: Path) -> pd.DataFrame:
    margins = pd.read_csv(folder / "census/county_margins.csv", dtype={"fips": str})
    for variable, bands in BANDS.items():
        merged = {level: band for band, levels in bands.items() for level in levels}
        rows = margins.variable == variable
        margins.loc[rows, "level"] = margins.level[rows].map(merged)
    keys = ["fips", "county", "state", "variable", "level"]
    return margins.groupby(keys, as_index=False, dropna=False)["count"].sum()


def solve_shifts(index: np.ndarray, shares: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each county's shift in log-odds at which its people's mean probability is the truth."""
    shift = np.zeros(len(truth))
    for _ in range(60):
        reached = np.sum(shares * expit(index + shift[:, None]), axis=1)
        shift += logit(truth) - logit(reached)
    return shift


def pick(rng: np.random.Generator, chances: np.ndarray) -> np.ndarray:
    """One column for each row, in proportion to its chances."""
    return rng.multinomial(1, chances / chances.sum(axis=1, keepdims=True)).argmax(axis=1)


@dataclass(frozen=True)
class World:
    """Counties with their real make-up, and a real share that is taken as the truth."""

    margins: pd.DataFrame
    counties: pd.DataFrame
    """By FIPS code: ``state``, ``adults`` and ``truth``."""
    shares: np.ndarray
    """Counties by cells."""
    index: np.ndarray
    """Each cell's log-odds."""

    @classmethod
    def of(cls, folder: Path, name: str, state: str | None = None) -> "World":
        maps = pd.read_csv(folder / "maps/county_shares.csv", dtype={"fips": str})
        truth = maps.set_index("fips")[name]
        margins = _census(folder)
        counts = margins.pivot(index="fips", columns=["variable", "level"], values="count")
        counties = margins.groupby("fips")[["state"]].first()
        counties = counties.assign(adults=counts["adults"].sum(axis=1), truth=truth)
        counties = counties[(counties.truth > 0) & (counties.state != "Puerto Rico")]
        if state:
            counties = counties[counties.state == state]
        shares = np.ones((len(counties), len(CELLS)))
        for variable in BANDS:
            own = counts.loc[counties.index, variable]
            shares *= own.div(own.sum(axis=1), axis=0)[CELLS[variable]].to_numpy()
        slopes = dict(zip(_LEVELS, LOG_ODDS[name], strict=True))
        index = CELLS.map(lambda level: slopes.get(level, 0)).sum(axis=1).to_numpy()
        return cls(margins[margins.fips.isin(counties.index)], counties, shares, index)

    def shuffled(self, seed: int) -> "World":
        """The same shares, dealt out to other counties."""
        truth = np.random.default_rng(seed).permutation(self.counties.truth)
        return World(self.margins, self.counties.assign(truth=truth), self.shares, self.index)

    def survey(self, seed: int, respondents: int = 7000) -> pd.DataFrame:
        """Adults drawn at random from all the counties."""
        rng, adults = np.random.default_rng(seed), self.counties.adults.to_numpy()
        shift = solve_shifts(self.index, self.shares, self.counties.truth.to_numpy())
        home = rng.choice(len(adults), respondents, p=adults / adults.sum())
        cell = pick(rng, self.shares[home])
        y = rng.random(respondents) < expit(self.index[cell] + shift[home])
        places = self.counties.iloc[home].reset_index()[["fips", "state"]]
        return places.join(CELLS.iloc[cell].reset_index(drop=True)).assign(y=y.astype(int))

    def score(self, table: pd.DataFrame) -> dict[str, float]:
        """In points, for a table with ``fips``, ``estimate`` and perhaps an interval."""
        table, truth = table.set_index("fips").loc[self.counties.index], self.counties.truth
        small = self.counties.adults < self.counties.adults.median()
        error = table.estimate - truth
        scores = {"error": error.abs().mean(), "small bias": error[small].mean()}
        if "conf_low" in table:
            covered = truth.between(table.conf_low, table.conf_high)
            scores["covered"] = covered.mean()
            scores["small covered"] = covered[small].mean()
            scores["width"] = (table.conf_high - table.conf_low).mean()
        return {name: 100 * value for name, value in scores.items()}
