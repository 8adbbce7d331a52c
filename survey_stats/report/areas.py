"""The tables and figures of a report that are about areas."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from survey_stats.display.cells import level_text
from survey_stats.population import figures
from survey_stats.population.estimates import Estimates
from survey_stats.population.validation import Validation
from survey_stats.report.exhibits import Exhibit

Regions = str | Mapping[str, Sequence[object]] | None
_MOST_PAIRED = 6


def chosen(estimates: Estimates, areas: list[object], level: float) -> Iterator[Exhibit]:
    caption = (
        "Each curve is the whole distribution of an area's share: the model's probabilities, "
        "averaged over the area's people, once for each draw of the uncertainty. The line is the "
        f"mean and the shading the {level_text(level)} interval."
    )
    yield Exhibit("areas-chosen", replace(estimates.summary(level, areas), notes=()))
    yield Exhibit("areas-distributions", figures.distributions(estimates, areas, level), caption)
    if estimates.population.totals is not None:
        yield Exhibit("areas-counts", estimates.counts(areas, level).summary())
    if len(areas) > 1:
        yield Exhibit("areas-ranks", estimates.ranks(areas, level).summary())
    if 1 < len(areas) <= _MOST_PAIRED:
        yield Exhibit("areas-differences", estimates.differences(areas, level).summary())
    if estimates.method.by:
        yield Exhibit("areas-subgroups", estimates.subgroups(areas, level).summary())
    if estimates.has_sources:
        yield Exhibit("areas-sources", estimates.sources(areas).summary())


def ranking(
    estimates: Estimates, marked: list[object], level: float, below: float | None, regions: Regions
) -> Iterator[Exhibit]:
    caption = (
        f"Means and {level_text(level)} intervals. Where intervals overlap widely, the order is "
        "not settled."
    )
    yield Exhibit("areas-ranked", figures.ranked_intervals(estimates, marked, level), caption)
    yield Exhibit("areas-all", estimates.summary(level))
    if below is not None:
        yield Exhibit("areas-below", estimates.below(below, marked or None).summary())
    if regions is not None:
        summed = estimates.sum_to(regions)
        in_order = summed.draws.mean().sort_values().index
        yield Exhibit("areas-regions", summed.summary(level, list(in_order)))


def scenarios(estimates: Estimates, areas: list[object], level: float) -> Iterator[Exhibit]:
    if len(estimates.method.scenarios) == 1:
        return
    caption = (
        "Each scenario uses the same draws as the baseline, so a change is known better than the "
        "overlap of the curves suggests."
    )
    if estimates.population.totals is not None and len(estimates.population) > 1:
        together = estimates.sum_to().changes(level=level).summary()
        yield Exhibit("areas-scenarios-together", replace(together, notes=()))
    changes = estimates.changes(areas, level).summary()
    yield Exhibit("areas-scenarios", replace(changes, notes=changes.notes[:1]))
    yield Exhibit(
        "areas-scenario-densities", figures.distributions(estimates, areas, level), caption
    )


def validation(result: Validation | None) -> Iterator[Exhibit]:
    if result is not None:
        caption = "Each point is an area that was left out. On the dotted line, the two agree."
        yield Exhibit("areas-validation", result.summary())
        yield Exhibit("areas-left-out", result.plot(), caption)
