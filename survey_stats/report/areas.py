"""The tables and figures of a report that are about areas."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from survey_stats.core.errors import listing
from survey_stats.display.cells import Number, fixed, interval, level_text, percent
from survey_stats.display.table import Row, Table
from survey_stats.geography.outlines import Boundaries
from survey_stats.population import figures
from survey_stats.population.estimates import Estimates
from survey_stats.population.questions import chance
from survey_stats.population.validation_result import Validation
from survey_stats.report import briefs, maps
from survey_stats.report.findings import Findings
from survey_stats.report.pages import Block, Exhibit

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
    if estimates.population.is_counted:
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
    yield Exhibit("areas-all", replace(estimates.summary(level), notes=()))
    if below is not None:
        yield Exhibit("areas-below", estimates.below(below, marked or None).summary())
    if regions is not None:
        summed = estimates.sum_to(regions)
        table = summed.summary(level, list(summed.draws.mean().sort_values().index))
        yield Exhibit(
            "areas-regions",
            replace(
                table,
                title=f"{table.title}, by {summed.population.area}",
                notes=table.notes[len(estimates.method.notes) + 1 :],
            ),
        )


def scenarios(estimates: Estimates, areas: list[object], level: float) -> Iterator[Exhibit]:
    if len(estimates.method.scenarios) == 1:
        return
    caption = (
        "Each scenario uses the same draws as the baseline, so a change is known better than the "
        "overlap of the curves suggests."
    )
    if estimates.population.is_counted and len(estimates.population) > 1:
        together = estimates.sum_to().changes(level=level).summary()
        yield Exhibit(
            "areas-scenarios-together",
            replace(together, title=f"{together.title}, all together", notes=()),
        )
    changes = estimates.changes(areas, level).summary()
    yield Exhibit("areas-scenarios", replace(changes, notes=changes.notes[:1]))
    yield Exhibit(
        "areas-scenario-densities", figures.distributions(estimates, areas, level), caption
    )


def trends(estimates: Estimates, areas: list[object], level: float) -> Iterator[Exhibit]:
    if estimates.has_trend:
        yield Exhibit("areas-trend", estimates.trend(areas=areas, level=level).summary())


def validation(
    result: Validation | None, estimates: Estimates | None, level: float
) -> Iterator[Exhibit]:
    if result is None:
        return
    yield Exhibit("areas-validation", result.summary())
    if len(result.areas()):
        caption = (
            f"Each point is a left-out area with {result.least} or more respondents. On the dotted "
            "line, the two agree."
        )
        yield Exhibit("areas-left-out", result.plot(), caption)
    if estimates is not None and estimates.region:
        yield Exhibit("areas-direct", estimates.versus_direct(level=level).summary())


def two_maps(findings: Findings, boundaries: Boundaries, marked: list[object]) -> Iterator[Block]:
    estimates, (_, many), names = (
        findings.estimates,
        findings.nouns,
        findings.estimates.population.names,
    )
    means, (low, high) = 100 * findings.shares.mean(axis=1), 100 * findings.ends(findings.shares)
    if not np.isfinite(means[sorted(boundaries.drawn)]).any():
        yield (
            f"There is no map, since none of these {many} has a known boundary. A GeoJSON file can "
            "give them."
        )
        return
    absent = [name for a, name in enumerate(names) if a not in boundaries.drawn]
    lacking = f" Without a boundary, and so not drawn: {listing(absent, 10)}." * bool(absent)
    share, reach = (
        f"Share who {findings.are(True)}",
        f"Half the width of the {level_text(findings.level)} interval, in points",
    )
    for name, values, colours, label, form, caption in (
        (
            "areas-map",
            means,
            briefs.colours(findings),
            share,
            "{:g}%",
            f"Darker {many} have a {findings.need}er share.",
        ),
        (
            "areas-map-uncertainty",
            (high - low) / 2,
            "Purples",
            reach,
            "±{:g}",
            f"Darker {many} are less certain.",
        ),
    ):
        figure = maps.area_map(
            boundaries,
            values,
            colours,
            label,
            form,
            estimates.caveats,
            estimates.population.positions(marked),
        )
        ends = [
            f"{values[a]:.0f} in {names.iloc[a]}"
            for a in dict.fromkeys([np.nanargmin(values), np.nanargmax(values)])
        ]
        alt = (
            f"Map of {(drawn := len(boundaries.drawn)):,} {findings.nouns[drawn > 1]}. {label}"
            f"{', in percent' * ('%' in form)}: {'from ' * (len(ends) > 1)}{' to '.join(ends)}."
        )
        yield Exhibit(
            name, figure, f"{caption}{lacking} {boundaries.credit}".strip(), alt, detailed=True
        )


def every_area(findings: Findings) -> Exhibit:
    estimates, (one, _), order = findings.estimates, findings.nouns, findings.by_need
    names, (low, high) = estimates.population.names, findings.ends(findings.shares)
    ends = (interval(percent(a), percent(b), "{} to {}") for a, b in zip(low, high, strict=True))
    columns = {
        one.capitalize(): list(names),
        "Code": list(map(str, names.index)),
        "Estimate": list(map(percent, findings.shares.mean(axis=1))),
        f"{level_text(findings.level)} interval": list(ends),
        f"Chance of being {findings.worst_words}": [
            Number.of(p, chance(p).replace("under ", "<").replace("over ", ">"))
            for p in findings.chances
        ],
    }
    if findings.has_totals:
        columns[f"{findings.unit[:1].upper()}{findings.unit[1:]} who {findings.in_need}"] = [
            fixed(float(f"{x:.3g}")) for x in findings.needy(estimates).mean(axis=1)
        ]

    if findings.respondents is not None:
        columns["Respondents"] = list(map(fixed, findings.respondents))
    rows = tuple(Row(tuple(column[a] for column in columns.values())) for a in order)
    title = f"Share who {findings.are(True)}"
    return Exhibit(
        "",
        Table(
            title,
            tuple(columns),
            rows,
            estimates.caveats,
            ("Those most likely to be in need come first.",),
        ),
        detailed=True,
    )


def sheets(
    estimates: Estimates, level: float, below: float | None, regions: Regions
) -> dict[str, pd.DataFrame]:
    baseline = estimates.scenario()
    found = {"estimates": baseline.tidy(level)}
    if below is not None:
        found["estimates"]["probability_below"] = baseline.below(below).tidy()["probability"]
    if len(estimates.method.scenarios) > 1:
        found["scenarios"] = estimates.changes(level=level).tidy()
    if estimates.method.by:
        found["subgroups"] = baseline.subgroups(level=level).tidy()
    if estimates.has_trend:
        found["trend"] = baseline.trend(level=level).tidy()
    if regions is not None:
        found["regions"] = estimates.sum_to(regions).tidy(level)
    return found
