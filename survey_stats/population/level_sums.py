"""From the sums of a tree's splits to those of each level, and of any set of levels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from survey_stats.core.arrays import Floats, Mask
from survey_stats.models.quantities import Splits
from survey_stats.population.sums import Sums


@dataclass(frozen=True)
class LevelSums:
    """Each level's sums, which share their people and add up to them."""

    levels: Sequence[Sums]

    @classmethod
    def of(
        cls, splits: Splits, parts: Sequence[Sums], calibrated: Callable[[int, Sums], Sums]
    ) -> "LevelSums":
        """Each split divides the people whom those before it have left on one side."""
        everyone = parts[0]
        members: dict[int, Floats] = {}  # By the first of the levels that are still together.
        for k, (split, part) in enumerate(zip(splits.tree, parts, strict=True)):
            if k:
                part = part.rescaled(part.people, members[int((split.no | split.yes).argmax())])
            yes = calibrated(k, part).outcome
            members[int(split.yes.argmax())] = yes
            members[int(split.no.argmax())] = np.maximum(part.people - yes, 0)
        return cls([replace(everyone, outcome=members[k]) for k in sorted(members)])

    def total(self, wanted: Mask) -> Sums:
        first, *others = compress(self.levels, wanted)
        return replace(first, outcome=sum((x.outcome for x in others), first.outcome))

    def with_total(self, wanted: Mask, total: Sums) -> "LevelSums":
        """The wanted levels keep their proportions, and so do the others."""
        inside = self.total(wanted).outcome
        outside = self.total(~wanted).outcome
        rest = total.people - total.outcome
        moved = [
            own.rescaled(inside, total.outcome) if is_wanted else own.rescaled(outside, rest)
            for own, is_wanted in zip(self.levels, wanted, strict=True)
        ]
        return LevelSums([replace(own, people=total.people) for own in moved])

    def of_areas(self, chosen: Mask) -> "LevelSums":
        return LevelSums([own.of_areas(chosen) for own in self.levels])
