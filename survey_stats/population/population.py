"""Who lives in each area."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from survey_stats.core import frames, limits
from survey_stats.core.answers import listed
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.errors import (
    OptionError,
    PopulationError,
    SurveyStatsError,
    check_choice,
    listing,
    suggestion,
)
from survey_stats.core.provenance import Provenance
from survey_stats.data.recoding import recode
from survey_stats.data.rules import Rules, raw_sources, read_rules
from survey_stats.designs.survey import Data, SurveyDesign, as_design
from survey_stats.display.table import Displayed, Row, Table
from survey_stats.estimation.fit import Fit
from survey_stats.formula import values
from survey_stats.formula.expression import condition
from survey_stats.geography.geography import Geography
from survey_stats.geography.outlines import Boundaries, GeoJSON
from survey_stats.geography.territory import CodeIndex, Territory
from survey_stats.multilevel.place_terms import PlaceOptions, PlaceTerms
from survey_stats.population import context, matching, tables
from survey_stats.population.place_choice import choose_terms
from survey_stats.population.tables import Block

_LEARNS = re.compile(r"\b(scale|center|mean|median|sd|min|max)\s*\(")


def _is_constant_within(attribute: pd.Series, level: pd.Series) -> bool:
    """Whether the attribute is the same throughout each unit, in units of several areas."""
    by_unit = attribute.groupby(level.to_numpy(), observed=True)
    return bool(by_unit.nunique(dropna=False).max() == 1 and by_unit.count().max() > 1)


def _territory(areas: pd.DataFrame, geography: Geography | None) -> Territory:
    territory = Territory(
        areas, Geography() if geography is None else geography, tuple(areas.columns)
    )
    territory.check()
    return territory


@dataclass(frozen=True)
class Seed:
    """Rows whose associations are raked to each area's margins."""

    data: pd.DataFrame
    weights: Floats
    source: str


@dataclass(frozen=True, repr=False, eq=False)
class Population(Displayed):
    """Areas, their attributes, and the make-up of their people. Its methods return new objects.

    Examples
    --------
    >>> margins = pd.DataFrame(
    ...     {"fips": 1001, "variable": "sex", "level": ["f", "m"], "count": [21_000, 20_000]}
    ... )
    >>> Population.from_margins(margins, area="fips", total="sex").totals.to_dict()
    {'01001': 41000.0}
    """

    territory: Territory
    chosen: Mask
    blocks: tuple[Block, ...]
    base: pd.Series | None
    """The number of people in each area of the universe, named for their unit."""
    simulated: bool
    seed: Seed | None = None
    among: str | None = None
    """The condition that its people meet, if they are a subpopulation."""
    conditions: tuple[str, ...] = ()
    """Those of a model's subpopulation, which its areas and people have been limited to."""

    @classmethod
    def from_margins(
        cls,
        margins: pd.DataFrame,
        *,
        area: str,
        total: str | None = None,
        geography: Geography | None = None,
    ) -> Self:
        """From a long table of ``area``, ``variable``, ``level`` and ``count``.

        Any other column is an attribute of the area. Margins are used as shares, and are
        raked to the survey's associations. ``total`` names the variable or attribute
        that counts the people whom the shares are about.
        """
        margins = frames.as_frame(margins, "The margins")
        areas, blocks = tables.read_margins(margins, area)
        return cls(
            territory=_territory(areas, geography),
            chosen=np.ones(len(areas), dtype=bool),
            blocks=tuple(blocks.values()),
            base=None if total is None else tables.read_total(total, areas, blocks),
            simulated=Provenance.of(margins).simulated,
        )

    @classmethod
    def from_cells(
        cls, cells: pd.DataFrame, *, area: str, count: str, geography: Geography | None = None
    ) -> Self:
        """From one row per area and combination of variables, with its number of people.

        A column that has one value in each area is an attribute of the area.
        """
        cells = frames.as_frame(cells, "The cells")
        areas, block = tables.read_cells(cells, area, count)
        return cls(
            territory=_territory(areas, geography),
            chosen=np.ones(len(areas), dtype=bool),
            blocks=(block,),
            base=pd.Series(block.counts.sum(axis=1), areas.index, name=count),
            simulated=Provenance.of(cells).simulated,
        )

    def with_geography(self, geography: Geography) -> Self:
        """Declare the areas' levels, names or locations, which may be among joined attributes."""
        territory = replace(self.territory, declared=geography)
        territory.check()
        return replace(self, territory=territory)

    def with_levels(self) -> Self:
        """With any upper level that the codes settle, such as a county's state, as an attribute."""
        return replace(self, territory=self.territory.with_levels)

    def _with_attributes(self, attributes: pd.DataFrame) -> Self:
        return replace(self, territory=replace(self.territory, attributes=attributes))

    @property
    def universe(self) -> pd.DataFrame:
        """Every area that was read, with its attributes, whether or not `where` has kept it."""
        return self.territory.attributes

    @cached_property
    def sizes(self) -> Floats:
        """How many people each area of the universe has, as nearly as is known; or NaN."""
        return context.sizes(self.blocks, self.base, len(self.universe))

    def people(self) -> Floats:
        """Each chosen area's total, or an error if that is not known."""
        if (totals := self.totals) is None:
            raise OptionError("Numbers of people need total= in Population.from_margins.")
        if totals.isna().any():
            raise PopulationError(
                f"{totals.name!r} is missing for {listing(self.names[totals.isna()], 5)}."
            )
        return np.asarray(totals, dtype=float)

    def place_terms(
        self,
        data: pd.DataFrame,
        predictors: Collection[str],
        options: PlaceOptions,
        groupings: Sequence[tuple[str, ...]] = (),
    ) -> PlaceTerms:
        """The place model for a survey, once the places on both sides are seen to agree."""
        terms = choose_terms(
            self.territory,
            self.blocks,
            self.sizes,
            data,
            predictors=predictors,
            groupings=groupings,
            options=options,
        )
        matching.check_places(self.territory, self.chosen, terms, data)
        return terms

    def boundaries(self, outlines: GeoJSON | None = None, key: str | None = None) -> Boundaries:
        return self.territory.boundaries(np.flatnonzero(self.chosen), outlines, key)

    def __len__(self) -> int:
        return int(self.chosen.sum())

    @property
    def area(self) -> str:
        """The name of the area column."""
        return str(self.universe.index.name)

    @property
    def areas(self) -> pd.DataFrame:
        """One row per area: the area column, then the attributes."""
        return self.universe[self.chosen].reset_index()

    @property
    def variables(self) -> list[str]:
        return [name for block in self.blocks for name in block.cells.columns]

    @property
    def totals(self) -> pd.Series | None:
        return None if self.base is None else self.base[self.chosen].copy()

    @property
    def is_counted(self) -> bool:
        """Whether every area has its total."""
        return self.base is not None and bool(self.base[self.chosen].notna().all())

    @property
    def names(self) -> pd.Series:
        """Each area's name for people, such as "Miami-Dade County, Florida"."""
        return self._names.copy()

    @cached_property
    def _names(self) -> pd.Series:
        return self.territory.names(np.flatnonzero(self.chosen))

    def caveats_with(self, fit: Fit) -> tuple[str, ...]:
        """What every output about these areas from this fit must say."""
        own = [*fit.caveats, *Provenance(simulated=self.simulated).caveats]
        if self.conditions:
            only = " and ".join(self.conditions)
            own.append(f"The model and the estimates are only for those with {only}.")
        if kept := [x for x in fit.spec.sample.sampling.kept if x not in self.conditions]:
            own.append(
                f"The model is of respondents with {' and '.join(kept)}, and is taken to hold for "
                "everyone in these areas."
            )
        return tuple(dict.fromkeys(own))

    def find(self, place: object) -> object:
        """The code of the area with this code, full name, or name without its region."""
        return self.territory.find(self._names, place)

    def respelt(self, names: Collection[str]) -> Self:
        """With these variables and attributes in the letter case that they are asked for in."""
        known = [self.area, *self.universe.columns, *self.variables]
        asked = {own: x for x in names if (own := frames.spelling(x, known)) and own not in names}
        if not asked:
            return self
        universe = self.universe.rename(columns=asked).rename_axis(asked.get(self.area, self.area))
        blocks = tuple(replace(x, cells=x.cells.rename(columns=asked)) for x in self.blocks)
        return replace(self._with_attributes(universe), blocks=blocks)

    def positions(self, places: object = None) -> list[int]:
        """Where some areas stand among the chosen ones."""
        codes = self._names.index
        if places is None:
            return list(range(len(codes)))
        return list(dict.fromkeys(codes.get_loc(self.find(x)) for x in listed(places)))

    def where(self, expression: str | None = None, /, **attributes: object) -> Self:
        """Keep some areas: ``where(state="Florida")``, with a list, or ``where("risk > 20")``."""
        areas, chosen = self.with_levels().universe.reset_index(), self.chosen.copy()
        if expression is not None:
            totals = {x.cells.columns[0]: x.counts[:, 0] for x in self.blocks if x.cells.size == 1}
            met = condition(expression, areas.assign(**totals))
            chosen &= met.to_numpy(dtype=bool, na_value=False)
        for name, wanted in attributes.items():
            answers = frames.as_answers(frames.column(areas, name, "the areas' attributes"))
            asked = listed(wanted)
            places = values.positions(answers.categories, asked)
            if -1 in places:
                spell = self.territory.atlas.standard_name
                places = values.positions(map(spell, answers.categories), map(spell, asked))
            if -1 in places:
                absent = asked[places.index(-1)]
                raise PopulationError(
                    f"No area has {name} = {absent!r}. {suggestion(absent, answers.categories)}"
                )
            chosen &= np.isin(answers.codes, places)
        if not chosen.any():
            raise PopulationError("No area meets all of these conditions.")
        return replace(self, chosen=chosen)

    def recode(self, variables: Rules) -> Self:
        """Rename or recode variables and attributes, by the rules of `survey_stats.recode`.

        People in a level that is declared missing are taken to be like the rest of their area.
        """
        rules, problems = read_rules(variables), []
        self = self.respelt(raw_sources(rules))
        parts = [self.universe.reset_index(), *(block.cells for block in self.blocks)]
        for name, rule in rules.items():
            try:
                sources, known = rule.sources(name), [column for part in parts for column in part]
                for source in (source for source in sources if source not in known):
                    raise PopulationError(
                        f"The population has no {source!r}. {suggestion(source, known)}"
                    )
                homes = [i for i, part in enumerate(parts) if set(sources) <= set(part.columns)]
                if not homes:
                    raise PopulationError(
                        f"{name!r} needs {listing(sources)} together, but the margins give them "
                        "apart. Combine them in the formula instead."
                    )
                if homes[0] and rule.expression and _LEARNS.search(rule.expression):
                    raise PopulationError(
                        f"{name!r} would take a mean or a scale over the census's levels, not over "
                        "the survey's people. Write the numbers out, or do it in the formula."
                    )
                if name == self.area:
                    raise PopulationError(f"The area column, {name!r}, cannot be recoded.")
                column = recode(parts[homes[0]], {name: rule})[name]
                parts = [part.drop(columns=name, errors="ignore") for part in parts]
                parts[homes[0]][name] = column
            except SurveyStatsError as problem:
                problems.append(str(problem))
        if problems:
            raise PopulationError("\n".join(problems))
        blocks = tuple(
            replace(block, cells=part) for block, part in zip(self.blocks, parts[1:], strict=True)
        )
        return replace(self._with_attributes(parts[0].set_index(self.area)), blocks=blocks)

    def join(
        self,
        table: pd.DataFrame,
        *,
        on: str | None = None,
        columns: Sequence[str] | None = None,
        partial: bool = False,
    ) -> Self:
        """Add attributes, such as area-level predictors, from a table with one row per area.

        ``on`` is its column of area codes, or a column that is also an attribute, such as the
        state. An area that it lacks is an error unless ``partial`` is true.
        """
        table = frames.as_frame(table, "The attributes")
        on, areas = on or self.area, self.universe.reset_index()
        keys = frames.column(table, on, "the attributes")
        columns = [columns] if isinstance(columns, str) else columns
        names = list(table.columns.drop(on) if columns is None else columns)
        added = {name: frames.column(table, name, "the attributes").array for name in names}
        if clash := [name for name in names if name in (*areas.columns, *self.variables)]:
            raise PopulationError(
                f"The population already has {listing(clash)}. Choose others with columns=."
            )
        repeated = pd.Series(frames.as_answers(keys)).dropna()
        if len(repeated := repeated[repeated.duplicated()].unique()):
            raise PopulationError(
                f"The attributes have more than one row for {on} {listing(repeated)}."
            )
        ours = areas[on if on in areas.columns else self.area]
        if on == self.territory.name_column and ours.duplicated().any():
            raise PopulationError(
                f"Several areas share a {on}. Join on {self.area}; ss.fips makes the codes."
            )
        rows = self._rows_for(ours, keys)
        if (lacking := self.chosen & (rows < 0)).any() and not (partial and rows.max() >= 0):
            spare = keys[~np.isin(np.arange(len(keys)), rows)]
            raise PopulationError(
                f"The attributes have no row for {ours.name} {listing(ours[lacking].unique())}. "
                "Their "
                f"own unmatched rows are {listing(spare)}. Do the two use codes of different "
                "years? "
                "Leave those areas out with where, or pass partial=True."
            )
        new = {name: column.take(rows, allow_fill=True) for name, column in added.items()}
        return self._with_attributes(self.universe.assign(**new))

    def attach(self, survey: Data, columns: Sequence[str]) -> Any:
        """The survey with these attributes of each respondent's area, for use as predictors.

        A respondent of unknown area still gets an attribute that their state, say, settles.
        """
        if isinstance(survey, SurveyDesign):
            return survey.with_columns(self.attach(survey.data, columns))
        survey = frames.as_frame(survey)
        areas, result = self.with_levels().universe.reset_index(), survey.copy()
        levels = [x for x in self.territory.levels if frames.spelling(x, survey.columns)]
        for name in listed(columns):
            if name in survey.columns:
                raise PopulationError(f"The survey already has a column {name!r}.")
            attribute = frames.column(areas, name, "the areas' attributes")
            keys = [level for level in levels if _is_constant_within(attribute, areas[level])]
            if frames.spelling(self.area, survey.columns) or not keys:
                keys.append(self.area)
            rows = np.full(len(survey), -1)
            for key in reversed(keys):
                found = self._rows_for(frames.column(survey, key, "the survey"), areas[key])
                rows = np.where(rows < 0, found, rows)
            result[name] = attribute.array.take(rows, allow_fill=True)
        return result

    def _rows_for(self, keys: pd.Series, among: pd.Series) -> Ints:
        """Where each key stands among the others, or -1."""
        answers = frames.as_answers(among)
        labels = frames.per_answer(answers, answers.categories, "")
        return CodeIndex(labels, self.territory.atlas).of_rows(keys)

    def with_seed(self, microdata: Data, weights: str | None = None) -> Self:
        """Rake these rows to the margins, in place of the survey. They need the same variables."""
        if not isinstance(microdata, SurveyDesign):
            microdata = frames.as_frame(microdata, "The microdata")
        sample = as_design(microdata, {"weights": weights}).sample([])
        return replace(self, seed=Seed(sample.data, sample.weights, "the microdata"))

    def joint(self, variables: Sequence[str]) -> pd.DataFrame:
        """Each area's ``share`` in each combination: raked to a seed, or else independent."""
        from survey_stats.population.supply import Margins

        for name in listed(variables):
            check_choice("variables", name, self.variables)
        supply = Margins.of(self, listed(variables)).crossed(self.seed)
        limits.STORED.check(
            len(self) * supply.cells.size, "This table", "Choose fewer areas with where."
        )
        table = self.areas[[self.area]].join(supply.cells, how="cross")
        return table.assign(share=supply.weights(slice(None)).ravel())

    def tidy(self) -> pd.DataFrame:
        """The margins as a long table of shares."""
        parts = []
        for block in self.blocks:
            for name in block.cells.columns:
                counts = pd.DataFrame(
                    block.counts[self.chosen].T, columns=self.universe.index[self.chosen]
                )
                counts = counts.groupby(block.cells[name].rename("level"), observed=True).sum(
                    skipna=False
                )
                shares = (counts / counts.sum(skipna=False)).T.stack().rename("share").reset_index()
                parts.append(shares.astype({"level": object}).assign(variable=name))
        columns = [self.area, "variable", "level", "share"]
        return (
            pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)
        )

    def summary(self) -> Table:
        rows = [
            Row((name, listing(frames.as_answers(block.cells[name]).categories, 6)))
            for block in self.blocks
            for name in block.cells.columns
        ]
        facts = [*Provenance(simulated=self.simulated).caveats]
        if self.totals is not None:
            facts.append(f"{self.totals.sum():,.0f} in all ({self.totals.name}).")
        notes = (f"Attributes: {listing(self.universe.columns)}.",)
        title = f"Population of {len(self):,} areas, by {self.area}"
        return Table(title, ("Variable", "Levels"), tuple(rows), tuple(facts), notes, stub=2)
