"""What effects and predictions are of, and what is asked of a fit to get them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from survey_stats.core.arrays import Ints
from survey_stats.core.errors import OptionError
from survey_stats.models.quantities import Quantity
from survey_stats.models.setting import Scenario, Setting

TOTAL = "total"

Wanted = str | float | Sequence[str | float] | None
"""What ``outcome=`` takes: an event, a level or its code, or several levels."""
Difference = list[tuple[float, Scenario]]
"""A sum of multiples of scenarios' averages."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of ``ss.effects`` that can change what a quantity means."""

    outcome: Wanted = None
    at: Collection[str] = ()
    by: Collection[str] = ()
    as_stata: bool = False


@dataclass(frozen=True, kw_only=True)
class Estimand:
    """A quantity whose predictors are all given.

    A model in which one outcome predicts another has more to say, and does so in a subclass.
    """

    quantity: Quantity
    variables: Sequence[str]
    """Those whose effects are reported by default, in order."""

    def under(self, changed: Collection[str]) -> Quantity:
        """The quantity when these columns are set from outside."""
        return self.quantity

    def check_effect_of(self, variable: str) -> None:
        """Refuse a variable whose effect would not mean what it seems to."""

    def parts(self) -> Sequence[str]:
        """Those into which ``decompose=True`` divides each effect."""
        raise OptionError(
            "decompose= needs a recursive bivariate probit, without as_stata= and without its "
            "treatment in by=."
        )

    def difference(self, variable: str, low: Setting, high: Setting, part: str) -> Difference:
        """One part of the effect of a variable's going from one setting to another."""
        return [(1, (high,)), (-1, (low,))]

    def notes(self) -> list[str]:
        """What a table of its averages must say."""
        return []

    def effect_notes(self, variables: Collection[str], decomposed: bool) -> list[str]:
        """What a table of these variables' effects must add."""
        return []


@dataclass(frozen=True, kw_only=True)
class Question:
    """An estimand's average over the fitted rows, in each scenario and subgroup."""

    estimand: Estimand
    scenarios: Sequence[Scenario]
    subgroup: Ints | None = None
    """Each fitted row's subgroup, or -1 to leave the row out."""
    at_means: bool = False
    levels: Sequence[Quantity] = ()
    """Quantities to average in place of the estimand's own. Each subgroup has them all in turn."""
    as_stata: bool = False
    """Whether Stata's intervals are wanted, even where they miss."""
    is_for_effects: bool = False
    """Whether only differences between the scenarios are wanted."""

    def quantities(self, scenario: Scenario) -> Sequence[Quantity]:
        return self.levels or [self.estimand.under(scenario[0].names)]

    def members(self, rows: int) -> Ints:
        return np.zeros(rows, dtype=np.intp) if self.subgroup is None else self.subgroup
