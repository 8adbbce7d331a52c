"""A report's two maps, of the estimates and of their uncertainty, and their colour scales."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import listing
from survey_stats.geography.outlines import Boundaries
from survey_stats.population.printing import interval_heading
from survey_stats.report import maps
from survey_stats.report.findings import Findings
from survey_stats.report.maps import ColourScale
from survey_stats.report.pages import Block, Exhibit

_NARROWEST = 0.06
"""Of a share, or of the outcome's standard deviation."""


def as_mapped(findings: Findings, values: Floats) -> Floats:
    """A share is mapped in percent."""
    return 100 * values if findings.estimates.unit.is_share else values


def estimate_scale(findings: Findings) -> ColourScale:
    """From light to dark, which any colour vision and a grey printer can follow. Dark is need."""
    colours = "YlGnBu_r" if findings.wording.need == "low" else "YlGnBu"
    if findings.estimates.unit.is_share:
        return ColourScale(colours=colours, narrowest=100 * _NARROWEST, bounds=(0, 100), form="{}%")
    return ColourScale(
        colours=colours,
        narrowest=_NARROWEST * findings.outcome_scale,
        bounds=findings.estimates.bounds,
        form="{}",
    )


def _alt_text(findings: Findings, values: Floats, *, label: str, drawn: int) -> str:
    one, many = findings.nouns
    names = findings.estimates.population.names
    unit = findings.estimates.unit

    def extreme(a: np.intp) -> str:
        figure = f"{values[a]:.0f}" if unit.is_share else unit.text(values[a])
        return f"{figure} in {names.iloc[a]}"

    lowest = np.nanargmin(values)
    highest = np.nanargmax(values)
    span = extreme(lowest) if lowest == highest else f"from {extreme(lowest)} to {extreme(highest)}"
    return f"Map of {drawn:,} {many if drawn > 1 else one}. {label}: {span}."


def two_maps(findings: Findings, boundaries: Boundaries, marked: list[object]) -> Iterator[Block]:
    estimates = findings.estimates
    wording = findings.wording
    unit = estimates.unit
    _, many = findings.nouns
    means = as_mapped(findings, findings.draws.mean(axis=1))
    if not np.isfinite(means[sorted(boundaries.drawn)]).any():
        yield (
            f"There is no map, since none of these {many} has a known boundary. A GeoJSON file can "
            "give them."
        )
        return
    absent = [x for a, x in enumerate(estimates.population.names) if a not in boundaries.drawn]
    lacking = f" Without a boundary, and so not drawn: {listing(absent, 10)}." if absent else ""

    def exhibit(
        name: str, values: Floats, *, scale: ColourScale, label: str, units: str, caption: str
    ) -> Exhibit:
        figure = maps.area_map(
            boundaries,
            values,
            scale=scale,
            label=label,
            caveats=estimates.caveats,
            marked=estimates.population.positions(marked),
        )
        return Exhibit(
            name,
            figure,
            caption=f"{caption}{lacking} {boundaries.credit}".strip(),
            alt=_alt_text(findings, values, label=label + units, drawn=len(boundaries.drawn)),
            detailed=True,
        )

    scale = estimate_scale(findings)
    yield exhibit(
        "areas-map",
        means,
        scale=scale,
        label=wording.heading,
        units=", in percent" if unit.is_share else "",
        caption=f"Darker {many} have a {wording.need}er {unit.average}.",
    )
    low, high = as_mapped(findings, wording.ends(findings.draws))
    half_width = f"Half the width of the {interval_heading(findings.level)}"
    yield exhibit(
        "areas-map-uncertainty",
        (high - low) / 2,
        scale=replace(scale, colours="Purples", bounds=(0, np.inf), form="±{}"),
        label=f"{half_width}, in points" if unit.is_share else half_width,
        units="",
        caption=f"Darker {many} are less certain.",
    )
