"""The report: which sections it has, and what goes in each."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from survey_stats.core import limits
from survey_stats.core.answers import listed
from survey_stats.core.errors import OptionError, check_choice, check_level, suggestion
from survey_stats.core.provenance import SIMULATED_NOTE
from survey_stats.display.formats import TABLE_FORMATS
from survey_stats.display.plots import FIGURE_FORMATS
from survey_stats.display.table import Displayed
from survey_stats.estimation.fit import Fit
from survey_stats.geography.outlines import Boundaries, GeoJSON
from survey_stats.population.estimates import Estimates
from survey_stats.population.validation_result import Validation
from survey_stats.report import appendix, areas, briefs, exhibits
from survey_stats.report.findings import Findings
from survey_stats.report.pages import Block, Document, Exhibit, ReportSection, Small, file_stem

SECTIONS = {
    "summary": "Summary",
    "maps": "Maps",
    "areas": "All {}",
    "briefs": "Briefs",
    "scenarios": "Scenarios",
    "comparisons": "Comparing {}",
    "validation": "Validation",
    "effects": "Effects",
    "results": "Results",
    "models": "Models",
    "methods": "Appendix: methods",
    "diagnostics": "Appendix: diagnostics",
    "flow": "Appendix: sample flow",
    "record": "Appendix: inputs and versions",
}
Prose = str | Sequence[str]


def check_sections(sections: Sequence[str], text: Mapping[str, Prose]) -> None:
    for name in (name for name in sections if name not in (*SECTIONS, *text)):
        raise OptionError(
            f"There is no section {name!r}, and no text for one of your own. "
            f"{suggestion(name, SECTIONS)}"
        )
    for name in (name for name in text if name not in sections):
        raise OptionError(
            f"The text for {name!r} has no place: list that among the sections. "
            f"{suggestion(name, sections)}"
        )
    if not sections or len(set(sections)) < len(sections):
        raise OptionError("List each section once, and at least one.")


def _paragraphs(prose: Prose) -> list[str]:
    parts = (part for text in listed(prose) for part in re.split(r"\n\s*\n", str(text)))
    return [" ".join(part.split()) for part in parts if part.strip()]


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
    """A policy report, to save as HTML, Word, PDF or Markdown. It holds no respondent's row.

    Parameters
    ----------
    fits
        Models by name. Each gets its table, its diagnostics and its sample flow.
    estimates, validation
        The results of `simulate` and `validate`.
    highlight
        The areas that get a brief. By default the lowest, the middle and the highest.
    wording, need
        What people with the event are, such as "prepared"; and whether it is a "low" or a "high"
        share that needs help.
    notes, text, sections
        Paragraphs under the summary; paragraphs by section; and which sections, in what order.
    results
        Your own tables and figures by name, such as those of `table` and `effects`.
    odds_ratios, ratios
        The names of the logits to show as odds ratios, and of any models to show as their ratios.
    below, regions
        A threshold for `Estimates.below`, and the areas to add up for `Estimates.sum_to`.
    boundaries, boundary_key
        GeoJSON, as a file or a dict, and its property that holds the areas' codes or names. By
        default the maps have the outlines of the population's geography.
    digests, seed
        For the appendix: each input file's SHA-256 by its name, and the seed.

    Examples
    --------
    >>> import survey_stats as ss
    >>> fit = ss.logit("prepared ~ age", ss.examples.preparedness().survey)
    >>> Report("Preparedness", {"Age": fit}).save(getfixture("tmp_path") / "report.docx").name
    'report.docx'
    """

    title: str
    fits: Mapping[str, Fit]
    estimates: Estimates | None = None
    _: KW_ONLY
    validation: Validation | None = None
    highlight: Sequence[object] = ()
    wording: str | None = None
    need: str = "low"
    notes: Prose = ()
    text: Mapping[str, Prose] = field(default_factory=dict)
    sections: Sequence[str] = tuple(SECTIONS)
    level: float = 0.95
    results: Mapping[str, object] = field(default_factory=dict)
    odds_ratios: Collection[str] = ()
    ratios: Collection[str] = ()
    below: float | None = None
    regions: areas.Regions = None
    boundaries: GeoJSON | None = None
    boundary_key: str | None = None
    digests: Mapping[str, str] = field(default_factory=dict)
    seed: int | None = None

    def __post_init__(self) -> None:
        check_level(self.level)
        check_choice("need", self.need, ["low", "high"])
        if not all(isinstance(x, Mapping) for x in (self.fits, self.text, self.results)):
            raise OptionError(
                'The fits, text and results are dicts by name, such as {"Main model": fit}.'
            )
        for name, given, kind, source in (
            *(
                (f"The model {name!r}", fit, Fit, "ss.logit or the like")
                for name, fit in self.fits.items()
            ),
            ("The estimates", self.estimates, Estimates | None, "ss.simulate"),
            ("The validation", self.validation, Validation | None, "ss.validate"),
        ):
            if not isinstance(given, kind):
                raise OptionError(f"{name} must come from {source}; got {type(given).__name__}.")
        check_sections(listed(self.sections), self.text)
        limits.POINTS_NAMED.check(len(listed(self.highlight)), "This report")

    @cached_property
    def _findings(self) -> Findings:
        if self.estimates is None:
            raise OptionError("This needs the report to have estimates, from ss.simulate.")
        return Findings(self.estimates, self.level, self.wording, self.need)

    @cached_property
    def _boundaries(self) -> Boundaries:
        return self._findings.estimates.population.boundaries(self.boundaries, self.boundary_key)

    @cached_property
    def _marked(self) -> list[object]:
        estimates = self._findings.estimates
        return list(
            estimates.population.names.index[estimates.population.positions(self.highlight)]
        )

    @cached_property
    def chosen(self) -> list[object]:
        """The codes of the areas that get a brief."""
        if self.estimates is None:
            return []
        ranked = self.estimates.draws.mean().sort_values(kind="stable").index
        return self._marked or list(dict.fromkeys(ranked[[0, len(ranked) // 2, -1]]))

    @cached_property
    def _briefs(self) -> dict[int, list[Block]]:
        return {}

    def _brief(self, area: object) -> tuple[str, list[Block]]:
        [a] = self._findings.estimates.places([area])
        if a not in self._briefs:
            source = " ".join([f"From “{self.title}”.", *_paragraphs(self.notes)])
            self._briefs[a] = briefs.brief(self._findings, self._boundaries, a, source)
        return self._findings.estimates.population.names.iloc[a], self._briefs[a]

    def _about_areas(self, name: str) -> Iterator[Block]:
        found, level = self._findings, self.level
        match name:
            case "summary":
                yield from (
                    *found.overall(),
                    *found.trend(),
                    *found.priorities(),
                    *found.scenarios(),
                )
                yield from found.trust(self.validation)
            case "maps":
                yield from areas.two_maps(found, self._boundaries, self._marked)
            case "areas":
                yield areas.every_area(found)
            case "scenarios":
                yield from areas.scenarios(found.estimates, self.chosen, level)
            case "comparisons":
                baseline = found.estimates.scenario()
                yield from areas.chosen(baseline, self.chosen, level)
                yield from areas.trends(baseline, self.chosen, level)
                yield from areas.ranking(baseline, self._marked, level, self.below, self.regions)

    def _blocks(self, name: str) -> Iterable[Block]:
        fits, level, estimates = self.fits, self.level, self.estimates
        match name:
            case "validation":
                return areas.validation(self.validation, estimates, level)
            case "effects" | "results":
                own = [x for item in self.results.items() if (x := _exhibit(*item)).section == name]
                return (
                    exhibits.effects(estimates.method, level)
                    if name == "effects" and estimates and not own
                    else own
                )
            case "models":
                return exhibits.summaries(
                    fits, level, odds_ratios=self.odds_ratios, ratios=self.ratios
                )
            case "methods":
                return appendix.methods(fits, estimates, level)
            case "diagnostics":
                return exhibits.diagnostics(fits, level)
            case "flow":
                return exhibits.flows(fits)
            case "record":
                return appendix.record(
                    fits, self.digests, estimates.method.seed if estimates else self.seed
                )
        return self._about_areas(name) if estimates else ()

    def _sections(self) -> Iterator[ReportSection]:
        many, notes = self._findings.nouns[1] if self.estimates else "", _paragraphs(self.notes)
        for i, name in enumerate(listed(self.sections)):
            own, made = _paragraphs(self.text.get(name, ())), list(self._blocks(name))
            blocks = [*made, *own] if name == "summary" else [*own, *made]
            # The notes may be a condition of using the data, so no choice of sections drops them.
            blocks += [] if i else map(Small, notes) if made else notes
            if blocks:
                title = SECTIONS[name].format(many) if name in SECTIONS else name
                yield ReportSection(name if name in SECTIONS else f"own-{i}", title, blocks)
            for k, area in enumerate(self.chosen if name == "briefs" else (), 1):
                place, blocks = self._brief(area)
                yield ReportSection(f"brief-{k}", f"Brief: {place}", blocks, own_page=True)

    @cached_property
    def document(self) -> Document:
        sections = list(self._sections())
        results: list[Fit | Estimates] = [*self.fits.values(), *filter(None, [self.estimates])]
        facts = (getattr(x.content, "facts", ()) for section in sections for x in section.exhibits)
        simulated = [SIMULATED_NOTE] * any(SIMULATED_NOTE in " ".join(own) for own in facts)
        caveats = dict.fromkeys([*simulated, *(x for result in results for x in result.caveats)])
        return Document(self.title, list(caveats), sections)

    @property
    def caveats(self) -> list[str]:
        return list(self.document.caveats)

    def brief(self, area: object) -> Document:
        """One area's page as a document of its own, which has ``save`` too."""
        name, blocks = self._brief(area)
        return Document(
            name, self._findings.estimates.caveats, [ReportSection(file_stem(name), "", blocks)]
        )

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
        shown = (x for section in self.document.sections for x in section.exhibits if x.name)
        own = (_exhibit(*item) for item in self.results.items())
        unlisted = (x for x in own if x.section not in self.sections)
        return exhibits.as_files([*shown, *unlisted], tables, figures)

    def sheets(self) -> dict[str, pd.DataFrame]:
        """The figures for every area, as frames."""
        if self.estimates is None:
            return {}
        found = areas.sheets(self.estimates, self.level, self.below, self.regions)
        return found | ({"validation": self.validation.areas()} if self.validation else {})

    def html(self) -> str:
        return self.document.files("report.html")["report.html"].decode()

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write .html, .docx, .pdf or .md. Any other file of that name needs ``overwrite``."""
        return self.document.save(path, overwrite=overwrite)
