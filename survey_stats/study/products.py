"""Which files a study writes."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from survey_stats.display.spreadsheet import csv_text
from survey_stats.models.contract import Fit
from survey_stats.report import exhibits
from survey_stats.report.document import Report
from survey_stats.store.fits import packed
from survey_stats.study import output
from survey_stats.study.inputs import Inputs
from survey_stats.study.schema import Study

_REPORT = "report.html"
_FOLDERS = (".", *exhibits.FOLDERS, "fits")


def _fit_files(study: Study) -> dict[str, str]:
    return {f"fits/{exhibits.file_stem(name)}.fit": name for name in study.formats.fits}


def _sheets(study: Study) -> list[str]:
    wanted = study.estimates
    present: dict[str, object] = {
        "coefficients": study.models,
        "estimates": study.population,
        "subgroups": wanted.by,
    }
    present |= {
        "scenarios": wanted.scenarios,
        "regions": wanted.regions,
        "validation": study.validation,
    }
    return [f"{name}.csv" for name, there in present.items() if there]


def check(out: Path, inputs: Inputs) -> None:
    """Refuse now, and not after the fitting, a folder in which writing would destroy something."""
    study = inputs.study
    own = (exhibits.file_stem(name) + "." for name in (*study.tables, *study.figures))
    starts, endings = (*exhibits.OWN_NAMES, *own), (*study.formats.tables, *study.formats.figures)
    claimed = [
        name
        for name in output.files_in(out, exhibits.FOLDERS)
        if Path(name).name.startswith(starts) and name.rpartition(".")[2] in endings
    ]
    output.check_folder(out, [_REPORT, *_sheets(study), *_fit_files(study), *claimed], inputs.files)


def write(out: Path, inputs: Inputs, report: Report, fits: Mapping[str, Fit]) -> Path:
    study, sheets = inputs.study, report.sheets()
    if tidy := {name: fits[name].tidy(study.level) for name in study.models}:
        sheets["coefficients"] = pd.concat(tidy, names=["model"]).reset_index("model")
    files = {
        _REPORT: report.html().encode(),
        **{f"{name}.csv": csv_text(table).encode() for name, table in sheets.items()},
        **report.files(study.formats.tables, study.formats.figures),
        **{file: packed(fits[name]) for file, name in _fit_files(study).items()},
    }
    earlier = output.written_earlier(out, output.files_in(out, _FOLDERS), inputs.files)
    output.write_files(out, dict.fromkeys(earlier) | files, inputs.files)
    return out / _REPORT
