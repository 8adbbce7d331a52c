"""The report: one HTML file that needs nothing else to open."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import jinja2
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
from survey_stats.report import exhibits
from survey_stats.report.exhibits import Exhibit


class Section(NamedTuple):
    anchor: str
    title: str
    exhibits: list[Exhibit]
    lead: str = ""


def _area_sections(
    estimates: Estimates, highlight: Sequence[object], level: float
) -> Iterator[Section]:
    names = estimates.population.names
    table = estimates.tidy(level).set_axis(names.index).sort_values("estimate", kind="stable")
    chosen = [estimates.population.find(area) for area in highlight]
    chosen = list(dict.fromkeys(chosen or table.index[[0, len(table) // 2, -1]]))
    lowest, highest = (
        f"{percent(table['estimate'].iloc[i])} in {names[table.index[i]]}" for i in (0, -1)
    )
    spread = f"Across {len(table):,} areas the estimates run from {lowest} to {highest}."
    title = "Chosen areas" if highlight else "The lowest, middle and highest areas"
    yield Section("chosen", title, exhibits.chosen_areas(estimates, chosen, level))
    yield Section(
        "ranking",
        "All areas, ranked",
        exhibits.all_areas(estimates, chosen if highlight else [], level),
        spread if len(table) > 1 else f"The estimate is {lowest}.",
    )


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

    def __post_init__(self) -> None:
        check_level(self.level)
        if not isinstance(self.fits, Mapping):
            raise OptionError('The fits are a dict by name, such as {"Main model": fit}.')

    @cached_property
    def _sections(self) -> list[Section]:
        fits, level = self.fits, self.level
        highlight = [self.highlight] if isinstance(self.highlight, str) else self.highlight
        sections = [
            *(_area_sections(self.estimates, highlight, level) if self.estimates else ()),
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
