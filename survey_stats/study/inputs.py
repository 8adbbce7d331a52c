"""Loading a study's data and checking every part against them, before any model is fitted."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

import survey_stats as ss
from survey_stats.core import frames
from survey_stats.core.errors import StudyError, SurveyStatsError, listing
from survey_stats.designs.survey import Data, as_design, rows_of
from survey_stats.formula.terms import read_formula
from survey_stats.models.specification import Specification
from survey_stats.population.population import Population
from survey_stats.report.document import SECTIONS, check_sections
from survey_stats.study.areas import area_checks
from survey_stats.study.design_keys import DESIGN
from survey_stats.study.exhibits import Exhibits, model_sets
from survey_stats.study.learning import Analyses, analysis_keys
from survey_stats.study.model_keys import ModelKeys
from survey_stats.study.schema import faults
from survey_stats.study.sources import Sources


@dataclass
class Inputs(Sources):
    """A study's survey and population. `load` fills them in, or lists every fault it finds."""

    survey: Data = field(default_factory=pd.DataFrame)
    """A design, if the study declares one."""
    population: Population | None = None
    samples: dict[str, Data] = field(default_factory=dict)
    """The rows for each model that shares them with a set."""
    report: dict[str, Any] = field(default_factory=dict)
    """Options of the report."""
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def checking(self, place: str) -> Iterator[None]:
        try:
            yield
        except SurveyStatsError as problem:
            self.problems.append(f"{place}: {problem}")

    def load(self) -> "Inputs":
        study, raw = self.study, None
        if study.population:
            with self.checking("population"):
                self.population = self.read_population(study.population)
        with self.checking("survey"):
            raw = self.read_survey()
            raw = self.located(raw, self.population)
            missing = study.survey.missing
            if study.survey.waves and isinstance(missing, dict):
                missing = {x: y for x, y in missing.items() if frames.spelling(x, raw.columns)}
            self.survey = self._recoded(raw, missing)
        if raw is not None:
            self._check_models(raw)
        if self.population is not None:
            for area in study.estimates.highlight:
                with self.checking("estimates.highlight"):
                    self.population.find(area)
        with self.checking("report"):
            self._check_report()
        if self.problems:
            raise faults(self.path, self.problems)
        return self

    @property
    def rows(self) -> pd.DataFrame:
        return rows_of(self.survey)

    def _recoded(self, raw: pd.DataFrame, missing: Any) -> Data:
        """Under a design, ``keep`` makes a subpopulation. The design may name derived columns."""
        study = self.study
        options = {"missing": missing, "keep": study.survey.keep}
        if study.design is None:
            return ss.recode(raw, study.variables, **options)
        keys = study.design.given(*DESIGN)
        design = as_design(raw, {key: x for key, x in keys.items() if key != "subpop"})
        recoded = ss.recode(design, study.variables, **options)
        with self.checking("design"):
            return ss.design(recoded, **keys)
        return pd.DataFrame()

    def _model_options(self, model: ModelKeys) -> dict[str, Any]:
        """A model that asks for the population gets it, with the place model's options."""
        options = model.options
        if options.pop("population", False) and self.population:
            options |= {"population": self.population, **self.study.estimates.place_options}
        if model.estimator.is_bayesian:
            options.setdefault("seed", self.study.seed)
        return options

    def _check_report(self) -> None:
        layout, areas = self.study.report, self.study.population
        check_sections(list(SECTIONS) if layout.sections is None else layout.sections, layout.text)
        options = self.report = layout.given("sections", "text", "wording", "need", "boundary_key")
        if layout.boundaries and self.population:
            options["boundaries"] = self.file(layout.boundaries)
            self.population.boundaries(options["boundaries"], layout.boundary_key)
        elif areas and areas.example and not (areas.where or areas.keep):
            options["boundaries"] = ss.examples.preparedness().boundaries
        if not self.problems:
            options["digests"] = self.digests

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
            if alike and not frames.is_numeric(frames.column(raw, name)):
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
        named = [*study.variables, *made]
        columns = [*named, *(x for x in raw.columns if not frames.spelling(x, named))]
        columns += [x for x in attributes if not frames.spelling(x, columns)]
        readable = []
        for name, model in study.models.items():
            with self.checking(f"models.{name}"):
                for text in model.texts:
                    read_formula(text, columns)
                readable.append(name)
        if self.rows.empty:
            return
        sets: list[list[str]] = []
        with self.checking("tables"):
            sets = model_sets(study) if len(readable) == len(study.models) else []
        for names in sets:
            with self.checking(f"The rows shared by {listing(names)}"):
                texts = [study.models[name].texts for name in names]
                shared = ss.common_sample(self.survey, texts, subpop=study.models[names[0]].subpop)
                self.samples |= dict.fromkeys(names, shared)
        analyses = Analyses(study, self.survey)
        for place in analysis_keys(study):
            with self.checking(place):
                analyses.check(place)
        specs = self._specifications(readable, analyses)

        used = {study.estimating_model, *study.area_models.values()}
        if population and specs.keys() >= used:
            with self.checking("variables"):
                variables = {name for model in used for name in specs[model].variables}
                self.population = self._share_rules(population, raw, variables)
                for place, check in area_checks(study, self.population, specs):
                    with self.checking(place):
                        check()
        exhibits = Exhibits(study=study, survey=self.survey, specs=specs)
        for place, keys in study.exhibits.items():
            if specs.keys() >= set(keys.model_names):
                with self.checking(place):
                    exhibits.check(place, analyses)

    def arguments(self, name: str) -> tuple[list[str], Data, dict[str, Any]]:
        """A model's formulas, rows and options, for checking it and for fitting it alike."""
        model = self.study.models[name]
        return model.texts, self.samples.get(name, self.survey), self._model_options(model)

    def _specifications(
        self, readable: Collection[str], analyses: Analyses
    ) -> dict[str, Specification]:
        """Of each model and set of classifiers that has no fault."""
        specs: dict[str, Specification] = {}
        for name in self.study.labels:
            if name in readable:
                with self.checking(f"models.{name}"):
                    specs[name] = self.study.models[name].estimator.specify(*self.arguments(name))
            elif name not in self.study.models:
                with self.checking(name):
                    if spec := analyses.spec(name):
                        specs[name] = spec
        return specs
