"""What the draws say, in plain sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from survey_stats.core.arrays import Floats
from survey_stats.population.estimates import Estimates
from survey_stats.population.printing import chance
from survey_stats.report.pages import Bullet
from survey_stats.report.wording import Wording, how_many

MOST_NAMED = 5
_NO_CHANGE = 5e-5
"""Of a share, or of the outcome's standard deviation. A smaller change is the kernel's rounding."""


@dataclass(frozen=True)
class Findings:
    wording: Wording

    @property
    def estimates(self) -> Estimates:
        return self.wording.estimates

    @property
    def level(self) -> float:
        return self.wording.level

    @property
    def nouns(self) -> tuple[str, str]:
        return self.estimates.population.territory.nouns

    @cached_property
    def together(self) -> Estimates | None:
        """All the areas as one, if their totals are known."""
        return self.estimates.sum_to() if self.estimates.population.is_counted else None

    @cached_property
    def draws(self) -> Floats:
        """The baseline's, areas by draws."""
        return self.estimates.means()

    @cached_property
    def outcome_scale(self) -> float:
        """What a difference is judged against: 1 for a share, and else the answers' own SD."""
        if self.estimates.unit.is_share:
            return 1.0
        return float(np.nanstd(self.estimates.method.exposure.observed))

    @property
    def _tenth(self) -> int:
        """How many areas make up the tenth that is most in need."""
        return max(round(len(self.draws) / 10), 1)

    @property
    def neediest(self) -> str:
        """That tenth, in words."""
        end = f"{self.wording.need}est"
        return f"the {end}" if self._tenth == 1 else f"among the {self._tenth:,} {end}"

    @cached_property
    def chances(self) -> Floats:
        """Each area's probability of being in that tenth."""
        ascending = self.wording.need == "low"
        ranks = pd.DataFrame(self.draws).rank(ascending=ascending, method="average")
        return np.asarray((ranks <= self._tenth + 0.25).mean(axis=1))

    @property
    def by_need(self) -> list[int]:
        means = self.draws.mean(axis=1)
        ties = means if self.wording.need == "low" else -means
        return np.lexsort((ties, -self.chances)).tolist()

    def answer(self, estimates: Estimates, a: int, place: str) -> str:
        wave = estimates.method.wave
        return self.wording.answer(estimates, a, f"{place} in {wave}" if wave else place)

    def overall(self) -> Iterator[str]:
        population = self.estimates.population
        _, many = self.nouns
        if len(population) == 1:
            yield self.answer(self.estimates, 0, f"In {population.names.iloc[0]}")
            return
        region = population.territory.region
        regions = population.areas[region].dropna().unique() if region else []
        within = f" in {regions[0]}" if len(regions) == 1 else ""
        if self.together:
            yield self.answer(self.together, 0, f"Across {len(population):,} {many}{within}")
        means = pd.Series(self.draws.mean(axis=1), population.names)
        lowest = f"{self.wording.figure(means.min())} in {means.idxmin()}"
        highest = f"{self.wording.figure(means.max())} in {means.idxmax()}"
        yield f"The {self.wording.measure} runs from {lowest} to {highest}."

    def trend(self) -> Iterator[str]:
        estimates = self.estimates.scenario()
        if not estimates.has_trend or not (waves := estimates.method.waves):
            return
        words = []
        if self.together:
            row = self.together.scenario().trend(level=self.level).tidy().iloc[0]
            change = self.wording.change(row["estimate"], row["conf_low"], row["conf_high"])
            words.append(
                f"From {waves.levels[0]} to {waves.levels[-1]}, the {self.wording.measure} changed "
                f"by {change}."
            )
        if len(estimates.population) > 1:
            table = estimates.trend(level=self.level).tidy()
            rose = np.sum(table["conf_low"] > 0)
            fell = np.sum(table["conf_high"] < 0)
            words.append(
                f"Of the {len(table):,} {self.nouns[1]}, {rose:,} clearly rose between those waves "
                f"and {fell:,} clearly fell."
            )
        yield " ".join(words)

    def priorities(self) -> Iterator[str]:
        names = self.estimates.population.names
        if len(names) < 2:
            return
        one, _ = self.nouns
        wording = self.wording
        unit = self.estimates.unit
        if wording.name and unit.is_share:
            why = "to need help"
        else:
            why = f"to have a {wording.need} {unit.average}"
        yield (
            f"The most likely {why}, going by each {one}'s chance of being {self.neediest} of "
            f"{len(names):,}:"
        )
        first = self.by_need[: min(MOST_NAMED, (len(names) + 1) // 2)]
        respondents = self.estimates.respondents
        for a in first:
            statement = wording.statement(self.draws[a])
            words = f"{names.iloc[a]}: {statement}; chance {chance(self.chances[a])}."
            if respondents is not None and not respondents[a]:
                words += " It has no respondents."
            yield Bullet(words)
        if self.chances[first[0]] < 0.5:
            yield f"No {one}'s chance reaches a half: the survey does not single out any one."
        if len(names) > 3 and (people := wording.in_need(self.estimates)):
            counts = pd.Series(people.counts.mean(axis=1), names).nlargest(3)
            most = "; ".join(f"{name}, {how_many(count)}" for name, count in counts.items())
            yield f"The largest numbers of {people.description} are in: {most}."

    def _scenario(self, estimates: Estimates, a: int, k: int) -> str:
        name = estimates.method.scenarios[k]
        cause = f"{name}: {_targets(estimates, a, name)}"
        change = estimates.means(k)[a] - estimates.means()[a]
        if np.abs(change).max() < _NO_CHANGE * self.outcome_scale:
            return f"{cause} changes nothing."
        wording = self.wording
        amount = wording.change(change.mean(), *wording.ends(change))
        words = f"{cause} goes with a change of {amount} in the {wording.measure}"
        if (before := wording.in_need(estimates)) and (after := wording.in_need(estimates, k)):
            moved = (after.counts - before.counts)[a].mean()
            direction = "fewer" if moved < 0 else "more"
            words += f", or about {how_many(abs(moved))} {direction} {after.description}"
        return f"{words}."

    def scenarios(self, area: int | None = None) -> Iterator[str]:
        """For one area; by default for all together, or else for the one most in need."""
        if (count := len(self.estimates.method.scenarios)) == 1:
            return
        source = self.estimates
        place = ""
        if area is None and self.together:
            source = self.together
            area = 0
        elif area is None:
            area = self.by_need[0]
            place = f" in {source.population.names.iloc[area]}"
        yield (
            f"What each scenario changes{place}, as an association in the survey and not as proof "
            "of cause:"
        )
        yield from (Bullet(self._scenario(source, area, k)) for k in range(1, count))


def _targets(estimates: Estimates, a: int, scenario: str) -> str:
    """The shares that a scenario sets in one area."""
    words = []
    for t, target in enumerate(estimates.method.targets):
        if target.scenario == scenario:
            label = estimates.method.record.label(target.variable)
            name = label if target.is_of_yes else f"{label}: {target.level}"
            before, after = estimates.sums.target_shares[:, t, a]
            words.append(f"“{name}” going from {before:.0%} to {after:.0%}")
    return " and ".join(words)
