"""The file of a saved fit. A change to what it holds needs a new version, and a migration here."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from survey_stats import __version__
from survey_stats.core import archive, files, frames
from survey_stats.core.answers import listed
from survey_stats.core.archive import Tree
from survey_stats.core.errors import DataError, OptionError
from survey_stats.data.files.text import opening
from survey_stats.display.formats import TABLE_FORMATS
from survey_stats.formula.terms import read_formula
from survey_stats.models.contract import Fit
from survey_stats.models.parametric import ParametricFit
from survey_stats.models.sample import Sampling
from survey_stats.store import places, regressions, rows

FORMAT, VERSION = "survey_stats fit", 2


def _contents(content: bytes) -> Tree | None:
    try:
        tree = archive.unpack(content)
    except ValueError:
        return None
    return tree if tree.get("format") == FORMAT else None


def _parts(fit: Any) -> tuple[Tree, Tree, list[str]]:
    """The model, its estimates, and any columns that it needs beyond its formulas'."""
    if isinstance(fit, ParametricFit):
        call: Any = fit.refitter
        [kind] = (name for name, function in regressions.KINDS.items() if function is call.func)
        options, needed = dict(call.keywords), []
        if terms := fit.place_terms:
            options["population"], needed = places.pack(terms), list(terms.units.columns)
        return (
            {"kind": kind, "formulas": call.args, "options": options},
            regressions.pack(fit),
            needed,
        )
    from survey_stats.store import classifiers  # scikit-learn is slow to load.

    return classifiers.describe(fit), classifiers.pack(fit), list(fit.problem.cases.data)


def packed(fit: Fit, columns: Sequence[str] = ()) -> bytes:
    (model, estimates, needed), data = _parts(fit), fit.sample.data
    needed += [*fit.settable, *fit.sample.sampling.all_columns(data)]
    needed += [
        name for model_matrix in fit.model_matrices for name in model_matrix.formula.outcome_columns
    ]
    for name in listed(columns):
        frames.column(data, name)
        needed.append(str(frames.spelling(name, data.columns)))
    tree = {"format": FORMAT, "version": VERSION, "written_by": __version__, "model": model}
    try:
        return archive.pack(
            tree | {"estimates": estimates, "rows": rows.pack(fit.sample, fit._record, needed)}
        )
    except TypeError as problem:
        raise OptionError(
            f"This fit cannot be saved, since among its settings {problem}."
        ) from None


def save(fit: Fit, path: Path, columns: Sequence[str], overwrite: bool) -> Path:
    if path.suffix.lower()[1:] in TABLE_FORMATS:
        raise OptionError(
            f"{path.name} sounds like a table: use ss.table(fit).save. Name a fit like model.fit."
        )
    content = packed(fit, columns)
    refusal = "is not a saved fit. Choose another name, or pass overwrite=True."
    return files.write(
        path, content, lambda old: overwrite or bool(_contents(old)), refusal, private=True
    )


def _from_format_1(tree: Tree) -> Tree:
    """It did not record the column of waves, value labels, or what reading had changed."""
    added: Tree = {"time": None, "codes": {}, "changes": {}, "layout": []}
    return tree | {"version": 2, "rows": tree["rows"] | added}


def _rebuilt(tree: Tree) -> Fit:
    tree = _from_format_1(tree) if tree["version"] == 1 else tree
    model, estimates = tree["model"], tree["estimates"]
    if saved := model["options"].get("population"):
        model["options"]["population"] = places.unpack(saved)
    sampling = Sampling(**{key: model["options"].get(key) for key in vars(Sampling())})
    sample = rows.unpack(tree["rows"], sampling)
    names = [*sample.data.columns, *sample.provenance.withheld]
    formulas = [
        read_formula(text, names, sampling.all_columns(sample.data)) for text in model["formulas"]
    ]
    if model["kind"] != "classifier":
        return regressions.unpack(model, estimates, formulas, sample)
    from survey_stats.store import classifiers

    return classifiers.unpack(model, estimates, formulas[0], sample)


def load(path: str | PathLike[str]) -> Fit:
    """Open a fit that ``fit.save`` wrote. Nothing in the file is run as code.

    Examples
    --------
    >>> import survey_stats as ss
    >>> fit = ss.logit("prepared ~ age", ss.examples.preparedness().survey)
    >>> load(fit.save(getfixture("tmp_path") / "age.fit")).params.equals(fit.params)
    True
    """
    path = Path(path).expanduser()
    with opening(path):
        tree = _contents(path.read_bytes())
    if tree is None:
        raise DataError(f"{path.name} is not a saved fit, or is damaged. A pickle is never loaded.")
    if tree.get("version") not in range(1, VERSION + 1):
        raise DataError(
            f"{path.name} is in format {tree.get('version')}, from survey_stats "
            f"{tree.get('written_by')}. This one reads up to format {VERSION}; upgrade it."
        )
    try:
        return _rebuilt(tree)
    except (AttributeError, LookupError, TypeError, ValueError) as problem:
        raise DataError(f"{path.name} is damaged: {problem!r}.") from None
