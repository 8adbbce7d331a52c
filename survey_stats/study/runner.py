"""Running a study file from end to end."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any

import survey_stats as ss
from survey_stats.core.errors import StudyError, SurveyStatsError
from survey_stats.core.reuse import Shelf
from survey_stats.core.settings import using
from survey_stats.models.contract import Fit
from survey_stats.population.estimates import Estimates
from survey_stats.report import exhibits
from survey_stats.report.document import Report
from survey_stats.study import products
from survey_stats.study.areas import AreaWork
from survey_stats.study.exhibits import Maker
from survey_stats.study.inputs import Inputs
from survey_stats.study.learning import Learnt, analyses
from survey_stats.study.schema import read_study

Say = Callable[[str], object]


@dataclass(frozen=True)
class StudyResult:
    """The report's path, the fits by their names in the file, and the area estimates."""

    report: Path
    fits: dict[str, Fit]
    estimates: Estimates | None
    analyses: dict[str, Any]
    """The classifiers, path models and experiments, by places such as ``classifiers.main``."""
    document: Report


def check_study(path: str | PathLike[str], data_dir: str | PathLike[str] | None = None) -> Inputs:
    """Read a study and its data, and raise one error that lists every fault. Nothing is fitted."""
    path = Path(path)
    folder = None if data_dir is None else Path(data_dir)
    study = read_study(path)
    with using(study.min_cell):
        return Inputs(study, path, folder, files=[path]).load()


@dataclass(frozen=True)
class _Run:
    inputs: Inputs
    say: Say
    shelf: Shelf

    @contextmanager
    def step(self, place: str, message: str = "") -> Iterator[None]:
        before = self.shelf.reused
        if message:
            self.say(message)
        try:
            yield
        except SurveyStatsError as problem:
            raise StudyError(f"{place}: {problem}") from problem
        if self.shelf.reused > before:
            self.say(f"Reused earlier work for {place}, which is unchanged")

    def fits(self, learnt: Learnt) -> dict[str, Fit]:
        study, models = self.inputs.study, {}
        # The quick models go first, so that a separation error does not wait for a sampler.
        for name, model in sorted(study.models.items(), key=lambda item: item[1].bayesian):
            rows = self.inputs.samples.get(name, self.inputs.survey)
            options = self.inputs.model_options(model)
            if model.bayesian:
                options.setdefault("seed", study.seed)
            with self.step(f"models.{name}", f"Fitting {name} ({model.kind})"):
                models[name] = attrgetter(model.kind)(ss)(*model.texts, rows, **options)
        for place in analyses(study):
            with self.step(place, f"Running {place}"):
                learnt.add(place)
        return {name: fit for name in study.labels if (fit := models.get(name) or learnt.fit(name))}

    def results(self, fits: dict[str, Fit], learnt: Learnt) -> dict[str, object]:
        study, results = self.inputs.study, dict[str, object]()
        self.say("Making the tables and figures")
        for place in study.exhibits:
            with self.step(place):
                [results[place]] = Maker(study, self.inputs.survey, fits, learnt).make(place)
        for place, result in learnt.results.items():
            label = analyses(study)[place].label
            own = exhibits.usual(place.replace(".", "-"), label, result, study.level)
            results |= {exhibit.name: exhibit for exhibit in own}
        return results

    def report(self, fits: dict[str, Fit], learnt: Learnt) -> Report:
        study, population = self.inputs.study, self.inputs.population
        labels, results, estimates, validation = (
            study.labels,
            self.results(fits, learnt),
            None,
            None,
        )
        if population is not None:
            work = AreaWork(study, population, fits)
            with self.step("estimates", f"Simulating {len(population):,} areas"):
                estimates = work.estimates()
            with self.step("validation", "Validating on left-out areas" * bool(study.validation)):
                validation = work.validation()
            for name in study.monte_carlo:
                with self.step(f"monte_carlo.{name}"):
                    results[f"monte_carlo-{name}"] = work.monte_carlo(name)
        return ss.Report(
            study.title,
            {labels[name]: fit for name, fit in fits.items()},
            estimates,
            notes=study.notes,
            level=study.level,
            odds_ratios=[labels[name] for name, model in study.models.items() if model.odds_ratios],
            results=results,
            validation=validation,
            seed=study.seed,
            **self.inputs.report,
            **study.estimates.given("highlight", "below", "regions"),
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
    data_dir
        Where the study's paths start from; by default the study file's folder.
    fresh
        Sample and tune again even where nothing has changed since an earlier run.
    say
        Called with a line of progress at each stage, such as ``print``.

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
    out, inputs = Path(out).expanduser(), check_study(path, data_dir)
    products.check(out, inputs)
    for place in inputs.survey.attrs.get("unmatched", []):
        say(f"County left unknown: {place['place']!r} ({place['rows']:,} rows): {place['reason']}")
    learnt = Learnt(inputs.study, inputs.survey)
    with using(inputs.study.min_cell), ss.reuse(fresh=fresh) as shelf:
        run = _Run(inputs, say, shelf)
        fits = run.fits(learnt)
        report = run.report(fits, learnt)
        say("Writing the report")
        written = products.write(out, inputs, report, fits)
    for caveat in report.caveats:
        say(caveat)
    return StudyResult(written, fits, report.estimates, learnt.results, report)
