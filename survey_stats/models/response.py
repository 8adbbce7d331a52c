"""How one observed variable varies around a linear index, which the place model needs to know."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from survey_stats.core.arrays import Floats
from survey_stats.models.binary_rows import BinaryRows
from survey_stats.models.family import Family
from survey_stats.models.family_rows import FamilyRows
from survey_stats.models.links import Link, SymmetricLink
from survey_stats.multilevel.model import RowLikelihood


def _family_rows(family: Family, ancillary: Floats, y: Floats, weights: Floats) -> FamilyRows:
    known = ~np.isnan(y)
    return FamilyRows(
        family=family,
        y=np.where(known, y, y[known][0])[None],
        weights=weights * known,
        held=tuple(ancillary),
    )


@dataclass(frozen=True, kw_only=True)
class Response:
    link: Link
    rows: Callable[[Floats, Floats], RowLikelihood]
    """The likelihood of these values under these weights. A value of NaN counts for nothing."""
    has_dispersion: bool = False
    """Whether it may vary more, or less, than that likelihood says."""

    @classmethod
    def yes_no(cls, link: Link) -> "Response":
        assert isinstance(link, SymmetricLink)
        return cls(link=link, rows=partial(BinaryRows.of, link))

    @classmethod
    def of(cls, family: Family, ancillary: Floats) -> "Response":
        """A family's own outcome, with its ancillary parameters held at these values."""
        rows = partial(_family_rows, family, ancillary)
        return cls(link=family.link, rows=rows, has_dispersion=not family.is_categorical)
