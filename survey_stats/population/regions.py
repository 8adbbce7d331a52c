"""Adding areas up into states or other regions, draw by draw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, PopulationError, listing
from survey_stats.geography.geography import Geography
from survey_stats.geography.territory import Territory
from survey_stats.population import attributes
from survey_stats.population.population import Population
from survey_stats.population.sums import Sums

Grouping = str | Mapping[str, Sequence[object]] | None
"""An attribute; each region's areas, by its name; or None, for all the areas together."""


@dataclass(frozen=True, kw_only=True)
class Regions:
    areas: Population
    members: Mapping[str, list[int]]
    """Each region's areas, by their positions."""
    column: str = "region"
    incomplete: Sequence[str] = ()
    """The regions of which only some areas were simulated."""

    @classmethod
    def of(cls, areas: Population, by: Grouping) -> "Regions":
        areas.people()  # Raises unless every area has its total.
        if by is None:
            return cls(areas=areas, members={"All these areas": areas.positions()})
        if isinstance(by, Mapping):
            named = {str(name): areas.positions(own) for name, own in by.items()}
            if not named or not all(named.values()):
                raise OptionError(
                    'Each region needs some areas, as in {"Coast": ["12086", "12011"]}.'
                )
            return cls(areas=areas, members=named)
        everywhere = attributes.answers(areas.territory, by)
        chosen = everywhere[areas.chosen]
        if chosen.isna().any():
            raise PopulationError(
                f"{by!r} is missing for {listing(areas.names[chosen.isna()], 5)}."
            )
        names = chosen.remove_unused_categories().categories
        members = {name: np.flatnonzero(chosen == name).tolist() for name in names}
        incomplete = [name for name in names if len(members[name]) < np.sum(everywhere == name)]
        return cls(areas=areas, members=members, column=by, incomplete=incomplete)

    @cached_property
    def _membership(self) -> sparse.csr_array:
        """Regions by areas."""
        members = list(self.members.values())
        rows = np.repeat(np.arange(len(members)), list(map(len, members)))
        shape = (len(members), len(self.areas))
        return sparse.csr_array((np.ones(len(rows)), (rows, np.concatenate(members))), shape)

    @cached_property
    def _totals(self) -> Floats:
        return np.asarray(self._membership @ self.areas.people())

    def population(self) -> Population:
        """One whose areas are the regions."""
        index = pd.Index(list(self.members), name=self.column)
        return Population(
            territory=Territory(pd.DataFrame(index=index), Geography(), ()),
            chosen=np.ones(len(index), dtype=bool),
            blocks=(),
            base=pd.Series(self._totals, index, name=self.areas.total_name),
            simulated=self.areas.simulated,
            among=self.areas.among,
            conditions=self.areas.conditions,
        )

    def added_up(self, sums: Sums) -> Sums:
        """A conditional share is then a ratio of the regions' sums."""
        per_head = sparse.diags_array(1 / self._totals)
        weights = per_head @ self._membership @ sparse.diags_array(self.areas.people())

        def weighted(by_area: Floats) -> Floats:
            return np.array([[weights @ group for group in scenario] for scenario in by_area])

        return Sums(
            outcome=weighted(sums.outcome),
            people=weighted(sums.people),
            target_shares=sums.target_shares @ weights.toarray().T,
        )

    def survey(self, by_area: pd.DataFrame | None) -> pd.DataFrame | None:
        """The numbers of respondents. `Estimates.versus_direct` has the direct estimates."""
        if by_area is None:
            return None
        counts = (self._membership @ by_area["respondents"]).astype(int)
        return pd.DataFrame({"respondents": counts, "answers": 0, "mean": np.nan})

    def notes(self) -> list[str]:
        notes = [f"Areas are weighted by their {self.areas.total_name}."]
        if self.incomplete:
            notes.append(f"Only the simulated areas of {listing(self.incomplete)} are included.")
        return notes
