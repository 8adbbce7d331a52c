"""Running a study file from end to end."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from os import PathLike
from pathlib import Path

import pandas as pd

import survey_stats as ss
from survey_stats.core.errors import StudyError, SurveyStatsError
from survey_stats.display.spreadsheet import csv_text
from survey_stats.models.contract import Fit
from survey_stats.population.estimates import Estimates
from survey_stats.study import output
from survey_stats.study.inputs import Inputs
from survey_stats.study.schema import read_study

REPORT, ESTIMATES, COEFFICIENTS = "report.html", "estimates.csv", "coefficients.csv"


@dataclass(frozen=True)
class StudyResult:
    """The report's path, the fits by their names in the file, and the area estimates."""

    report: Path
    fits: dict[str, Fit]
    estimates: Estimates | None


def check_study(path: str | PathLike[str], data_dir: str | PathLike[str] | None = None) -> Inputs:
    """Read a study and its data, and raise one error that lists every fault. Nothing is fitted."""
    path = Path(path)
    return Inputs(
        read_study(path), path, None if data_dir is None else Path(data_dir), files=[path]
    ).load()


def _fit_models(inputs: Inputs, say: Callable[[str], object]) -> dict[str, Fit]:
    study, fits = inputs.study, {}
    # The quick models go first, so that a separation error does not wait for a sampler.
    for name, model in sorted(study.models.items(), key=lambda item: item[1].bayesian):
        say(f"Fitting {name} ({model.kind})")
        options = ({"seed": study.seed} if model.bayesian else {}) | model.options
        try:
            fits[name] = attrgetter(model.kind)(ss)(*model.texts, inputs.survey, **options)
        except SurveyStatsError as problem:
            raise StudyError(f"models.{name}: {problem}") from problem
    return {name: fits[name] for name in study.models}


def run_study(
    path: str | PathLike[str],
    out: str | PathLike[str],
    *,
    data_dir: str | PathLike[str] | None = None,
    say: Callable[[str], object] = lambda message: None,
) -> StudyResult:
    """Check a study file, fit its models, and write its report and CSV files into ``out``.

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
    output.check_folder(out, [REPORT, ESTIMATES, COEFFICIENTS], inputs.files)
    for place in inputs.survey.attrs.get("unmatched", []):
        say(f"County left unknown: {place['place']!r} ({place['rows']:,} rows): {place['reason']}")
    fits, estimates = _fit_models(inputs, say), None
    notes = list(study.notes)
    labels = {name: model.label or name for name, model in study.models.items()}
    if inputs.population is not None:
        say(f"Simulating {len(inputs.population):,} areas")
        options = study.estimates.given("outcome", "draws", "area_sd")
        estimates = ss.simulate(
            fits[study.estimating_model], inputs.population, seed=study.seed, **options
        )
        notes.append(
            f"The estimates come from the model “{labels[study.estimating_model]}”, with seed "
            f"{study.seed}."
        )
    report = ss.Report(
        study.title,
        {labels[name]: fit for name, fit in fits.items()},
        estimates,
        highlight=study.estimates.highlight,
        notes=notes,
        level=study.level,
        odds_ratios=[labels[name] for name, model in study.models.items() if model.odds_ratios],
    )
    tidy = {name: fit.tidy(study.level) for name, fit in fits.items()}
    coefficients = pd.concat(tidy, names=["model"]).reset_index("model")
    files = {
        REPORT: report.html(),
        COEFFICIENTS: csv_text(coefficients),
        ESTIMATES: None if estimates is None else csv_text(estimates.tidy(study.level)),
    }
    output.write_files(out, files, inputs.files)
    for caveat in dict.fromkeys(caveat for fit in fits.values() for caveat in fit.caveats):
        say(caveat)
    return StudyResult(out / REPORT, fits, estimates)
