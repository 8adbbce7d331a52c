"""Which files a study writes."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from survey_stats.core import frames
from survey_stats.display.spreadsheet import csv_text
from survey_stats.estimation.fit import Fit
from survey_stats.estimation.regression_fit import RegressionFit
from survey_stats.multilevel.place_terms import Waves
from survey_stats.report import exhibits
from survey_stats.report.document import Report
from survey_stats.report.pages import distinct, file_stem
from survey_stats.store.fits import packed
from survey_stats.study import output
from survey_stats.study.inputs import Inputs
from survey_stats.study.schema import Study

_REPORT = "report.html"
_FOLDERS = (".", *exhibits.FOLDERS, "briefs", "fits")


def _fit_files(study: Study) -> dict[str, str]:
    stems = distinct(map(file_stem, study.formats.fits))
    return {f"fits/{stem}.fit": name for stem, name in zip(stems, study.formats.fits, strict=True)}


def _reports(study: Study) -> list[str]:
    return list(dict.fromkeys([_REPORT, *(f"report.{ending}" for ending in study.report.formats)]))


def _briefs(study: Study, stem: str) -> list[str]:
    return [f"briefs/{stem}.{x}" for x in study.report.formats if x in ("docx", "pdf")]


def _sheets(inputs: Inputs) -> list[str]:
    study, wanted = inputs.study, inputs.study.estimates
    present: dict[str, object] = {
        "coefficients": study.models,
        "estimates": study.population,
        "subgroups": wanted.by,
    }
    present |= {
        "scenarios": wanted.scenarios,
        "regions": wanted.regions,
        "validation": study.validation,
        "trend": study.population and Waves.of(inputs.rows, wanted.time),
    }
    return [f"{name}.csv" for name, there in present.items() if there]


def check(out: Path, inputs: Inputs) -> None:
    """Refuse now, and not after the fitting, a folder in which writing would destroy something."""
    study = inputs.study
    own = (file_stem(name) + "." for name in (*study.tables, *study.figures))
    starts, endings = (*exhibits.OWN_NAMES, *own), (*study.formats.tables, *study.formats.figures)
    claimed = [
        name
        for name in output.files_in(out, exhibits.FOLDERS)
        if Path(name).name.startswith(starts) and name.rpartition(".")[2] in endings
    ]
    names = (
        [inputs.population.names[inputs.population.find(x)] for x in study.estimates.highlight]
        if inputs.population
        else []
    )
    briefs = [file for name in names for file in _briefs(study, file_stem(name))]
    output.check_folder(
        out,
        [*_reports(study), *briefs, *_sheets(inputs), *_fit_files(study), *claimed],
        inputs.files,
    )


def write(out: Path, inputs: Inputs, report: Report, fits: Mapping[str, Fit]) -> Path:
    study, sheets = inputs.study, report.sheets()
    models = {name: fit for name, fit in fits.items() if isinstance(fit, RegressionFit)}
    if tidy := {name: fit._tidy_for_reports(study.level) for name, fit in models.items()}:
        sheets["coefficients"] = pd.concat(tidy, names=["model"]).reset_index("model")
    population = inputs.population
    places = [population.area, *population.territory.levels] if population else []
    places = [name for name in places if frames.spelling(name, inputs.rows.columns)]
    files = {
        **{file: x for name in _reports(study) for file, x in report.document.files(name).items()},
        **{f"{name}.csv": csv_text(table).encode() for name, table in sheets.items()},
        **report.files(study.formats.tables, study.formats.figures),
        **{
            file: packed(fits[name].spec, *fits[name]._saved(), places)
            for file, name in _fit_files(study).items()
        },
    }
    briefs = [report.brief(area) for area in report.chosen if "briefs" in report.sections]
    for brief, stem in zip(briefs, distinct(file_stem(x.title) for x in briefs), strict=True):
        for name in _briefs(study, stem):
            files |= brief.files(name)
    earlier = output.written_earlier(out, output.files_in(out, _FOLDERS), inputs.files)
    output.write_files(out, dict.fromkeys(earlier) | files, inputs.files)
    return out / _REPORT
