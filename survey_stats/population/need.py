"""How much need each area has, and whether the survey can tell areas apart by it."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from survey_stats.core import seeds
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, check_choice
from survey_stats.models.units import Unit
from survey_stats.population.area_draws import AreaDraws

_MOST_PAIRS = 20_000
_PAIRS_AT_ONCE = 100
"""Their differences stay in the processor's cache, and a count of them fits in a byte."""
_LEAST_CONCORDANCE = 0.6
_DOUBT = 0.025
"""The chance that is allowed against a claim that areas can be told apart."""
_ROUNDING = 1e-6
"""Of the largest figure. The kernels cannot show a smaller difference."""


def check_need(need: str, threshold: object, unit: Unit) -> None:
    check_choice("need", need, ("low", "high"))
    if threshold is None:
        return
    if unit.is_share:
        raise OptionError("threshold= is for a mean. A share says itself who is in need.")
    if not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise OptionError(f"threshold= is a number in the outcome's units; got {threshold!r}.")


def people_of(estimates: AreaDraws) -> Floats:
    """How many people the estimates are about: areas by draws, or by one column for all draws."""
    return np.asarray(estimates.population.people()[:, None] * estimates.sums.people[0, 0])


def overall_mean(estimates: AreaDraws, by_area: Floats) -> Floats:
    """For each draw, over the areas that have a figure; by their people, if those are counted."""
    is_known = ~np.isnan(by_area).any(axis=1)
    people = people_of(estimates) if estimates.population.is_counted else np.ones((len(by_area), 1))
    weights = people[is_known]
    with np.errstate(invalid="ignore"):
        return np.asarray(np.sum(weights * by_area[is_known], axis=0) / weights.sum(axis=0))


@dataclass(frozen=True, kw_only=True)
class Need:
    """Need is how far a share or a mean lies from a threshold, on one side of it."""

    direction: str
    threshold: float

    @classmethod
    def of(cls, estimates: AreaDraws, direction: str, threshold: float | None) -> "Need":
        """A share's threshold is 0 or 100%. A mean has no natural one, unless it is an amount."""
        if threshold is not None:
            return cls(direction=direction, threshold=float(threshold))
        if estimates.unit.is_share:
            return cls(direction=direction, threshold=1.0 if direction == "low" else 0.0)
        if direction == "high" and np.nanmin(estimates.method.exposure.observed) >= 0:
            return cls(direction=direction, threshold=0.0)
        overall = overall_mean(estimates, estimates.means())
        return cls(direction=direction, threshold=float(overall.mean()))

    def gaps(self, estimates: AreaDraws) -> Floats:
        """Areas by draws: the share in need, or how far the mean is past the threshold."""
        excess = estimates.means() - self.threshold
        return excess if self.direction == "high" else -excess

    def totals(self, estimates: AreaDraws) -> Floats:
        """Areas by draws: the people in need, or the gap summed over the people."""
        return np.asarray(np.nan_to_num(self.gaps(estimates)).clip(0) * people_of(estimates))

    def words(self, estimates: AreaDraws) -> str:
        """What the `totals` are."""
        whom = estimates.population.total_name
        if estimates.unit.is_share:
            side = "with" if self.direction == "high" else "without"
            return f"{whom} {side} “{estimates.event}”"
        if self.direction == "high" and not self.threshold:
            return f"“{estimates.event}”"
        side = "excess over" if self.direction == "high" else "shortfall from"
        return f"{side} {estimates.unit.text(self.threshold)} in “{estimates.event}”"


class Separation(NamedTuple):
    """The concordance: the share of pairs of areas that the estimates put in the right order."""

    estimate: float
    conf_low: float
    conf_high: float
    separable: bool


def separation(gaps: Floats) -> Separation:
    """Each draw stands for the truth in turn, against the order of the expected values.

    A test of no difference would not do: the place model's priors take it that areas differ, and
    any census makes them differ a little. So the order must beat a coin's by a margin; or else
    one area must stand out as the neediest.
    """
    gaps = gaps[~np.isnan(gaps).any(axis=1)]
    gaps = gaps[np.argsort(-gaps.mean(axis=1), kind="stable")]
    count = len(gaps)
    if math.comb(count, 2) <= _MOST_PAIRS:
        needier, other = np.triu_indices(count, 1)
    else:
        pairs = np.sort(seeds.stream(0, "pairs").integers(count, size=(2, _MOST_PAIRS)), axis=0)
        needier, other = pairs[:, pairs[0] < pairs[1]]
    rounding = _ROUNDING * np.abs(gaps).max()
    right_less_wrong = np.zeros(gaps.shape[1])
    for start in range(0, len(needier), _PAIRS_AT_ONCE):
        some = slice(start, start + _PAIRS_AT_ONCE)
        differences = gaps[needier[some]] - gaps[other[some]]
        right_less_wrong += np.sum(differences > rounding, axis=0, dtype=np.int8)
        right_less_wrong -= np.sum(differences < -rounding, axis=0, dtype=np.int8)
    concordance = (1 + right_less_wrong / len(needier)) / 2
    low, high = np.quantile(concordance, [_DOUBT, 1 - _DOUBT])
    stands_out = np.mean(gaps[0] > gaps[1:].max(axis=0) + rounding) > 1 - _DOUBT
    return Separation(
        estimate=float(concordance.mean()),
        conf_low=float(low),
        conf_high=float(high),
        separable=bool(low > _LEAST_CONCORDANCE or stands_out),
    )
