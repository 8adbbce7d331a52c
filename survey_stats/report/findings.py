"""What the draws say, in plain sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from survey_stats.core.answers import yes_no
from survey_stats.core.arrays import Floats
from survey_stats.display.cells import level_text
from survey_stats.population.estimates import Estimates
from survey_stats.population.questions import ASSOCIATION, chance
from survey_stats.population.validation_result import ALL, Validation
from survey_stats.report.pages import Point

_NAMED = 5


def how_many(count: float) -> str:
    """To three figures.

    >>> how_many(121_480_000), how_many(999_700), how_many(45_678), how_many(7.4)
    ('121 million', '1 million', '45,700', '7')
    """
    count = float(f"{count:.3g}")
    return f"{count / 1e6:,g} million" if count >= 1e6 else f"{count:z,.0f}"


def _signed(points: float) -> str:
    return f"{points:+z.1f}".replace("-", "−")


@dataclass(frozen=True)
class Findings:
    estimates: Estimates
    level: float
    wording: str | None
    """What people with the event are, such as "prepared"."""
    need: str
    """Whether a "low" or a "high" share is the one that needs help."""

    @property
    def nouns(self) -> tuple[str, str]:
        return self.estimates.population.territory.nouns

    @property
    def counted(self) -> str:
        """A total with a name such as ``n`` says little, but it is all that says whom it counts."""
        base = self.estimates.population.base
        name = "people" if base is None else str(base.name)
        return (
            name
            if name.lower().endswith(("s", "people", "children", "men"))
            else f"people (counted by “{name}”)"
        )

    @property
    def unit(self) -> str:
        """Whom the shares are of."""
        method = self.estimates.method
        condition = method.quantity.condition
        limits = [condition.label] if condition else []
        limits += [*self.estimates.population.conditions, *filter(None, [method.among])]
        return self.counted + f" with {' and '.join(f'“{x}”' for x in limits)}" * bool(limits)

    @property
    def has_totals(self) -> bool:
        return self.estimates.population.is_counted

    @property
    def event(self) -> str:
        method = self.estimates.method
        event = method.quantity.label
        if condition := method.quantity.condition:
            event = event.replace(f", given {condition.label}", "")
        under = f" under the scenario “{method.under}”" * bool(method.under)
        return (self.wording or f"“{event}”") + under

    def are(self, having: bool) -> str:
        return (
            "are " + "not " * (not having)
            if self.wording
            else "do not " * (not having) + "count as "
        ) + self.event

    @property
    def in_need(self) -> str:
        return self.are(self.need == "high")

    def ends(self, draws: Floats) -> Floats:
        return np.asarray(
            np.nanquantile(draws, [(1 - self.level) / 2, (1 + self.level) / 2], axis=-1)
        )

    def share(self, draws: Floats, explained: bool = False) -> str:
        low, high = self.ends(draws)
        form, lead = (
            ".1%" if high - low < 0.02 else ".0%",
            f"{level_text(self.level)} interval " * explained,
        )
        return f"{np.nanmean(draws):{form}} ({lead}{low:{form}} to {high:{form}})"

    def count(self, draws: Floats) -> str:
        low, high = map(how_many, self.ends(draws))
        return f"{how_many(draws.mean())} {self.unit} ({low} to {high})"

    def needy(self, estimates: Estimates, scenario: int = 0) -> Floats:
        """The number of people in need, areas by draws."""
        events, people = estimates.sums.events[scenario, 0], estimates.sums.people[scenario, 0]
        totals = np.asarray(estimates.population.totals, float)[:, None]
        return totals * (events if self.need == "high" else people - events)

    @cached_property
    def together(self) -> Estimates | None:
        return self.estimates.sum_to() if self.has_totals else None

    @cached_property
    def shares(self) -> Floats:
        return self.estimates.shares_in()

    @property
    def worst(self) -> int:
        """How many areas make up the tenth that is most in need."""
        return max(round(len(self.shares) / 10), 1)

    @property
    def worst_words(self) -> str:
        return (
            f"the {self.need}est" if self.worst == 1 else f"among the {self.worst:,} {self.need}est"
        )

    @cached_property
    def chances(self) -> Floats:
        """Each area's probability of being in that tenth."""
        ranks = pd.DataFrame(self.shares).rank(ascending=self.need == "low", method="average")
        return np.asarray((ranks <= self.worst + 0.25).mean(axis=1))

    @property
    def by_need(self) -> list[int]:
        means = self.shares.mean(axis=1) * (1 if self.need == "low" else -1)
        return np.lexsort((means, -self.chances)).tolist()

    def answer(self, estimates: Estimates, a: int, place: str) -> str:
        shares, having = estimates.shares_in()[a], self.need == "high"
        needy = shares if having else 1 - shares
        place += f" in {wave}" if (wave := estimates.method.wave) else ""
        words = f"{place}, an estimated {self.share(needy, True)} of {self.unit} {self.in_need}."
        words += f" That is {self.count(self.needy(estimates)[a])}." if self.has_totals else ""
        return f"{words} The other {self.share(1 - needy).split()[0]} {self.are(not having)}."

    def overall(self) -> Iterator[str]:
        population, (_, many) = self.estimates.population, self.nouns
        if len(population) == 1:
            yield self.answer(self.estimates, 0, f"In {population.names.iloc[0]}")
            return
        region = population.territory.region
        regions = population.areas[region].dropna().unique() if region else []
        within = f" in {regions[0]}" if len(regions) == 1 else ""
        if self.together:
            yield self.answer(self.together, 0, f"Across {len(population):,} {many}{within}")
        means = pd.Series(self.shares.mean(axis=1), population.names)
        yield (
            f"The share who {self.are(True)} runs from {means.min():.0%} in {means.idxmin()} to "
            f"{means.max():.0%} in {means.idxmax()}."
        )

    def trend(self) -> Iterator[str]:
        estimates, (_, many) = self.estimates.scenario(), self.nouns
        if not estimates.has_trend or not (waves := estimates.method.waves):
            return
        start, end = waves.levels[0], waves.levels[-1]
        words = []
        if self.together:
            row = self.together.scenario().trend(level=self.level).tidy().iloc[0]
            mean, low, high = (_signed(100 * row[x]) for x in ("estimate", "conf_low", "conf_high"))
            words.append(
                f"From {start} to {end}, the share who {self.are(True)} changed by {mean} points "
                f"({low} to {high})."
            )
        if len(estimates.population) > 1:
            table = estimates.trend(level=self.level).tidy()
            rose, fell = np.sum(table["conf_low"] > 0), np.sum(table["conf_high"] < 0)
            words.append(
                f"Of the {len(table):,} {many}, {rose:,} clearly rose between those waves and "
                f"{fell:,} clearly fell."
            )
        yield " ".join(words)

    def priorities(self) -> Iterator[str]:
        names, (one, _) = self.estimates.population.names, self.nouns
        if len(names) < 2:
            return
        first = self.by_need[: min(_NAMED, (len(names) + 1) // 2)]
        why = "to need help" if self.wording else f"to have a {self.need} share"
        yield (
            f"The most likely {why}, going by each {one}'s chance of being {self.worst_words} of "
            f"{len(names):,}:"
        )
        for a in first:
            none = " It has no respondents." * bool(
                self.respondents is not None and not self.respondents[a]
            )
            yield Point(
                f"{names.iloc[a]}: {self.share(self.shares[a])} {self.are(True)}; chance "
                f"{chance(self.chances[a])}.{none}"
            )
        if self.chances[first[0]] < 0.5:
            yield f"No {one}'s chance reaches a half: the survey does not single out any one."
        if self.has_totals and len(names) > 3:
            counts = pd.Series(self.needy(self.estimates).mean(axis=1), names).nlargest(3)
            most = "; ".join(f"{name}, {how_many(count)}" for name, count in counts.items())
            yield f"The largest numbers of {self.unit} who {self.in_need} are in: {most}."

    def _change(self, estimates: Estimates, a: int, k: int) -> str:
        method, sums = estimates.method, estimates.sums
        sets = " and ".join(
            f"“{method.record.label(x.variable)}{f': {x.level}' * (yes_no([x.level]) != [1])}” "
            "going from "
            f"{sums.reached[0, t, a]:.0%} to {sums.reached[1, t, a]:.0%}"
            for t, x in enumerate(method.targets)
            if x.scenario == method.scenarios[k]
        )
        change = 100 * (estimates.shares_in(k)[a] - estimates.shares_in()[a])
        if np.abs(change).max() < 0.005:
            return f"{method.scenarios[k]}: {sets} changes nothing."
        mean, low, high = map(_signed, (change.mean(), *self.ends(change)))
        words = (
            f"{method.scenarios[k]}: {sets} goes with a change of {mean} points ({low} to {high}) "
            f"in the share who {self.are(True)}"
        )
        if self.has_totals:
            moved = (self.needy(estimates, k) - self.needy(estimates))[a].mean()
            words += (
                f", or about {how_many(abs(moved))} {'fewer' if moved < 0 else 'more'} {self.unit} "
                f"who {self.in_need}"
            )
        return f"{words}."

    def scenarios(self, area: int | None = None) -> Iterator[str]:
        """For one area; by default for all together, or else for the one most in need."""
        if len(names := self.estimates.method.scenarios) == 1:
            return
        source, a, place = self.estimates, area or 0, ""
        if area is None and self.together:
            source = self.together
        elif area is None:
            a = self.by_need[0]
            place = f" in {source.population.names.iloc[a]}"
        yield (
            f"What each scenario changes{place}, as an association in the survey and not as proof "
            "of cause:"
        )
        yield from (Point(self._change(source, a, k)) for k in range(1, len(names)))

    @cached_property
    def respondents(self) -> np.ndarray | None:
        return self.estimates.respondents

    def _tested(self, validation: Validation) -> str:
        table, (_, many) = validation.by_size(), self.nouns
        table = table[table["size"] == ALL].set_index("method")
        model = f"the related model “{validation.model}”" if validation.model else "the model"
        words = [
            f"As a test, all {table.areas['model']:,} sampled {many} were estimated without their "
            f"own respondents, by {model}."
        ]
        error = 100 * table["rmse_net"]
        if error.notna().all():
            rivals = [f"{error['national']:.1f} for the survey's overall share"]
            if "region" in error:
                rivals.append(f"{error['region']:.1f} for each {validation.region}'s")
            words.append(
                f"Allowing for those samples' noise, it typically missed by {error['model']:.1f} "
                f"points, against {' and '.join(rivals)}."
            )
        if table.log_score["model"] <= 0:
            words.append(f"So the model tells {many} apart no better than one figure for all.")
        return " ".join([*words, validation.verdict()])

    @property
    def not_local(self) -> str:
        """Why no estimate rests on its own area's respondents, when none does."""
        one, many = self.nouns
        if self.estimates.area_sd is not None:
            return f"How much {many} differ is assumed, and not taken from the survey"
        return f"The model does not know which {one} each respondent lives in"

    def _unsampled(self, none: np.ndarray) -> str:
        population, (_, many), count = self.estimates.population, self.nouns, none.sum()
        rests = "on who lives there and on other places."
        if count == len(none):
            return f"No respondent is known to live there, so each figure rests {rests}"
        home = ""
        if self.has_totals:
            part = np.average(none, weights=population.totals)
            home = f", home to {chance(part)} of the {self.counted},"
        which = f": {'; '.join(population.names[none])}" if count <= _NAMED else ""
        have, their = (
            ("has", "Its estimate rests") if count == 1 else ("have", "Their estimates rest")
        )
        return (
            f"{count:,} of the {len(none):,} {many}{home} {have} no respondents{which}. {their} "
            f"{rests}"
        )

    def trust(self, validation: Validation | None) -> Iterator[str]:
        (one, many), counts = self.nouns, self.respondents
        margin = 50 * np.nanmedian(np.ptp(self.ends(self.shares), axis=0))
        yield "How far to trust this:"
        yield Point(
            f"A typical {one}'s estimate is good to within about {margin:.0f} points either way."
        )
        yield Point(
            self._tested(validation)
            if validation
            else f"The estimates have not been tested on left-out {many}."
        )
        if counts is None:
            yield Point(f"{self.not_local}, so no estimate rests on local answers.")
        elif (none := counts == 0).any():
            yield Point(self._unsampled(none))
        if self.estimates.method.under:
            yield Point(ASSOCIATION)
        yield Point(
            "No interval allows for people who answer surveys differing from those who do not, in "
            "ways that the model leaves out."
        )
