"""A report's tables and figures, each with a name under which it can be saved on its own."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from survey_stats.core.errors import SurveyStatsError
from survey_stats.display import formats
from survey_stats.display.table import Table
from survey_stats.estimation.fit import Fit
from survey_stats.inference import effects as marginal
from survey_stats.population.method import Method
from survey_stats.report.flow import sample_flow
from survey_stats.report.pages import Block, Exhibit, distinct, file_stem

OWN_NAMES = (
    "areas-",
    "flow-",
    "model-",
    "checks-",
    "treatment-",
    "sensitivity-",
    "predictive-",
    "classifiers-",
    "paths-",
    "experiments-",
    "monte_carlo-",
)
"""How the names of the report's own exhibits start."""
FOLDERS = ("tables", "figures")


def as_files(
    exhibits: Sequence[Exhibit], table_formats: Sequence[str], figure_formats: Sequence[str]
) -> dict[str, bytes]:
    """Each exhibit in each format, by its path within an output folder."""
    files: dict[str, bytes] = {}
    stems = distinct(
        f"{FOLDERS[isinstance(x.content, Figure)]}/{file_stem(x.name)}" for x in exhibits
    )
    for stem, exhibit in zip(stems, exhibits, strict=True):
        if isinstance(content := exhibit.content, Figure):
            files |= {f"{stem}.{kind}": exhibit.drawn(kind) for kind in figure_formats}
        else:
            names = (f"{stem}.{kind}" for kind in table_formats)
            files |= {name: formats.render(content, Path(name)) for name in names}
    return files


def effects(method: Method, level: float) -> Iterator[Block]:
    """Of the model behind the estimates."""
    try:
        found = marginal.effects(
            method.fit, outcome=method.outcome, at=method.exposure.at, level=level
        )
        plot = found.plot()
    except SurveyStatsError as problem:
        yield f"There are no effects to show. {problem}"
        return
    noun = method.quantity.unit.noun
    caption = f"How the {noun} differs with each variable, on average, with the others as they are."
    yield Exhibit("areas-effects", plot, caption)
    yield Exhibit("areas-effects", found.summary())


def flows(fits: Mapping[str, Fit]) -> Iterator[Exhibit]:
    sharing: dict[Table, list[str]] = {}
    for name, fit in fits.items():
        sharing.setdefault(sample_flow(fit).summary(), []).append(name)
    for i, (flow, names) in enumerate(sharing.items(), 1):
        title = "all models" if len(names) == len(fits) > 1 else "; ".join(names)
        yield Exhibit(f"flow-{i}", replace(flow, title=f"{flow.title}: {title}"))


def _titled(kind: str, name: str, table: Table) -> Exhibit:
    return Exhibit(f"{kind}-{name}", replace(table, title=f"{name}: {table.title}"))


def summaries(
    fits: Mapping[str, Fit], level: float, *, odds_ratios: Collection[str], ratios: Collection[str]
) -> Iterator[Exhibit]:
    for name, fit in fits.items():
        table = fit.summary(level, odds_ratios=name in odds_ratios, ratios=name in ratios)
        yield _titled("model", name, table)


def diagnostics(fits: Mapping[str, Fit], level: float) -> Iterator[Exhibit]:
    for name, fit in fits.items():
        for kind, content, caption in fit._diagnostics(level):
            if isinstance(content, Table):
                yield _titled(kind, name, content)
            else:
                yield Exhibit(f"{kind}-{name}", content, caption)


def usual(name: str, label: str | None, result: Any, level: float) -> Iterator[Exhibit]:
    """What is always shown of a set of classifiers, an experiment or a path model."""
    found: dict[str, tuple[Table | Figure, str]] = {}
    if hasattr(result, "winner"):
        found["scores"], found["settings"] = (
            (result.summary(level), ""),
            (result.candidates().summary(), ""),
        )
        if len(result.best.classes) > 2:
            found["classes"] = result.by_class(level=level).summary(), ""
        found["confusion"] = result.confusion().summary(), ""
        found["roc"] = (
            result.plot("roc"),
            "A curve that bows further from the diagonal ranks people better.",
        )
        found["calibration"] = (
            result.plot("calibration"),
            "On the diagonal, predicted probabilities come true as often as they say.",
        )
    else:
        found["table"] = result.summary(), ""
        if getattr(result, "factors", None):
            found["tests"] = result.tests().summary(), ""
            found["boxes"] = result.plot(), "Test accuracy in every run, by each factor."
    for part, (content, caption) in found.items():
        if label and isinstance(content, Table):
            content = replace(content, title=f"{label}: {content.title}")
        yield Exhibit(f"{name}-{part}", content, caption)
