"""The place model's terms and priors, which the quick solver and the sampler share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from typing import Any, Protocol

import numpy as np
import pandas as pd

from survey_stats.core import frames, limits
from survey_stats.core.errors import DataError, OptionError
from survey_stats.core.options import option
from survey_stats.core.provenance import Provenance
from survey_stats.formula.terms import GroupTerm
from survey_stats.geography.features import AreaFeatures
from survey_stats.multilevel.area_group import AreaGroup
from survey_stats.multilevel.groups import Group
from survey_stats.multilevel.priors import LOG_NORMAL, Prior


def _around(median: float, log_sd: float) -> Prior:
    return Prior(LOG_NORMAL, median, log_sd)


# Standard deviations in log-odds. The wider priors let a part shrink to nothing.
LEVEL = _around(0.15, 0.8)
OWN = _around(0.3, 0.7)
CONTEXT = _around(0.2, 1.0)
SPACE = _around(0.15, 1.0)
CHANGE = _around(0.08, 0.8)
"""For each part of what is particular to one wave."""
GAP = _around(0.12, 0.8)
"""For how a subgroup's gap differs between places."""
CLUSTER = _around(0.3, 0.8)
_LASTING_RANK, _WAVE_RANK = 256, 24


@dataclass(frozen=True, kw_only=True)
class PlaceOptions:
    """Which parts the place model has."""

    places: str | Sequence[str] | None = option(
        None, "The columns that get effects. By default the area and all its upper levels."
    )
    context: bool | str | Sequence[str] = option(
        True, "False leaves out the areas' size and make-up. Names of attributes add to them."
    )
    space: bool = option(True, "False leaves out the spatial field.")
    size_scaled: bool = option(True, "False makes small areas vary no more than large ones.")
    time: str | bool | None = option(
        None,
        "The survey's column of waves; by default the one that ss.stack made, or one called wave. "
        "False pools the waves as one survey.",
    )

    def __post_init__(self) -> None:
        for name in ("space", "size_scaled"):
            if not isinstance(value := getattr(self, name), bool):
                raise OptionError(f"{name}= is True or False; got {value!r}.")
        if not isinstance(self.context, bool | str | Sequence):
            raise OptionError(
                f"context= is True, False, or the names of attributes; got {self.context!r}."
            )
        if self.time is True or not isinstance(self.time, str | bool | None):
            raise OptionError(f"time= names the column of waves, or is False; got {self.time!r}.")

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @property
    def changed(self) -> list[str]:
        """The options about places that are not at their defaults."""
        names = [name for name in self.names() if name != "time"]
        return [name for name in names if getattr(self, name) is not getattr(PlaceOptions, name)]


@dataclass(frozen=True)
class Waves:
    """A survey's column of time, and its levels in order."""

    column: str
    levels: tuple[str, ...]

    @classmethod
    def of(cls, data: pd.DataFrame, named: str | bool | None) -> "Waves | None":
        """The named column; by default the one that `stack` made, or one called ``wave``."""
        if named is False:
            return None
        record = Provenance.of(data)
        name = named if isinstance(named, str) else record.time or "wave"
        if named is None and not frames.spelling(name, data.columns):
            if frames.spelling(name, record.withheld):
                raise DataError(
                    f"This fit was saved without the column {name!r}. Save it with "
                    f"columns=[{name!r}], or pool its waves with time=False."
                )
            return None
        answers = frames.as_answers(frames.column(data, name, "the survey"))
        levels = tuple(answers.remove_unused_categories().categories)
        if named is None and len(levels) < 2:
            return None
        if unknown := np.count_nonzero(answers.codes < 0):
            raise DataError(
                f"{unknown:,} respondents have no {name!r}, so their wave is unknown. Leave them "
                "out, or pool all the waves with time=False."
            )
        limits.WAVES.check(len(levels), f"The column {name!r}", "Merge them into periods.")
        return cls(str(frames.spelling(name, data.columns)), levels)


@dataclass(frozen=True, kw_only=True, eq=False)
class PlaceTerms:
    """The place model for one population, before it meets any respondents."""

    features: AreaFeatures
    units: pd.DataFrame
    """A row for each area: its upper levels, largest first, and any column that identifies it."""
    levels: tuple[str, ...]
    """The upper levels that get effects."""
    alias: tuple[str, ...]
    """The columns that identify a respondent's area, in a survey that lacks its code."""
    with_areas: bool
    """Whether the survey's areas are used."""
    size_scaled: bool
    time: str | None

    def place_terms(
        self, data: pd.DataFrame, predictors: Collection[str], options: PlaceOptions
    ) -> "PlaceTerms":
        """A refit keeps the terms that the first fit chose."""
        return self

    def located(self, data: pd.DataFrame) -> pd.DataFrame:
        """Each row's area and upper levels, as the population writes them, and its wave.

        A known area settles its upper levels. A place that the population lacks keeps its name.
        """
        features, area = self.features, self.features.area
        data = frames.respelt(data, [area, *self.units.columns])
        if not self.with_areas:
            codes = pd.Series(np.nan, range(len(data)), object)
        elif self.alias:
            own = Group.of(GroupTerm(self.alias), self.units)
            theirs = Group.of(own.term, data)
            rows = np.argsort(own.codes(self.units))[own.positions(list(theirs.levels))]
            known = own.positions(list(theirs.levels)) >= 0
            names = [":".join(level) for level in theirs.levels]
            by_level = np.where(known, features.codes.astype(str)[rows], names).astype(object)
            codes = pd.Series(np.append(by_level, np.nan)[theirs.codes(data)])
        else:
            codes = pd.Series(features.standard_codes(data[area]))
        found, rows = {area: codes}, features.index.of_rows(codes)
        for name in self.units.columns:
            ours = frames.as_answers(self.units[name])
            settled = pd.Series(ours.take(rows, allow_fill=True)).astype(object)
            said = data[name].astype(object).to_numpy() if name in data.columns else np.nan
            found[name] = settled.where(settled.notna(), said)
        if self.time:
            found[self.time] = data[self.time].reset_index(drop=True)
        return pd.DataFrame(found)

    def groups(self, places: pd.DataFrame) -> list[Group]:
        """The terms for respondents in these places: lasting ones, then each wave's."""
        area = self.features.area
        levels = [name for name in self.levels if places[name].nunique() > 0]
        lasting = AreaGroup(
            GroupTerm((area,)),
            levels=(),
            respondents=(),
            prior=OWN,
            features=self.features,
            size_scaled=self.size_scaled,
            context_prior=CONTEXT,
            space_prior=SPACE,
            rank=_LASTING_RANK,
        )
        groups = [
            *(Group.of(GroupTerm((x,)), places, LEVEL) for x in levels),
            lasting.learnt(places),
        ]
        waves = Waves.of(places, self.time or False)
        if waves is None or len(waves.levels) < 2:
            return groups
        passing = AreaGroup(
            GroupTerm((area, waves.column)),
            levels=(),
            respondents=(),
            prior=CHANGE,
            features=self.features,
            size_scaled=False,
            context_prior=CHANGE,
            space_prior=CHANGE,
            rank=_WAVE_RANK,
            waves=waves.levels,
        )
        groups += [Group.of(GroupTerm((x, waves.column)), places, CHANGE) for x in levels]
        return [*groups, passing.learnt(places)]


class HasPlaces(Protocol):
    """A population, as a Bayesian fit needs it."""

    def place_terms(self, data: pd.DataFrame, predictors: Any, options: PlaceOptions) -> PlaceTerms:
        """The place model for this survey, whose formula has these predictors."""
