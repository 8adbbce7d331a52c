"""What families of yes/no outcomes share, whatever their link."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from survey_stats.core.arrays import Floats, Ints
from survey_stats.formula.outcome import read_event
from survey_stats.models.family import Family, Tails
from survey_stats.models.quantities import Indices


@dataclass(frozen=True, kw_only=True, eq=False)
class YesNoOutcomes(Family):
    """One or more outcomes, each coded 1 for its event and 0 otherwise."""

    is_categorical = True
    read_outcome = staticmethod(read_event)

    def rising_towards(self) -> Floats:
        return 2 * self.y - 1

    def bins(self, names: Sequence[str]) -> list[str]:
        return [
            "; ".join(f"{name}: {answer}" for name, answer in zip(names, answers, strict=True))
            for answers in product(["yes", "no"], repeat=len(names))
        ]

    def bin_of(self, y: Floats) -> Ints:
        return np.ravel_multi_index(tuple(y == 0), (2,) * len(y))


@dataclass(frozen=True, kw_only=True, eq=False)
class Binary(YesNoOutcomes):
    """One outcome, whose probability is the link's inverse. A subclass adds the likelihood."""

    formulas = {
        "formula": "An R-style formula. The event is 1, True or Yes; for other labels write "
        'y == "label".'
    }

    def draw(self, indices: Indices, rng: np.random.Generator) -> Floats:
        probability = self.link.inverse(indices())
        return np.array([rng.random(probability.shape) < probability], dtype=float)

    def tails(self, y: Floats, indices: Indices) -> Tails:
        [index] = indices()
        other = np.exp(self.log_likelihood(1 - y, [index]))
        return Tails(below=y[0] * other, equal=1 - other, above=(1 - y[0]) * other)

    def checks(self, index: Sequence[Floats], coefficients: int) -> list[tuple[str, str]]:
        rarer = min(np.sum(self.y == 1), np.sum(self.y == 0))
        fitted = self.link.inverse(index[0])
        return [
            ("Rows of the rarer outcome, per coefficient", f"{rarer / coefficients:,.1f}"),
            ("Range of fitted probabilities", f"{fitted.min():.3f} to {fitted.max():.3f}"),
        ]
