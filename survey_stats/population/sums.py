"""What poststratification gives: sums over each area's people, for every draw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from survey_stats.core.arrays import Floats, Ints, Mask

OUTSIDE_RANGE = (
    "This model lets a share fall outside 0 to 100%. Where it did, it is held at that end; a logit "
    "or probit would stay inside."
)
_NEGLIGIBLE = 0.01
"""A smaller part of an area's draws moves no 95% interval."""


def leaves_range(shares: Floats) -> bool:
    """Whether an area's draws, on the last axis, are outside 0 to 1 often enough to matter."""
    outside = (shares < 0) | (shares > 1)
    return bool(outside.mean(axis=-1).max() > _NEGLIGIBLE)


@dataclass(frozen=True, kw_only=True)
class Sums:
    """Per head of each area: scenarios by groups by areas by draws. Group 0 is everyone."""

    outcome: Floats
    """The outcome's sum over the `people`. For a share, those who have the event."""
    people: Floats
    """Those who are in the group and meet the quantity's condition."""
    target_shares: Floats
    """Before and after, by the scenarios' targets, by areas."""

    @classmethod
    def joined(cls, parts: Sequence[tuple[Ints, "Sums"]]) -> "Sums":
        """Each part comes with its areas' positions among them all."""
        positions, sums = zip(*parts, strict=True)
        together = cls(
            outcome=np.concatenate([x.outcome for x in sums], axis=2),
            people=np.concatenate([x.people for x in sums], axis=2),
            target_shares=np.concatenate([x.target_shares for x in sums], axis=2),
        )
        return together.of_areas(np.argsort(np.concatenate(positions)))

    def means(self, scenario: int = 0, group: int = 0) -> Floats:
        """Areas by draws; NaN where an area has nobody in the group."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.outcome[scenario, group] / self.people[scenario, group])

    def rescaled(self, base: Floats, people: Floats) -> "Sums":
        """The outcome as the same share of ``people`` as it is of ``base``, in each subgroup."""
        outcome = self.outcome * people / np.maximum(base, 1e-300)
        if outcome.shape[1] > 1:
            outcome[:, 0] = outcome[:, 1:].sum(axis=1)
        return replace(self, outcome=outcome, people=people)

    def of_areas(self, chosen: Mask | Ints) -> "Sums":
        return Sums(
            outcome=self.outcome[:, :, chosen],
            people=self.people[:, :, chosen],
            target_shares=self.target_shares[..., chosen],
        )

    def of_scenario(self, scenario: int) -> "Sums":
        own = slice(scenario, scenario + 1)
        return replace(self, outcome=self.outcome[own], people=self.people[own])

    def among(self, combinations: Sequence[int]) -> "Sums":
        """With these subgroups together as everyone."""
        first, *others = (slice(k + 1, k + 2) for k in combinations)

        def together(by_group: Floats) -> Floats:
            return sum((by_group[:, own] for own in others), by_group[:, first])

        return replace(self, outcome=together(self.outcome), people=together(self.people))
