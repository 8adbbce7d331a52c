"""The options of a multilevel fit by likelihood."""

from dataclasses import dataclass

from survey_stats.core import limits
from survey_stats.core.errors import OptionError
from survey_stats.core.options import option

FEWEST_NODES = 5
"""With fewer, other than Laplace's one, the information in large groups is not accurate."""
_MOST_NODES = 100


@dataclass(frozen=True, kw_only=True)
class MultilevelOptions:
    quadrature: int | None = option(
        None,
        "With group terms, the number of quadrature points for each effect; 1 is Laplace's method. "
        "By default, points are added until the estimates settle.",
    )
    group_weights: str | None = option(
        None,
        "With group terms and weights, the column of each top-level group's own sampling weight. "
        "By default it is the weighted mean of its members' weights.",
    )

    def __post_init__(self) -> None:
        if self.quadrature is None:
            return
        limits.check_count("quadrature", self.quadrature, least=1)
        if self.quadrature > 1 and not FEWEST_NODES <= self.quadrature <= _MOST_NODES:
            raise OptionError(
                f"quadrature is 1, for Laplace's method, or from {FEWEST_NODES} to {_MOST_NODES}; "
                f"got {self.quadrature}."
            )
