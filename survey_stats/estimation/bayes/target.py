"""What a model hands to the sampler."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np

from survey_stats.core.arrays import Floats


def bound(kernel: Any, data: Any, point: Floats) -> Callable[[Floats], Any]:
    """A Numba kernel as a function of the point alone, compiled or loaded now.

    Numba would otherwise work out the data's types on every call, while holding the GIL.
    """
    entry = kernel.compile((numba.typeof(np.array(point)), numba.typeof(data)))
    return lambda point: entry(np.array(point, dtype=np.float64), data)


@dataclass(frozen=True)
class Target:
    """A posterior on axes along which it is close to a standard normal."""

    log_density: Callable[[Floats], tuple[float, Floats]]
    parameters: Callable[[Floats], Floats]
    """Maps a point on those axes to the parameters that are kept."""
    centre: Floats
