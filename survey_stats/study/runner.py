"""Running a study file from end to end."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import survey_stats as ss
from survey_stats.core.errors import StudyError, SurveyStatsError
from survey_stats.core.reuse import ResultCache
from survey_stats.core.settings import using
from survey_stats.estimation.fit import Fit
from survey_stats.imputation.impute import carry_out
from survey_stats.population.estimates import Estimates
from survey_stats.population.indicator_set import IndicatorSet
from survey_stats.population.validation_result import Validation
from survey_stats.report import exhibits
from survey_stats.report.document import Report
from survey_stats.study import identity, products, report_options
from survey_stats.study.advice import in_study_terms
from survey_stats.study.areas import AreaWork, StudyIndicators
from survey_stats.study.exhibits import Exhibits
from survey_stats.study.imputing import imputation_exhibits
from survey_stats.study.inputs import Inputs
from survey_stats.study.learning import Analyses, analysis_keys
from survey_stats.study.schema import read_study

Say = Callable[[str], object]


@dataclass(frozen=True, kw_only=True)
class StudyResult:
    """The report's path, the fits by their names in the file, and the area estimates."""

    report: Path
    fits: dict[str, Fit]
    estimates: Estimates | None
    """The first of the indicators."""
    indicators: IndicatorSet | None
    analyses: dict[str, Any]
    """The classifiers, path models and experiments, by places such as ``classifiers.main``."""
    document: Report


def check_study(path: str | PathLike[str], data_dir: str | PathLike[str] | None = None) -> Inputs:
    """Read a study and its data, and raise one error that lists every fault. Nothing is fitted."""
    path = Path(path)
    folder = None if data_dir is None else Path(data_dir)
    study = read_study(path)
    with using(study.min_cell):
        return Inputs(study=study, path=path, data_dir=folder, files=[path]).load()


@dataclass
class _Run:
    inputs: Inputs
    say: Say
    cache: ResultCache
    until_the_end: ExitStack
    fits: dict[str, Fit] = field(default_factory=dict)
    finish_validation: Callable[[], Validation] | None = None

    @cached_property
    def areas(self) -> AreaWork:
        inputs = self.inputs
        assert inputs.population is not None
        return AreaWork(inputs.study, inputs.population, self.fits, identity.of_estimates(inputs))

    @contextmanager
    def step(self, place: str, message: str = "") -> Iterator[None]:
        """Announce some work, and name its place in the file in any error."""
        before = self.cache.reused
        if message:
            self.say(message)
        try:
            yield
        except SurveyStatsError as problem:
            raise StudyError(in_study_terms(place, problem)) from problem
        if self.cache.reused > before:
            self.say(f"Reused earlier work for {place}, which is unchanged")

    def impute(self) -> None:
        study = self.inputs.study
        if (keys := study.imputation) and (plan := self.inputs.imputation):
            with self.step("imputation", f"Imputing {keys.m} times"):
                many = carry_out(plan, m=keys.m, iterations=keys.iterations, seed=study.seed)
            self.inputs.take_imputations(many)

    def _take(self, name: str, fit: Fit) -> None:
        study = self.inputs.study
        self.fits[name] = fit
        if study.validation and name == study.validated_model:
            with self.step("validation"):
                self.finish_validation = self.until_the_end.enter_context(self.areas.validating())

    def fit(self, analyses: Analyses) -> dict[str, Fit]:
        """Every fit, in the file's order."""
        study = self.inputs.study
        # The quick models go first, so that a separation error does not wait for a sampler.
        for name in sorted(study.models, key=lambda x: study.models[x].estimator.is_bayesian):
            model = study.models[name]
            with self.step(f"models.{name}", f"Fitting {name} ({model.kind})"):
                fit = model.estimator.fit(*self.inputs.arguments(name))
            self._take(name, fit)
        for place in analysis_keys(study):
            with self.step(place, f"Running {place}"):
                analyses.run(place)
        for name in study.labels:
            if name not in self.fits:
                self._take(name, analyses.fit(name))
        return {name: self.fits[name] for name in study.labels}

    def results(self, fits: dict[str, Fit], analyses: Analyses) -> dict[str, object]:
        study = self.inputs.study
        specs = {name: fit.spec for name, fit in fits.items()}
        asked = Exhibits(
            study=study, survey=self.inputs.survey, specs=specs, imputed=self.inputs.imputed
        )
        results: dict[str, object] = {}
        if self.inputs.raking:
            results["raking"] = self.inputs.raking
        self.say("Making the tables and figures")
        for place in study.exhibits:
            with self.step(place):
                results[place] = asked.make(place, fits, analyses)
        if many := self.inputs.imputed:
            results |= {exhibit.name: exhibit for exhibit in imputation_exhibits(many)}
        for place, result in analyses.results.items():
            label = analysis_keys(study)[place].label
            own = exhibits.usual(place.replace(".", "-"), label, result, study.level)
            results |= {exhibit.name: exhibit for exhibit in own}
        return results

    def indicators(self) -> StudyIndicators | None:
        study = self.inputs.study
        if (population := self.inputs.population) is None:
            return None
        estimates = {}
        for place, keys in study.estimated.items():
            message = f"Simulating {len(population):,} areas"
            with self.step(place, f"{message}: {keys.label}" if study.indicators else message):
                estimates[place] = self.areas.estimates(place)
        return StudyIndicators(study, estimates)

    def report(
        self, fits: dict[str, Fit], analyses: Analyses, indicators: StudyIndicators | None
    ) -> Report:
        study = self.inputs.study
        labels = study.labels
        results = self.results(fits, analyses)
        validation = None
        if self.finish_validation:
            with self.step("validation", "Validating on left-out areas"):
                validation = self.finish_validation()
        for name in study.monte_carlo:
            with self.step(f"monte_carlo.{name}"):
                results[f"monte_carlo-{name}"] = self.areas.monte_carlo(name)
        return ss.Report(
            study.title,
            {labels[name]: fit for name, fit in fits.items()},
            notes=study.notes,
            level=study.level,
            ratios=[labels[name] for name, model in study.models.items() if model.shows_ratios],
            results=results,
            validation=validation,
            seed=study.seed,
            **self.inputs.report,
            **report_options.about_areas(indicators, fits),
            **study.estimates.given("highlight", "regions"),
            below=study.first_estimated.below,
        )


def run_study(
    path: str | PathLike[str],
    out: str | PathLike[str],
    *,
    data_dir: str | PathLike[str] | None = None,
    fresh: bool = False,
    say: Say = lambda message: None,
) -> StudyResult:
    """Check a study file, fit its models, and write its report, tables and figures into ``out``.

    Parameters
    ----------
    path
        The study file.
    out
        The output folder. Only what an earlier run wrote there is replaced.
    data_dir
        Where the study's paths start from; by default the study file's folder.
    fresh
        Sample and tune again even where nothing has changed since an earlier run.
    say
        Called with a line of progress at each stage, such as ``print``.

    Returns
    -------
    StudyResult
        The ``report``'s path, the ``fits`` by their names in the file, the area ``estimates``,
        and all the ``indicators``, of which those are the first.

    Examples
    --------
    >>> file = getfixture("tmp_path") / "study.toml"
    >>> _ = file.write_text('''
    ... title = "A first look"
    ... survey = { example = "preparedness" }
    ... models.first = { kind = "logit", formula = "prepared ~ age" }
    ... ''')
    >>> run_study(file, file.parent / "out").fits["first"].nobs
    1604
    """
    out = Path(out).expanduser()
    inputs = check_study(path, data_dir)
    products.check(out, inputs)
    for place in inputs.rows.attrs.get("unmatched", []):
        say(f"County left unknown: {place['place']!r} ({place['rows']:,} rows): {place['reason']}")
    analyses = Analyses(inputs.study, inputs.survey)
    with using(inputs.study.min_cell), ss.reuse(fresh=fresh) as cache, ExitStack() as stack:
        run = _Run(inputs, say, cache, stack)
        run.impute()
        fits = run.fit(analyses)
        indicators = run.indicators()
        report = run.report(fits, analyses, indicators)
        say("Writing the report")
        written = products.write(out, inputs, report, fits)
    for caveat in report.caveats:
        say(caveat)
    return StudyResult(
        report=written,
        fits=fits,
        estimates=indicators.first if indicators else None,
        indicators=indicators.together if indicators else None,
        analyses=analyses.results,
        document=report,
    )
