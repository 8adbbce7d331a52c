"""What a set of estimates is of, and how it was made."""

from collections.abc import Sequence
from dataclasses import dataclass

from survey_stats.core.answers import yes_no
from survey_stats.core.provenance import Provenance
from survey_stats.estimation.fit import Fit
from survey_stats.models.estimand import Wanted
from survey_stats.models.quantities import Quantity
from survey_stats.multilevel.place_terms import Waves
from survey_stats.population.exposure import Exposure
from survey_stats.population.scenarios import ShareTarget


@dataclass(frozen=True, kw_only=True)
class Method:
    fit: Fit
    outcome: Wanted
    quantity: Quantity
    exposure: Exposure
    event: str
    """The quantity's label, with the wave and any subgroup or scenario."""
    notes: tuple[str, ...]
    record: Provenance
    seed: int
    area_sd: float | None
    unmatched: tuple[str, ...]
    slope: float | None
    scenarios: tuple[str, ...]
    """Their names, the baseline first."""
    targets: Sequence[ShareTarget]
    by: str | None
    levels: tuple[str, ...]
    """Those of ``by``."""
    waves: Waves | None
    wave: str | None
    among: str = ""
    """The subgroup that the estimates are about, if any."""
    under: str = ""
    """The scenario that they are about, if they are not the baseline."""

    @property
    def level_names(self) -> list[str]:
        coded = yes_no(self.levels)
        return list(self.levels) if coded is None else ["Yes" if x else "No" for x in coded]
