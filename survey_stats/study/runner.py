"""Running a study file from end to end."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

import survey_stats as ss
from survey_stats.core.errors import StudyError, SurveyStatsError
from survey_stats.display.spreadsheet import csv_text
from survey_stats.models.contract import Fit
from survey_stats.population.estimates import Estimates
from survey_stats.report import exhibits
from survey_stats.study import output
from survey_stats.study.areas import AreaWork
from survey_stats.study.exhibits import Maker
from survey_stats.study.inputs import Inputs
from survey_stats.study.learning import Learnt, analyses
from survey_stats.study.schema import read_study

REPORT, COEFFICIENTS = "report.html", "coefficients.csv"
SHEETS = ("estimates", "scenarios", "subgroups", "regions", "validation")


@dataclass(frozen=True)
class StudyResult:
    """The report's path, the fits by their names in the file, and the area estimates."""

    report: Path
    fits: dict[str, Fit]
    estimates: Estimates | None
    analyses: dict[str, Any]
    """The classifiers, path models and experiments, by places such as ``classifiers.main``."""


def check_study(path: str | PathLike[str], data_dir: str | PathLike[str] | None = None) -> Inputs:
    """Read a study and its data, and raise one error that lists every fault. Nothing is fitted."""
    path = Path(path)
    return Inputs(
        read_study(path), path, None if data_dir is None else Path(data_dir), files=[path]
    ).load()


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except SurveyStatsError as problem:
        raise StudyError(f"{place}: {problem}") from problem


def _fit_models(inputs: Inputs, say: Callable[[str], object]) -> dict[str, Fit]:
    study, fits = inputs.study, {}
    # The quick models go first, so that a separation error does not wait for a sampler.
    for name, model in sorted(study.models.items(), key=lambda item: item[1].bayesian):
        say(f"Fitting {name} ({model.kind})")
        rows = inputs.samples.get(name, inputs.survey)
        options = ({"seed": study.seed} if model.bayesian else {}) | model.options
        with _at(f"models.{name}"):
            fits[name] = attrgetter(model.kind)(ss)(*model.texts, rows, **options)
    return {name: fits[name] for name in study.models}


def run_study(
    path: str | PathLike[str],
    out: str | PathLike[str],
    *,
    data_dir: str | PathLike[str] | None = None,
    say: Callable[[str], object] = lambda message: None,
) -> StudyResult:
    """Check a study file, fit its models, and write its report, tables and figures into ``out``.

    Parameters
    ----------
    data_dir
        Where the study's paths start from; by default the study file's folder.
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
    out, inputs = Path(out), check_study(path, data_dir)
    study = inputs.study
    starts = (
        *exhibits.OWN_NAMES,
        *(exhibits.file_stem(name) + "." for name in (*study.tables, *study.figures)),
    )
    earlier = output.files_in(out, exhibits.FOLDERS)
    claimed = [
        name
        for name in earlier
        if Path(name).name.startswith(starts)
        and name.rpartition(".")[2] in (*study.formats.tables, *study.formats.figures)
    ]
    output.check_folder(
        out, [REPORT, COEFFICIENTS, *(f"{name}.csv" for name in SHEETS), *claimed], inputs.files
    )
    for place in inputs.survey.attrs.get("unmatched", []):
        say(f"County left unknown: {place['place']!r} ({place['rows']:,} rows): {place['reason']}")
    models, learnt, estimates = _fit_models(inputs, say), Learnt(study, inputs.survey), None
    for place in analyses(study):
        say(f"Running {place}")
        with _at(place):
            learnt.add(place)
    fits = {name: fit for name in study.labels if (fit := models.get(name) or learnt.fit(name))}
    notes, labels, validation, replications = list(study.notes), study.labels, None, {}
    if inputs.population is not None:
        say(f"Simulating {len(inputs.population):,} areas")
        work = AreaWork(study, inputs.population, fits)
        with _at("estimates"):
            estimates = work.estimates()
        if study.validation:
            say("Validating on left-out areas")
        with _at("validation"):
            validation = work.validation()
        for name in study.monte_carlo:
            with _at(f"monte_carlo.{name}"):
                replications[f"monte_carlo-{name}"] = work.monte_carlo(name)
        notes.append(
            f"The estimates come from the model “{labels[study.estimating_model]}”, with seed "
            f"{study.seed}."
        )
    say("Making the tables and figures")
    maker = Maker(study, inputs.survey, fits, learnt)
    results: dict[str, object] = {}
    for place, result in learnt.results.items():
        own = exhibits.usual(
            place.replace(".", "-"), analyses(study)[place].label, result, study.level
        )
        results |= {exhibit.name: exhibit for exhibit in own}
    for place in study.exhibits:
        with _at(place):
            [results[place]] = maker.make(place)
    report = ss.Report(
        study.title,
        {labels[name]: fit for name, fit in fits.items()},
        estimates,
        highlight=study.estimates.highlight,
        notes=notes,
        level=study.level,
        odds_ratios=[labels[name] for name, model in study.models.items() if model.odds_ratios],
        results=results | replications,
        validation=validation,
        below=study.estimates.below,
        regions=study.estimates.regions,
    )
    tidy = {name: fit.tidy(study.level) for name, fit in models.items()}
    coefficients = pd.concat(tidy, names=["model"]).reset_index("model") if tidy else None
    files = {
        REPORT: report.html().encode(),
        COEFFICIENTS: None if coefficients is None else csv_text(coefficients).encode(),
        **dict.fromkeys(f"{name}.csv" for name in SHEETS),
        **{f"{name}.csv": csv_text(x).encode() for name, x in report.sheets().items()},
        **report.files(study.formats.tables, study.formats.figures),
    }
    output.write_files(
        out, dict.fromkeys(output.written_earlier(out, earlier, inputs.files)) | files, inputs.files
    )
    for caveat in report.caveats:
        say(caveat)
    return StudyResult(out / REPORT, fits, estimates, learnt.results)
