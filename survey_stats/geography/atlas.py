"""What the package itself knows of a country's areas."""

from collections.abc import Collection, Sequence

import pandas as pd

from survey_stats.geography.outlines import Boundaries


class Atlas:
    """Built-in knowledge of one kind of area. This base class knows none."""

    nouns: tuple[str, str] = ("area", "areas")

    def other_codes(self, code: object) -> Sequence[str]:
        """What the area with this code is called in other years, or in other spellings."""
        return ()

    def standard_name(self, region: object) -> str:
        """One spelling for all the ways of writing a region, such as "FL" and "Florida"."""
        return str(region)

    def codes_of(self, place: str) -> Sequence[str]:
        """The codes of the areas that a name could mean."""
        return ()

    def regions(self, codes: pd.Index) -> pd.DataFrame:
        """The upper levels that the codes themselves settle, a row for each area."""
        return pd.DataFrame(index=codes)

    def boundaries(self, codes: pd.Index) -> Boundaries:
        return Boundaries()

    def redrawn(
        self, surveyed: Collection[str], counted: Collection[str]
    ) -> tuple[list[str], list[str], str] | None:
        """Codes on each side that divide the same ground differently, and the remedy."""
        return None
