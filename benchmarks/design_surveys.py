"""Simulated surveys of the real vote maps under real sampling designs, with every truth known.

Beside the map's own predictors, a person may rent, with a gap that differs between places; may be
informed, which the census lacks; and may be engaged, which the model lacks too.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from map_surveys import CELLS, World, pick
from scipy.special import expit, logit, roots_hermitenorm

import survey_stats as ss

FORMULA = "y ~ age + education + race + informed"
SCENARIO = {"Campaign": {"informed": ss.shift(0.2)}}
DESIGNS = {
    "oversample": {"oversample"},
    "unequal response": {"response"},
    "PSUs": {"clusters"},
    "two waves": {"waves"},
    "all four": {"oversample", "response", "clusters", "waves"},
}
KINDS = CELLS.join(
    pd.DataFrame(product([0, 1], repeat=3), columns=["renter", "informed", "engaged"]), how="cross"
)
_PSU_SIZE, _PSU_SD = 20, 0.5


@dataclass(frozen=True)
class Country:
    """One truth, whose gaps and rates of being informed come from the seed."""

    folder: Path
    features: frozenset[str]
    seed: int
    state: str | None = None

    @cached_property
    def world(self) -> World:
        return World.of(self.folder, "vote_2016", self.state)

    @cached_property
    def population(self) -> ss.Population:
        return ss.Population.from_margins(self.world.margins, area="fips", total="adults")

    def _place_effects(self, purpose: int, sd: float) -> np.ndarray:
        rng = np.random.default_rng([self.seed, purpose])
        state = pd.factorize(self.world.counties.state)[0]
        return (rng.normal(0, sd, state.max() + 1)[state] + rng.normal(0, sd, len(state)))[:, None]

    def shares(self, informed_shift: float = 0) -> np.ndarray:
        """Counties by kinds of person."""
        tenure = self.world.margins.query("variable == 'tenure'")
        counts = tenure.pivot(index="fips", columns="level", values="count")
        renting = (counts.renter / counts.sum(axis=1))[self.world.counties.index].to_numpy()[
            :, None
        ]
        shares = np.repeat(self.world.shares, 8, axis=1) * np.where(KINDS.engaged, 0.3, 0.7)
        shares *= np.where(KINDS.renter, renting, 1 - renting)
        log_odds = 0.6 * (KINDS.education == "degree").to_numpy() + self._place_effects(1, 0.2)
        wanted = np.sum(shares * expit(log_odds), axis=1, keepdims=True) / 2 + informed_shift
        for _ in range(20):
            reached = np.sum(shares * expit(log_odds), axis=1, keepdims=True) / 2
            log_odds += logit(wanted) - logit(reached)
        return shares * expit(np.where(KINDS.informed, log_odds, -log_odds))

    def _averaged(self, log_odds: np.ndarray) -> np.ndarray:
        """Probabilities, over all the PSUs that could be drawn."""
        if "clusters" not in self.features:
            return expit(log_odds)
        nodes, chances = roots_hermitenorm(7)
        return expit(log_odds[..., None] + _PSU_SD * nodes) @ chances / chances.sum()

    @cached_property
    def log_odds(self) -> dict[str, np.ndarray]:
        """By wave, counties by kinds of person."""
        maps = pd.read_csv(self.folder / "maps/county_shares.csv", dtype={"fips": str})
        maps = maps.set_index("fips").loc[self.world.counties.index]
        index = np.repeat(self.world.index, 8) + (0.7 * KINDS.informed + KINDS.engaged).to_numpy()
        index = index + KINDS.renter.to_numpy() * (self._place_effects(2, 0.2) - 0.8)
        shares, found = self.shares(), {}
        for wave in ("2012", "2016") if "waves" in self.features else ("2016",):
            truth = maps[f"vote_{wave}"].fillna(maps.vote_2016).to_numpy()
            for _ in range(12):
                reached = np.sum(shares * self._averaged(index), axis=1)
                index = index + 1.2 * (logit(truth) - logit(reached))[:, None]
            found[wave] = index
        return found

    def _wave(self, log_odds: np.ndarray, rng: np.random.Generator, size: int) -> pd.DataFrame:
        counties, county_rate, kind_rate = self.world.counties, 1.0, np.ones(len(KINDS))
        if "oversample" in self.features:
            risk = pd.read_csv(
                self.folder / "census/NRI_Table_Counties.csv", dtype={"STCOFIPS": int}
            )
            risk = risk.set_index("STCOFIPS").RISK_SCORE.reindex(counties.index.astype(int))
            county_rate = np.where(risk > risk.quantile(0.95), 5.0, 1.0)
        if "response" in self.features:
            kind_rate = (1 + 2 * KINDS.engaged) * (1 + (KINDS.education == "degree"))
        rates = np.outer(county_rate * np.ones(len(counties)), kind_rate)
        chances = self.shares() * rates * counties.adults.to_numpy()[:, None]
        each = _PSU_SIZE if "clusters" in self.features else 1
        psus = rng.choice(len(counties), size // each, p=chances.sum(axis=1) / chances.sum())
        home, psu_effects = np.repeat(psus, each), rng.normal(0, _PSU_SD * (each > 1), len(psus))
        kind = pick(rng, chances[home])
        y = rng.random(len(home)) < expit(log_odds[home, kind] + np.repeat(psu_effects, each))
        people = KINDS.iloc[kind].reset_index(drop=True)
        return (
            counties.iloc[home]
            .reset_index()[["fips", "state"]]
            .join(people.drop(columns=["renter", "engaged"]))
            .assign(
                tenure=np.where(people.renter, "renter", "owner"),
                y=y.astype(int),
                weight=1 / rates[home, kind],
                psu=np.repeat(rng.integers(10**9, size=len(psus)), each),
            )
        )

    def survey(self, size: int = 7000) -> pd.DataFrame:
        rng = np.random.default_rng([self.seed, 3])
        waves = {wave: self._wave(x, rng, size) for wave, x in self.log_odds.items()}
        return ss.stack(waves) if len(waves) > 1 else waves["2016"]

    @property
    def design(self) -> dict[str, str]:
        weighted = {"weights": "weight"} if self.features & {"oversample", "response"} else {}
        return weighted | ({"cluster": "psu"} if "clusters" in self.features else {})

    def truth(self, wave: str = "2016", shift: float = 0, renter: int | None = None) -> pd.Series:
        shares = self.shares(shift) * (1 if renter is None else (KINDS.renter == renter).to_numpy())
        events = np.sum(shares * self._averaged(self.log_odds[wave]), axis=1)
        return pd.Series(events / shares.sum(axis=1), self.world.counties.index)

    def score(self, fit: ss.Fit, **options: object) -> dict[str, float]:
        """The nation's error in points, and the percentage of each kind of interval that covers."""
        estimates = ss.simulate(fit, self.population, by="tenure", scenarios=SCENARIO, **options)
        baseline, counties, truth = estimates.scenario(), self.world.counties, self.truth()

        def covered(table: pd.DataFrame, truth: pd.Series, prefix: str = "conf") -> float:
            table = table.set_index(truth.index.name).loc[truth.index]
            return 100 * truth.between(table[f"{prefix}_low"], table[f"{prefix}_high"]).mean()

        def by_state(shares: pd.Series) -> pd.Series:
            people = counties.adults.groupby(counties.state).sum()
            return (shares * counties.adults).groupby(counties.state).sum() / people

        nation = baseline.sum_to().tidy().iloc[0]
        national_truth = np.average(truth, weights=counties.adults)
        subgroups = (
            covered(baseline.subgroup(name).tidy(), self.truth(renter=k))
            for k, name in enumerate(["owner", "renter"])
        )
        scores = {
            "nation's bias": 100 * (nation.estimate - national_truth),
            "county error": self.world.score(baseline.tidy())["error"],
            "nation": 100.0 * (nation.conf_low <= national_truth <= nation.conf_high),
            "counties": covered(baseline.tidy(), truth),
            "states": covered(baseline.sum_to("state").tidy(), by_state(truth)),
            "subgroups": np.mean(list(subgroups)),
            "scenarios": covered(
                estimates.changes().tidy(), self.truth(shift=0.2) - truth, "change"
            ),
        }
        if "waves" in self.features:
            change = truth - self.truth("2012")
            scores["trends"] = covered(baseline.trend().tidy(), change)
            scores["state trends"] = covered(
                baseline.sum_to("state").trend().tidy(), by_state(change)
            )
        return scores
