"""Loading a study's data and checking every part against them, before any model is fitted."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

import survey_stats as ss
from survey_stats.core import frames
from survey_stats.core.errors import DataError, StudyError, SurveyStatsError, listing
from survey_stats.core.provenance import Provenance
from survey_stats.formula.expression import columns_in
from survey_stats.formula.syntax import parse
from survey_stats.formula.terms import read_formula
from survey_stats.population.population import Population
from survey_stats.study.area_keys import Areas
from survey_stats.study.areas import AreaWork
from survey_stats.study.exhibits import Maker, model_sets
from survey_stats.study.file_keys import DataFile
from survey_stats.study.learning import Learnt, analyses
from survey_stats.study.models import draft
from survey_stats.study.schema import Study, faults


@dataclass
class Inputs:
    """A study's survey and population. `load` fills them in, or lists every fault it finds."""

    study: Study
    path: Path
    data_dir: Path | None
    survey: pd.DataFrame = field(default_factory=pd.DataFrame)
    population: Population | None = None
    samples: dict[str, pd.DataFrame] = field(default_factory=dict)
    """The rows for each model that shares them with a set."""
    files: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def checking(self, place: str) -> Iterator[None]:
        try:
            yield
        except SurveyStatsError as problem:
            self.problems.append(f"{place}: {problem}")

    def _file(self, name: str) -> Path:
        path = (self.data_dir or self.path.parent) / Path(name).expanduser()
        if not path.exists() and self.data_dir is None and not path.parent.exists():
            raise DataError(
                f"There is no file {path}. Paths start from the study file, or from --data-dir."
            )
        self.files.append(path)
        return path

    def read(self, name: str, section: DataFile, *options: str) -> pd.DataFrame:
        return ss.read(
            self._file(name), **section.given("encoding", "sep", "decimal", "header", *options)
        )

    def load(self) -> "Inputs":
        study, raw = self.study, None
        if study.population:
            with self.checking("population"):
                self.population = self._population(study.population)
        with self.checking("survey"):
            raw = self._raw_survey()
            raw = self._located(raw)
            self.survey = ss.recode(raw, study.variables, **study.survey.given("missing", "keep"))
        if raw is not None:
            self._check_models(raw)
        if self.population is not None:
            for area in study.estimates.highlight:
                with self.checking("estimates.highlight"):
                    self.population.find(area)
        if self.problems:
            raise faults(self.path, self.problems)
        return self

    def _margins(self, section: Areas) -> pd.DataFrame:
        if section.census:
            geography = "tract" if section.area == "tract" else "county"
            paths = list(map(self._file, section.census))
            return ss.read_census(paths, geography=geography, encoding=section.encoding)
        if section.margins:
            return self.read(section.margins, section, "missing")
        return ss.examples.preparedness(self.study.seed).margins

    def _population(self, section: Areas) -> Population:
        if section.cells:
            cells = self.read(section.cells, section, "missing")
            population = ss.Population.from_cells(
                cells, area=section.area, count=str(section.count)
            )
        else:
            margins = self._margins(section)
            population = ss.Population.from_margins(margins, area=section.area, total=section.total)
        for table in section.attributes:
            attributes = self.read(table.file, table, "missing")
            population = population.join(attributes, **table.given("on", "columns", "partial"))
        census = {name: rule.census for name, rule in self.study.variables.items() if rule.census}
        population = population.recode(section.variables).recode(census)
        if seed := section.microdata:
            rows = ss.recode(self.read(seed.file, seed, "missing"), seed.variables, keep=seed.keep)
            population = population.with_seed(rows, seed.weights)
        return population.where(section.keep, **section.where)

    def _raw_survey(self) -> pd.DataFrame:
        section = self.study.survey
        if section.file is None:
            seed = self.study.seed
            return (
                ss.examples.intention(seed)
                if section.example == "intention"
                else ss.examples.preparedness(seed).survey
            )
        raw = self.read(section.file, section, "missing")
        record = Provenance.of(raw)
        ticks = {box for rule in self.study.variables.values() for box in rule.all_boxes}
        if erased := sorted(ticks.intersection(record.blanked)):
            # Tick boxes must be seen as typed: once blanked, "Don't know" looks like no tick.
            raw[erased] = self.read(section.file, section)[erased]
        blanked = tuple(name for name in record.blanked if name not in erased)
        return replace(record, blanked=blanked, simulated=section.simulated).attach(raw)

    def _located(self, raw: pd.DataFrame) -> pd.DataFrame:
        """The survey with its FIPS codes, and with the areas' attributes that the study uses."""
        study, population = self.study, self.population
        areas = pd.DataFrame() if population is None else population.universe.reset_index()
        if place := study.survey.place:
            if place.zip is None or place.given("county"):
                named = areas if {"fips", "county", "state"} <= set(areas.columns) else None
                raw = ss.fips(
                    raw, areas=named, **place.given("county", "state", "settle", "unmatched")
                )
            if place.crosswalk:
                options = place.given("zip", "state", "least", "mismatched")
                raw = ss.zip_counties(raw, self.read(place.crosswalk, DataFile()), **options)
        used = {source for name, rule in study.variables.items() for source in rule.sources(name)}
        texts = [text for model in study.models.values() for text in model.texts]
        texts += [x.formula for x in (*study.classifiers.values(), *study.experiments.values())]
        for text in texts:
            with suppress(SurveyStatsError):  # A faulty formula is reported under its own model.
                used.update(columns_in([parse(text)]))
        made = {name for name, rule in study.variables.items() if name not in rule.sources(name)}
        wanted = [
            name for name in areas.columns[1:] if name in used - made and name not in raw.columns
        ]
        return population.attach(raw, wanted) if population and wanted else raw

    def _share_rules(
        self, population: Population, raw: pd.DataFrame, used: Collection[str]
    ) -> Population:
        """Where a rule changes a column that the population has too, both sides must change."""
        for name, rule in self.study.variables.items():
            if rule.census or not rule.way or name not in used or name not in rule.sources(name):
                continue
            try:
                alike = population.recode({name: rule.model_copy(update={"reference": None})})
            except SurveyStatsError:
                if not rule.expression:
                    continue  # The population does not hold the survey's raw answers.
                alike = None
            if alike and not frames.is_numeric(raw[name]):
                population = alike
            elif not (alike and rule.yes == [1]):
                raise StudyError(
                    f"variables.{name} changes the survey's numbers, but not the population's. "
                    "Give it a census rule, or census = {} if those need no change."
                )
        return population

    def _check_models(self, raw: pd.DataFrame) -> None:
        study, population = self.study, self.population
        if study.population and population is None and study.population.attributes:
            return  # The formulas may name attributes that could not be read.
        attributes = [] if population is None else list(population.universe.columns)
        made = ["fips", study.survey.place.state or "state"] if study.survey.place else []
        columns = list(dict.fromkeys([*raw.columns, *study.variables, *made, *attributes]))
        readable, drafts = [], {}
        for name, model in study.models.items():
            with self.checking(f"models.{name}"):
                for text in model.texts:
                    read_formula(text, columns)
                readable.append(name)
        if self.survey.empty:
            return
        sets: list[list[str]] = []
        with self.checking("tables"):
            sets = model_sets(study) if len(readable) == len(study.models) else []
        for names in sets:
            with self.checking(f"The rows shared by {listing(names)}"):
                texts, subpop = (
                    [study.models[name].texts for name in names],
                    study.models[names[0]].subpop,
                )
                self.samples |= dict.fromkeys(
                    names, ss.common_sample(self.survey, texts, subpop=subpop)
                )
        learnt = Learnt(study, self.survey, drafts=True)
        for place in analyses(study):
            with self.checking(place):
                learnt.add(place)
        for name in (name for name in study.labels if name in readable or name not in study.models):
            with self.checking(f"models.{name}" if name in study.models else name):
                rows = self.samples.get(name, self.survey)
                if (
                    fit := draft(study.models[name], rows)
                    if name in study.models
                    else learnt.fit(name)
                ) is None:
                    continue
                drafts[name] = fit
        used = {study.estimating_model, *study.area_models.values()}
        if population and drafts.keys() >= used:
            with self.checking("variables"):
                variables = {name for model in used for name in drafts[model].variables}
                self.population = self._share_rules(population, raw, variables)
                for place, check in AreaWork(study, self.population, drafts).checks():
                    with self.checking(place):
                        check()
        for place, exhibit in study.exhibits.items():
            if drafts.keys() >= set(exhibit.model_names):
                with self.checking(place):
                    list(Maker(study, self.survey, drafts, learnt).make(place))
