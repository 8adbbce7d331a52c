"""Loading a study's data and checking every part against them, before any model is fitted."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

import survey_stats as ss
from survey_stats.bayes import binary as bayes_binary
from survey_stats.core.errors import DataError, SurveyStatsError
from survey_stats.core.provenance import Provenance
from survey_stats.formula.terms import read_formula
from survey_stats.models import binary
from survey_stats.population.population import Population
from survey_stats.population.supply import line_up
from survey_stats.study.schema import Areas, Study, TextFile, faults


@dataclass
class Inputs:
    """A study's survey and population. `load` fills them in, or lists every fault it finds."""

    study: Study
    path: Path
    data_dir: Path | None
    survey: pd.DataFrame = field(default_factory=pd.DataFrame)
    population: Population | None = None
    files: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def checking(self, place: str) -> Iterator[None]:
        try:
            yield
        except SurveyStatsError as problem:
            self.problems.append(f"{place}: {problem}")

    def read(self, name: str, section: TextFile, *options: str) -> pd.DataFrame:
        path = (self.data_dir or self.path.parent) / Path(name).expanduser()
        if not path.exists() and self.data_dir is None and not path.parent.exists():
            raise DataError(
                f"There is no file {path}. Paths start from the study file, or from --data-dir."
            )
        self.files.append(path)
        return ss.read(path, **section.given("encoding", "sep", "decimal", "header", *options))

    def load(self) -> "Inputs":
        study, raw = self.study, None
        if study.population:
            with self.checking("population"):
                self.population = self._population(study.population)
        with self.checking("survey"):
            raw = self._raw_survey()
            self.survey = self._prepared(raw)
        if raw is not None:
            self._check_models(raw)
        if self.population is not None:
            for area in study.estimates.highlight:
                with self.checking("estimates.highlight"):
                    self.population.find(area)
        if self.problems:
            raise faults(self.path, self.problems)
        return self

    def _population(self, section: Areas) -> Population:
        if section.cells:
            cells = self.read(section.cells, section, "missing")
            population = ss.Population.from_cells(
                cells, area=section.area, count=str(section.count)
            )
        else:
            margins = (
                self.read(section.margins, section, "missing")
                if section.margins
                else ss.examples.preparedness(self.study.seed).margins
            )
            population = ss.Population.from_margins(margins, area=section.area, total=section.total)
        for table in section.attributes:
            attributes = self.read(table.file, table, "missing")
            population = population.join(attributes, **table.given("on", "columns", "partial"))
        census = {name: rule.census for name, rule in self.study.variables.items() if rule.census}
        population = population.recode(section.variables).recode(census)
        return population.where(section.keep, **section.where)

    def _raw_survey(self) -> pd.DataFrame:
        section = self.study.survey
        if section.file is None:
            return ss.examples.preparedness(self.study.seed).survey
        raw = self.read(section.file, section, "missing")
        return replace(Provenance.of(raw), simulated=section.simulated).attach(raw)

    def _prepared(self, raw: pd.DataFrame) -> pd.DataFrame:
        section, rules = self.study.survey, self.study.variables
        if section.file and any(rule.boxes for rule in rules.values()):
            # Tick boxes must be seen as typed: once blanked, "Don't know" looks like no tick.
            boxes = {box for rule in rules.values() for box in rule.all_boxes} & set(raw.columns)
            raw = raw.assign(**self.read(section.file, section)[sorted(boxes)])
            record = Provenance.of(raw)
            replace(record, blanked=tuple(set(record.blanked) - boxes)).attach(raw)
        survey = ss.recode(raw, rules, missing=section.missing, keep=section.keep)
        if section.place is None:
            return survey
        areas = None if self.population is None else self.population.universe.reset_index()
        if areas is not None and not {"fips", "county", "state"} <= set(areas.columns):
            areas = None
        return ss.fips(survey, areas=areas, **dict(section.place))

    def _check_models(self, raw: pd.DataFrame) -> None:
        study, population = self.study, self.population
        if study.population and population is None and study.population.attributes:
            return  # The formulas may name attributes that could not be read.
        attributes = [] if population is None else list(population.universe.columns)
        made = ["fips", study.survey.place.state or "state"] if study.survey.place else []
        columns = list(dict.fromkeys([*raw.columns, *study.variables, *made]))
        for name, model in study.models.items():
            with self.checking(f"models.{name}"):
                extra = [
                    column
                    for column in attributes
                    if column not in columns and column in model.formula
                ]
                formula = read_formula(model.formula, [*columns, *extra])
                if self.survey.empty:
                    continue
                used = (*formula.predictor_columns, *formula.group_columns)
                if population and (
                    wanted := [c for c in extra if c in used and c not in self.survey]
                ):
                    self.survey = population.attach(self.survey, wanted)
                check = bayes_binary.check if model.bayesian else binary.check
                equation = check(model.formula, self.survey, **model.options)
                if population and name == study.estimating_model:
                    line_up(
                        equation.design.variables,
                        equation.groups,
                        population,
                        study.estimates.area_sd,
                    )
