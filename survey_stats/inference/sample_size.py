"""How many respondents a survey needs."""

import math
from numbers import Real

from survey_stats.core.errors import OptionError


def yamane(population: float, error: float = 0.05) -> int:
    """Yamane's sample size, N / (1 + N e²), rounded up.

    It is for a simple random sample and a share near one half, within ±e about 95% of the time.

    Parameters
    ----------
    population
        N, the number of people from whom the sample is drawn.
    error
        e, the margin of error, as a share: 0.05 is five points.

    Returns
    -------
    int
        The number of respondents.

    Examples
    --------
    >>> yamane(62_600_000), yamane(2000, error=0.03)
    (400, 715)
    """
    if not (isinstance(population, Real) and 1 <= population < math.inf):
        raise OptionError(f"The population is a number of people, at least 1; got {population!r}.")
    if not (isinstance(error, Real) and 0 < error < 1):
        raise OptionError(f"The error is a share, as 0.05 is for five points; got {error!r}.")
    return math.ceil(population / (1 + population * error**2) - 1e-9)
