"""The report: one HTML file that needs nothing else to open."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2

from survey_stats import __version__
from survey_stats.core.errors import OptionError, check_level
from survey_stats.display import plots
from survey_stats.display.table import Table, level_text, percent
from survey_stats.inference.recursive import diagnose
from survey_stats.models.contract import Fit
from survey_stats.population.estimates import Estimates
from survey_stats.report import figures
from survey_stats.report.flow import sample_flow


def _area_section(
    estimates: Estimates, highlight: Sequence[object], level: float
) -> dict[str, Any]:
    names = estimates.population.names
    table = estimates.tidy(level).set_axis(names.index).sort_values("estimate", kind="stable")
    chosen = [estimates.population.find(area) for area in highlight]
    chosen = list(dict.fromkeys(chosen or table.index[[0, len(table) // 2, -1]]))
    lowest, highest = (
        f"{percent(table['estimate'].iloc[i])} in {names[table.index[i]]}" for i in (0, -1)
    )
    spread = f"Across {len(table):,} areas the estimates run from {lowest} to {highest}."
    return {
        "event": estimates.event,
        "lead": spread if len(table) > 1 else f"The estimate is {lowest}.",
        "chosen_title": "Chosen areas" if highlight else "The lowest, middle and highest areas",
        "chosen": replace(estimates.summary(level, chosen), notes=()),
        "distributions": plots.data_url(figures.distributions(estimates, chosen, level)),
        "ranked": plots.data_url(
            figures.ranked_intervals(estimates, chosen if highlight else [], level)
        ),
        "all": estimates.summary(level),
    }


def _diagnostics(fit: Fit, level: float) -> Iterator[tuple[Table, str | None]]:
    """A fit's tables of checks, each with its figure if it has one."""
    yield fit.checks(), None
    if getattr(fit, "treatment", None):
        found = diagnose(fit, level)
        curve = None if found.sensitivity is None else plots.data_url(figures.sensitivity(found))
        yield found.summary(), curve
    if check := getattr(fit, "predictive_check", None):
        yield check().summary(), None


def _model_sections(
    fits: Mapping[str, Fit], level: float, odds_ratios: Collection[str]
) -> dict[str, list[Any]]:
    def titled(table: Table, name: str) -> Table:
        return replace(table, title=f"{name}: {table.title}")

    sharing: dict[Table, list[str]] = {}
    for name, fit in fits.items():
        sharing.setdefault(sample_flow(fit).summary(), []).append(name)
    return {
        "flows": [
            replace(flow, title="All models" if len(names) == len(fits) > 1 else "; ".join(names))
            for flow, names in sharing.items()
        ],
        "models": [
            titled(fit.summary(level, name in odds_ratios), name) for name, fit in fits.items()
        ],
        "checks": [
            (titled(table, name), figure)
            for name, fit in fits.items()
            for table, figure in _diagnostics(fit, level)
        ],
    }


@dataclass(frozen=True, repr=False)
class Report:
    """A self-contained HTML report. It holds no respondent's row.

    Parameters
    ----------
    fits
        Models by name. Each gets its sample flow, its table and its diagnostics.
    estimates
        The result of `simulate`, for the distributions and the ranked interval plot.
    highlight
        The areas to show in full. By default the lowest, the middle and the highest.
    notes
        Paragraphs of your own, under the title.
    odds_ratios
        The names of the logits to show as odds ratios.

    Examples
    --------
    >>> import survey_stats as ss
    >>> fit = ss.logit("prepared ~ age", ss.examples.preparedness().survey)
    >>> Report("Preparedness", {"Age": fit}).save(getfixture("tmp_path") / "report.html").name
    'report.html'
    """

    title: str
    fits: Mapping[str, Fit]
    estimates: Estimates | None = None
    _: KW_ONLY
    highlight: Sequence[object] = ()
    notes: Sequence[str] = ()
    level: float = 0.95
    odds_ratios: Collection[str] = ()

    def __post_init__(self) -> None:
        check_level(self.level)
        if not isinstance(self.fits, Mapping):
            raise OptionError('The fits are a dict by name, such as {"Main model": fit}.')

    def html(self) -> str:
        estimates, level = self.estimates, self.level
        results: list[Fit | Estimates] = [*self.fits.values(), *filter(None, [estimates])]
        highlight = [self.highlight] if isinstance(self.highlight, str) else self.highlight
        pages = jinja2.Environment(
            loader=jinja2.PackageLoader("survey_stats.report", "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
        )
        return pages.get_template("report.html.jinja").render(
            title=self.title,
            caveats=list(dict.fromkeys(caveat for result in results for caveat in result.caveats)),
            notes=[self.notes] if isinstance(self.notes, str) else self.notes,
            level=level_text(level),
            areas=estimates and _area_section(estimates, highlight, level),
            version=__version__,
            **_model_sections(self.fits, level, self.odds_ratios),
        )

    def save(self, path: str | PathLike[str]) -> Path:
        """Write the page and return its path. Only a report is ever overwritten."""
        path, page = Path(path), self.html()
        try:
            if path.exists() and b'name="generator" content="survey_stats' not in path.read_bytes():
                raise OptionError(f"{path} exists and is not a report. Choose another name.")
            path.write_text(page, encoding="utf-8")
        except OSError as problem:
            raise OptionError(f"Cannot write {path}: {problem.strerror}.") from None
        return path
