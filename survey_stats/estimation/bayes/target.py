"""What a model hands to the sampler."""

from collections.abc import Callable
from dataclasses import dataclass

from survey_stats.core.arrays import Floats


@dataclass(frozen=True)
class Target:
    """A posterior on axes along which it is close to a standard normal."""

    log_density: Callable[[Floats], tuple[float, Floats]]
    parameters: Callable[[Floats], Floats]
    """Maps points on those axes, as rows, to the parameters that are kept."""
    centre: Floats
