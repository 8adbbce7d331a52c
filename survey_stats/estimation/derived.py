"""Figures derived from a fit, with their joint uncertainty and the way to their intervals."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from survey_stats.core.arrays import Floats
from survey_stats.estimation.uncertainty import Asymptotic, Bootstrap, Sampled
from survey_stats.models.links import Link

Combination = Callable[[Floats], Floats]
"""From realisations by figures, to the realisations of some sums and differences of them."""


@dataclass(frozen=True, kw_only=True, eq=False)
class DerivedFigures:
    """A fit whose usual intervals would miss answers with a subclass."""

    realised: Floats
    """Realisations by figures."""
    uncertainty: Asymptotic | Sampled | Bootstrap
    error_notes: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    """What every output must say, beyond the fit's caveats."""
    interval_name = "interval"

    def combined(self, combination: Combination) -> Self:
        return replace(self, realised=combination(self.realised))

    def summarise(self, level: float = 0.95, link: Link | None = None) -> pd.DataFrame:
        """With a link, the intervals are made on its scale, and nothing is tested."""
        if link is None:
            return self.uncertainty.summarise(self.realised, level)
        return self.uncertainty.summarise_on(link, self.realised, level)

    def interval_notes(self) -> list[str]:
        """How the intervals were made, if not from the errors; and why any are lacking."""
        return []

    def notes(self) -> list[str]:
        return [*self.error_notes, *self.interval_notes()]
