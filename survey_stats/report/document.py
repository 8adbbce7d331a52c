"""The report: one HTML file that needs nothing else to open."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from survey_stats import __version__
from survey_stats.core.errors import OptionError, check_choice, check_level
from survey_stats.core.provenance import SIMULATED_NOTE
from survey_stats.display.cells import percent
from survey_stats.display.formats import TABLE_FORMATS
from survey_stats.display.plots import FIGURE_FORMATS
from survey_stats.display.table import Displayed
from survey_stats.models.contract import Fit
from survey_stats.population.estimates import Estimates
from survey_stats.population.validation import Validation
from survey_stats.report import areas, exhibits
from survey_stats.report.exhibits import Exhibit


class Section(NamedTuple):
    anchor: str
    title: str
    exhibits: list[Exhibit]
    lead: str = ""


def _area_sections(report: "Report", everything: Estimates) -> Iterator[Section]:
    estimates, level = everything.scenario(), report.level
    names, means = estimates.population.names, estimates.draws.mean().sort_values(kind="stable")
    marked = list(names.index[estimates.places(report.highlight)])
    chosen = marked or list(dict.fromkeys(means.index[[0, len(means) // 2, -1]]))
    lowest, highest = (f"{percent(means.iloc[i])} in {names[means.index[i]]}" for i in (0, -1))
    spread = f"Across {len(means):,} areas the estimates run from {lowest} to {highest}."
    title = "Chosen areas" if marked else "The lowest, middle and highest areas"
    yield Section("chosen", title, list(areas.chosen(estimates, chosen, level)))
    yield Section(
        "ranking",
        "All areas, ranked",
        list(areas.ranking(estimates, marked, level, report.below, report.regions)),
        spread if len(means) > 1 else f"The estimate is {lowest}.",
    )
    yield Section("scenarios", "Scenarios", list(areas.scenarios(everything, chosen, level)))
    yield Section("validation", "Validation", list(areas.validation(report.validation)))


def _exhibit(name: str, result: object) -> Exhibit:
    if isinstance(result, Exhibit):
        return result
    if not isinstance(result, Displayed | Figure):
        raise OptionError(
            f"The result {name!r} must be a table or a figure; got {type(result).__name__}."
        )
    return Exhibit(name, result if isinstance(result, Figure) else result.summary(), name)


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
    results
        Your own tables and figures by name, such as those of `table` and `effects`.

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
    results: Mapping[str, object] = field(default_factory=dict)
    validation: Validation | None = None
    below: float | None = None
    regions: areas.Regions = None

    def __post_init__(self) -> None:
        check_level(self.level)
        if not isinstance(self.fits, Mapping):
            raise OptionError('The fits are a dict by name, such as {"Main model": fit}.')

    @cached_property
    def _sections(self) -> list[Section]:
        fits, level = self.fits, self.level
        sections = [
            *(_area_sections(self, self.estimates) if self.estimates else ()),
            Section("results", "Results", [_exhibit(*item) for item in self.results.items()]),
            Section("flow", "Sample flow", list(exhibits.flows(fits))),
            Section("models", "Models", list(exhibits.summaries(fits, level, self.odds_ratios))),
            Section("diagnostics", "Diagnostics", list(exhibits.diagnostics(fits, level))),
        ]
        return [section for section in sections if section.exhibits]

    def files(
        self, tables: Sequence[str] = TABLE_FORMATS[:2], figures: Sequence[str] = FIGURE_FORMATS
    ) -> dict[str, bytes]:
        """Every table and figure as a file of its own, in each of these formats."""
        for option, asked, known in (
            ("tables", tables, TABLE_FORMATS),
            ("figures", figures, FIGURE_FORMATS),
        ):
            for kind in asked:
                check_choice(option, kind, known)
        return exhibits.as_files((x for s in self._sections for x in s.exhibits), tables, figures)

    def sheets(self) -> dict[str, pd.DataFrame]:
        """The figures for every area, of which the report shows some."""
        if self.estimates is None:
            return {}
        baseline, level, method = self.estimates.scenario(), self.level, self.estimates.method
        found = {"estimates": baseline.tidy(level)}
        if self.below is not None:
            found["estimates"]["probability_below"] = baseline.below(self.below).tidy()[
                "probability"
            ]
        if len(method.scenarios) > 1:
            found["scenarios"] = self.estimates.changes(level=level).tidy()
        if method.by:
            found["subgroups"] = baseline.subgroups(level=level).tidy()
        if self.regions is not None:
            found["regions"] = self.estimates.sum_to(self.regions).tidy(level)
        return found | ({"validation": self.validation.areas()} if self.validation else {})

    @property
    def caveats(self) -> list[str]:
        results: list[Fit | Estimates] = [*self.fits.values(), *filter(None, [self.estimates])]
        facts = (
            getattr(x.content, "facts", ()) for section in self._sections for x in section.exhibits
        )
        simulated = [SIMULATED_NOTE] * any(SIMULATED_NOTE in " ".join(own) for own in facts)
        return list(dict.fromkeys([*simulated, *(x for result in results for x in result.caveats)]))

    def html(self) -> str:
        pages = jinja2.Environment(
            loader=jinja2.PackageLoader("survey_stats.report", "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
        )
        return pages.get_template("report.html.jinja").render(
            title=self.title,
            caveats=self.caveats,
            notes=[self.notes] if isinstance(self.notes, str) else self.notes,
            sections=self._sections,
            version=__version__,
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
