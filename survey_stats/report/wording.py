"""How a report's sentences speak of what is estimated: a share of people, or a mean."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from survey_stats.core.arrays import Floats
from survey_stats.population.estimates import Estimates
from survey_stats.population.printing import capitalised, in_full, interval_heading

_PLURALS = ("s", "people", "children", "men")


def how_many(count: float) -> str:
    """To three figures.

    >>> how_many(121_480_000), how_many(999_700), how_many(45_678), how_many(7.4)
    ('121 million', '1 million', '45,700', '7')
    """
    count = float(f"{count:.3g}")
    return f"{count / 1e6:,g} million" if count >= 1e6 else f"{count:z,.0f}"


class PeopleInNeed(NamedTuple):
    description: str
    """Such as "adults who are not prepared"."""
    counts: Floats
    """Areas by draws."""


@dataclass(frozen=True, kw_only=True)
class Wording(ABC):
    estimates: Estimates
    level: float
    name: str | None
    """The user's words for the outcome, such as "prepared" or "days of supplies"."""
    need: str
    """Whether it is a "low" or a "high" figure that needs help."""

    @property
    def counted(self) -> str:
        """A total with a name such as ``n`` says little, but it is all that says whom it counts."""
        name = self.estimates.population.total_name
        return name if name.lower().endswith(_PLURALS) else f"people (counted by “{name}”)"

    @property
    def whom(self) -> str:
        """Whom the figures are about."""
        method = self.estimates.method
        limits = [method.quantity.condition.label] if method.quantity.condition else []
        limits += self.estimates.population.conditions
        if method.among:
            limits.append(method.among)
        if not limits:
            return self.counted
        return f"{self.counted} with {' and '.join(f'“{x}”' for x in limits)}"

    @property
    def outcome(self) -> str:
        method = self.estimates.method
        label = method.quantity.label
        if condition := method.quantity.condition:
            label = label.replace(f", given {condition.label}", "")
        words = self.name or f"“{label}”{method.exposure.words}"
        return f"{words} under the scenario “{method.under}”" if method.under else words

    @property
    def heading(self) -> str:
        return capitalised(self.measure)

    def ends(self, draws: Floats) -> Floats:
        """Of the interval, over the last axis."""
        tails = [(1 - self.level) / 2, (1 + self.level) / 2]
        return np.asarray(np.nanquantile(draws, tails, axis=-1))

    def with_interval(self, draws: Floats, *, explained: bool = False) -> str:
        low, high = self.ends(draws)
        mean, start, end = (
            self.figure(x, high - low) for x in (float(np.nanmean(draws)), low, high)
        )
        lead = f"{interval_heading(self.level)} " if explained else ""
        return f"{mean} ({lead}{start} to {end})"

    def change(self, estimate: float, low: float, high: float) -> str:
        """With its sign and its interval."""
        mean, start, end = (self._signed(x) for x in (estimate, low, high))
        return f"{mean}{self.change_units} ({start} to {end})"

    def _signed(self, change: float) -> str:
        text = self.estimates.unit.change_text(change)
        return text.replace("-", "−") if text.startswith("-") else f"+{text}"

    @property
    @abstractmethod
    def measure(self) -> str:
        """What follows "the", as in "share who are prepared"."""

    @property
    @abstractmethod
    def change_units(self) -> str: ...

    @abstractmethod
    def figure(self, value: float, width: float = np.inf) -> str:
        """As in a sentence, with enough digits for an interval of this width."""

    @abstractmethod
    def margin(self, half_width: float) -> str: ...

    @abstractmethod
    def statement(self, draws: Floats) -> str:
        """One area's figure, as a clause."""

    @abstractmethod
    def answer(self, estimates: Estimates, a: int, place: str) -> str:
        """The main finding for one area or region, which the ``place`` introduces."""

    def in_need(self, estimates: Estimates, scenario: int = 0) -> PeopleInNeed | None:
        """None unless the outcome divides people into two, and the areas have totals."""
        return None


class ShareWording(Wording):
    def _are(self, *, having: bool) -> str:
        if self.name:
            verb = "are" if having else "are not"
        else:
            verb = "count as" if having else "do not count as"
        return f"{verb} {self.outcome}"

    @property
    def measure(self) -> str:
        return f"share who {self._are(having=True)}"

    @property
    def change_units(self) -> str:
        return " points"

    def figure(self, value: float, width: float = np.inf) -> str:
        return f"{value:.1%}" if width < 0.02 else f"{value:.0%}"

    def margin(self, half_width: float) -> str:
        return f"{100 * half_width:.0f} points"

    def statement(self, draws: Floats) -> str:
        return f"{self.with_interval(draws)} {self._are(having=True)}"

    def answer(self, estimates: Estimates, a: int, place: str) -> str:
        having = self.need == "high"
        shares = estimates.means()[a]
        needy = shares if having else 1 - shares
        words = [
            f"{place}, an estimated {self.with_interval(needy, explained=True)} of {self.whom} "
            f"{self._are(having=having)}."
        ]
        if people := self.in_need(estimates):
            counts = people.counts[a]
            low, high = map(how_many, self.ends(counts))
            words.append(f"That is {how_many(counts.mean())} {self.whom} ({low} to {high}).")
        others = self.figure(1 - float(np.nanmean(needy)), float(np.ptp(self.ends(needy))))
        words.append(f"The other {others} {self._are(having=not having)}.")
        return " ".join(words)

    def in_need(self, estimates: Estimates, scenario: int = 0) -> PeopleInNeed | None:
        if not estimates.population.is_counted:
            return None
        having = self.need == "high"
        per_head = estimates.per_head(scenario)
        if not having:
            per_head = estimates.sums.people[scenario, 0] - per_head
        return PeopleInNeed(
            description=f"{self.whom} who {self._are(having=having)}",
            counts=estimates.population.people()[:, None] * per_head,
        )


class MeanWording(Wording):
    @property
    def measure(self) -> str:
        average = self.estimates.unit.average
        return f"{average} {self.outcome}" if self.name else f"{average} of {self.outcome}"

    @property
    def change_units(self) -> str:
        return ""

    def figure(self, value: float, width: float = np.inf) -> str:
        return self.estimates.unit.text(value).replace("-", "−")

    def margin(self, half_width: float) -> str:
        return in_full(half_width, figures=2)

    def statement(self, draws: Floats) -> str:
        return f"the {self.estimates.unit.average} is {self.with_interval(draws)}"

    def answer(self, estimates: Estimates, a: int, place: str) -> str:
        figure = self.with_interval(estimates.means()[a], explained=True)
        return f"{place}, the {self.measure} among {self.whom} is an estimated {figure}."


def wording_for(estimates: Estimates, *, level: float, name: str | None, need: str) -> Wording:
    if estimates.unit.is_share:
        return ShareWording(estimates=estimates, level=level, name=name, need=need)
    return MeanWording(estimates=estimates, level=level, name=name, need=need)
