"""How a model's group terms lie within one another, and within the survey's clusters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np

from survey_stats.core import limits
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import DataError, OptionError
from survey_stats.designs import linearisation
from survey_stats.designs.sample import ENOUGH_CLUSTERS, Sample
from survey_stats.designs.units import Units
from survey_stats.models.regression import Regression
from survey_stats.multilevel.groups import Group

_FEWEST_FOR_A_SANDWICH = 4


def holders(inner: Ints, outer: Ints) -> Ints:
    """For each inner level, the outer level of one of its rows."""
    found = np.zeros(inner.max() + 1, np.intp)
    found[inner] = outer
    return found


def lies_within(inner: Ints, outer: Ints) -> bool:
    return bool((holders(inner, outer)[inner] == outer).all())


def check_varies_within(spec: Regression, term: str, codes: Ints) -> None:
    y = spec.y[0]
    if np.array_equal(y, y[holders(codes, np.arange(len(y)))][codes]):
        raise DataError(
            f"{spec.outcomes[0]} is the same for everyone in each group of {term}, so nothing is "
            "left to vary within them. Fit one row for each group, or take the term out and give "
            "cluster=."
        )


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """The group terms, from that with the most levels to that with the fewest."""

    groups: Sequence[Group]
    codes: Sequence[Ints]
    """Each row's level of each term. A row of unknown level is alone in one more."""

    @classmethod
    def of(cls, spec: Regression) -> "Hierarchy":
        """Raises any error in the terms that does not need estimates."""
        codes = {group: group.codes(spec.sample.data, alone=True) for group in spec.groups}
        groups = sorted(codes, key=lambda group: -codes[group].max())
        found = cls(groups, [codes[group] for group in groups])
        for a, b in combinations(groups, 2):
            is_same = codes[a].max() == codes[b].max() and lies_within(codes[a], codes[b])
            if is_same and set(a.varying) & set(b.varying):
                raise DataError(
                    f"{a.term.name} and {b.term.name} put the rows in the same groups, so their "
                    "variances cannot be told apart. Take one out of the formula."
                )
        for group in groups:
            check_varies_within(spec, group.term.name, codes[group])
        if not found.is_nested:
            rest = sum((codes[x].max() + 1) * len(x.varying) for x in groups[1:])
            limits.COARSE_GROUPS.check(int(rest), "This model")
        return found

    @cached_property
    def is_nested(self) -> bool:
        return all(lies_within(inner, outer) for inner, outer in pairwise(self.codes))

    @cached_property
    def columns(self) -> list[Ints]:
        """The places of each term's varying columns, when all stand side by side."""
        ends = np.cumsum([len(group.varying) for group in self.groups])
        return np.split(np.arange(ends[-1]), ends[:-1])

    @cached_property
    def outermost(self) -> list[int]:
        """The terms that lie within no other. Nested terms have one."""
        return [
            k
            for k, codes in enumerate(self.codes)
            if not any(lies_within(codes, outer) for outer in self.codes[k + 1 :])
        ]

    @property
    def has_independent_units(self) -> bool:
        """Whether one term holds all the others."""
        return len(self.outermost) == 1

    @property
    def allows_sandwich(self) -> bool:
        """Over its top-level groups."""
        return self.has_independent_units and self.codes[-1].max() + 1 >= _FEWEST_FOR_A_SANDWICH

    def independent_units(self, sample: Sample) -> Sample:
        """The sample for a sandwich: its units are its clusters, or else the top-level groups."""
        sampling, units = sample.sampling, sample.units
        if sampling.is_two_way:
            first, second = sampling.clusters
            raise OptionError(
                "Two-way clusters leave a multilevel model no independent groups. Write them as "
                f"crossed terms instead: (1 | {first}) + (1 | {second})."
            )
        if sample.replicate_factors is not None:
            self._check_replicated_whole(sample.replicate_factors)
            return sample
        if sampling.cluster:
            self._check_within(units.of_row, f"clusters of {sampling.cluster}")
            linearisation.check_units(sample)
            return replace(sample, known_units=replace(units, raking=None))
        if not self.has_independent_units:
            first, second = (self.groups[k].term.name for k in self.outermost[:2])
            raise OptionError(
                f"{first} and {second} are crossed, so the rows fall into no independent groups "
                "for robust or design-based errors. Give cluster= if some column holds them both, "
                "or use the Bayesian fit (ss.bayes)."
            )
        name, top = self.groups[-1].term.name, self.codes[-1]
        strata = units.stratum[units.of_row]
        self._check_within(strata, f"strata of {sampling.strata}")
        if (count := top.max() + 1) < _FEWEST_FOR_A_SANDWICH:
            raise DataError(
                f"{name} has only {count} groups, too few for robust or design-based errors. "
                f"Write factor({name}) in place of its group term."
            )
        found = replace(
            sample,
            sampling=replace(
                sampling,
                cluster=name,
                raking=None,
                fpc=None,
                has_few_clusters=count < ENOUGH_CLUSTERS,
            ),
            known_units=Units(top, holders(top, strata), units.stratum_names),
        )
        linearisation.check_units(found)
        return found

    def _check_replicated_whole(self, factors: Floats) -> None:
        """Raking moves a group's rows a little apart, and a few groups may be split."""
        changes = factors - 1
        for group, codes in zip(self.groups, self.codes, strict=True):
            totals = np.array([np.bincount(codes, own) for own in changes])
            if np.sum(totals**2 / np.bincount(codes)) < 0.8 * np.sum(changes**2):
                raise DataError(
                    f"The replicate weights vary within the groups of {group.term.name}, so they "
                    "say nothing of how those groups were sampled. Use the Bayesian fit "
                    f"(ss.bayes), or write factor({group.term.name})."
                )

    def _check_within(self, units: Ints, words: str) -> None:
        parts = zip(self.groups, self.codes, strict=True)
        if across := [group.term.name for group, codes in parts if not lies_within(codes, units)]:
            raise DataError(
                f"Some groups of {across[-1]} have rows in several {words}. Those are then not "
                "independent, as design-based errors need them to be. Make them a group term "
                "instead, or use the Bayesian fit (ss.bayes)."
            )
