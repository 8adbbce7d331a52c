"""The probabilities that two probit equations imply.

An event is a sum of orthants, each Φ(±index) or Φ₂(±index, ±index, ±rho).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from survey_stats.core import frames
from survey_stats.core.arrays import Floats, Mask
from survey_stats.families.bivariate.events import Event, Pattern
from survey_stats.families.bivariate.treatment import Treatment
from survey_stats.formula import values
from survey_stats.models.links import PROBIT
from survey_stats.models.quantities import Index, IndexQuantity, Indices, Linearised, Steps


class Side(NamedTuple):
    """One equation in an orthant, with +1 for yes and -1 for no."""

    equation: Index
    sign: Floats | float


Orthant = Sequence[Side]


def _log_orthant(indices: Indices, orthant: Orthant) -> Floats:
    from survey_stats.families.bivariate import cdf  # Numba is slow to load.

    signed = [side.sign * indices(side.equation) for side in orthant]
    if len(signed) == 1:
        return PROBIT.log_cdf(signed[0])
    return cdf.log_cdf(
        signed[0], signed[1], indices.ancillary[:, 0], orthant[0].sign * orthant[1].sign
    )


def _orthant(indices: Indices, orthant: Orthant) -> Floats:
    if len(orthant) == 1:
        return PROBIT.inverse(orthant[0].sign * indices(orthant[0].equation))
    return np.exp(_log_orthant(indices, orthant))


def _linearised_orthant(indices: Indices, orthant: Orthant) -> Linearised:
    from survey_stats.families.bivariate import cdf

    signed = [side.sign * indices(side.equation)[0] for side in orthant]
    if len(orthant) == 1:
        slope = orthant[0].sign * PROBIT.derivative(signed[0])
        return Linearised(PROBIT.inverse(signed[0]), [(orthant[0].equation, slope)])
    first, second = orthant
    both = np.full(len(signed[0]), first.sign * second.sign)
    athrho = indices.ancillary[0, 0]
    log_p, in_first, in_second, in_athrho = cdf.score(*signed, both, athrho, cdf.quadrature(athrho))
    p = np.exp(log_p)
    return Linearised(
        p,
        [
            (first.equation, p * first.sign * in_first),
            (second.equation, p * second.sign * in_second),
        ],
        [(0, p * both * in_athrho)],
    )


def _orthants(pattern: Pattern, summed: Treatment | None) -> list[Orthant]:
    """Those that make up a pattern. A treatment that it leaves open takes both values."""
    if summed and summed.equation not in pattern:
        both = ({**pattern, summed.equation: treated} for treated in (False, True))
        return [orthant for whole in both for orthant in _orthants(whole, summed)]
    sides = []
    for equation, answer in pattern.items():
        index = Index(equation)
        if summed and equation == summed.outcome_equation:
            index = Index(equation, summed.setting(pattern[summed.equation]))
        sides.append(Side(index, 1.0 if answer else -1.0))
    return [sides]


@dataclass(frozen=True, kw_only=True, eq=False)
class EventProbability(IndexQuantity):
    event: Event
    names: Sequence[str]
    """The outcomes' labels."""
    summed: Treatment | None
    """The treatment, unless it is set from outside or taken for a mere predictor."""
    by_row: bool = False
    """Whether a conditional probability is averaged row by row, and not as a ratio of sums."""
    first: int = 0
    """The equation whose outcome is settled first, if neither is a treatment."""

    def of(self, event: Event) -> "EventProbability":
        return replace(self, event=event, label=event.text(self.names))

    def _fraction(self, indices: Indices) -> tuple[list[Orthant], list[Orthant]]:
        """The orthants of the event with its condition, and of the condition."""
        event = self.event
        below = _orthants(event.given, self.summed) if event.given else []
        return _orthants({**event.wanted, **event.given}, self.summed), below

    def value(self, indices: Indices) -> Floats:
        above, below = self._fraction(indices)
        if not below:
            return np.minimum(reduce(add, (_orthant(indices, x) for x in above)), 1)
        with np.errstate(invalid="ignore"):  # Logs keep the ratio of two far tails.
            log_above, log_below = (
                reduce(np.logaddexp, (_log_orthant(indices, x) for x in orthants))
                for orthants in (above, below)
            )
        return np.exp(np.minimum(log_above - log_below, 0))

    def linearised(self, indices: Indices) -> Linearised:
        def total(orthants: list[Orthant]) -> Linearised:
            return reduce(add, (_linearised_orthant(indices, x) for x in orthants))

        above, below = self._fraction(indices)
        return total(above) / total(below) if below else total(above)

    @property
    def condition(self) -> "EventProbability | None":
        if self.by_row or not self.event.given:
            return None
        return self.of(Event(self.event.given, {}))

    @property
    def numerator(self) -> "EventProbability":
        if self.condition is None:
            return self
        return self.of(Event({**self.event.wanted, **self.event.given}, {}))

    def observed(self, y: Floats) -> Floats:
        """NaN too where it hangs on an outcome that was not observed, and so is neither 0 nor 1."""
        if_no, if_yes = (
            np.where(_meets(x, self.event.given), _meets(x, self.event.wanted), np.nan)
            for x in (np.floor(y), np.ceil(y))
        )
        return np.where(if_no == if_yes, if_no, np.nan)

    @property
    def steps(self) -> Steps:
        first = self.summed.equation if self.summed else self.first
        cells = np.indices((2, 2))
        answers = cells if first == 0 else cells[::-1]
        no, yes = (self.of(Event({1 - first: True}, {first: x})) for x in (False, True))
        return Steps(
            first=self.of(Event({first: True}, {})),
            second=(no, yes),
            wanted=_meets(answers, {**self.event.wanted, **self.event.given}),
            given=_meets(answers, self.event.given),
        )


def _meets(y: np.ndarray, pattern: Pattern) -> Mask:
    met = (y[equation] == answer for equation, answer in pattern.items())
    return reduce(np.logical_and, met, np.ones(y.shape[1:], dtype=bool))


@dataclass(frozen=True, kw_only=True, eq=False)
class GivenOwnTreatment(EventProbability):
    """The final outcome's probability, conditional on each row's own answer to the treatment."""

    treatment: Treatment

    def _fraction(self, indices: Indices) -> tuple[list[Orthant], list[Orthant]]:
        answers = frames.as_answers(indices.data[self.treatment.column])
        [yes] = values.positions(answers.categories, self.treatment.answers[1:])
        own = Side(Index(self.treatment.equation), np.where(answers.codes == yes, 1.0, -1.0))
        [[outcome]] = _orthants(self.event.wanted, None)
        return [[own, outcome]], [[own]]
