"""Prior distributions."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from survey_stats.core.arrays import Floats

EXPONENTIAL = 0.0
LKJ = -1.0
LOG_NORMAL = -2.0


@dataclass(frozen=True)
class Prior:
    """A Student t, which is normal when ``df`` is infinite and is folded on an sd.

    Three values of ``df`` stand for other families: `EXPONENTIAL`; `LOG_NORMAL`, whose centre is
    its median; and `LKJ`, the density (1 − rho²)^(scale − 1) carried over to athrho.
    """

    df: float
    centre: float
    scale: float

    @classmethod
    def normal(cls, mean: float, sd: float) -> "Prior":
        return cls(math.inf, mean, sd)

    def scaled(self, factor: float) -> "Prior":
        """The prior of the same quantity in other units."""
        scale = self.scale if self.df == LOG_NORMAL else self.scale * factor
        return Prior(self.df, self.centre * factor, scale)

    def __str__(self) -> str:
        if self.df == LKJ:
            return f"lkj({self.scale:g}) on rho"
        if self.df == EXPONENTIAL:
            return f"exponential({1 / self.scale:.3g})"
        if self.df == LOG_NORMAL:
            return f"lognormal({math.log(self.centre):.3g}, {self.scale:.3g})"
        if math.isinf(self.df):
            return f"normal({self.centre:.3g}, {self.scale:.3g})"
        return f"student_t({self.df:g}, {self.centre:.3g}, {self.scale:.3g})"

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        if self.df == LKJ:
            return np.arctanh(2 * rng.beta(self.scale, self.scale, count) - 1).clip(-15, 15)
        if self.df == EXPONENTIAL:
            return rng.exponential(self.scale, count)
        if self.df == LOG_NORMAL:
            return rng.lognormal(math.log(self.centre), self.scale, count)
        noise = rng.normal(size=count) if math.isinf(self.df) else rng.standard_t(self.df, count)
        return self.centre + self.scale * noise


def as_array(priors: Iterable[Prior]) -> Floats:
    return np.array([[p.df, p.centre, p.scale] for p in priors], float).reshape(-1, 3)
