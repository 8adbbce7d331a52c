"""What policy asks of the draws. Each answer is a frame for all the areas, and a table for some."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from survey_stats.core import limits
from survey_stats.core.answers import yes_no
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, check_level
from survey_stats.core.settings import settings
from survey_stats.display.cells import Number, fixed, interval, level_text, percent
from survey_stats.display.result import Figures
from survey_stats.display.table import Row, Span, Table
from survey_stats.estimation.uncertainty import summarise_draws
from survey_stats.models.units import Unit
from survey_stats.population.direct import Respondents, weighted_means
from survey_stats.population.engine import SOURCES, Sums
from survey_stats.population.poststratification import Poststratification
from survey_stats.population.scenarios import BASELINE

if TYPE_CHECKING:
    from survey_stats.population.estimates import Areas, Estimates

ASSOCIATION = (
    "A scenario shows what goes with a different share in the survey, all else equal. It is an "
    "association, not proof that changing the share would cause this change."
)


def _share(row: Any) -> tuple[str, str]:
    return percent(row.estimate), interval(
        percent(row.conf_low), percent(row.conf_high), "{} to {}"
    )


def _points(*figures: float) -> tuple[str, str]:
    estimate, low, high = (fixed(100 * x, 1) for x in figures)
    return estimate, interval(low, high, "{} to {}")


def chance(p: float) -> str:
    """A thousand draws cannot show certainty."""
    if np.isnan(p):
        return ""
    return "over 99%" if p > 0.99 else "under 1%" if p < 0.01 else Number.of(p, f"{p:.0%}")


def _answer(estimates: "Estimates", areas: "Areas", frame: pd.DataFrame, shown: Table) -> Figures:
    """``frame`` is indexed by the areas' places."""
    frame = frame.loc[estimates.places(areas)]
    return Figures(
        replace(shown, facts=estimates.caveats), estimates.keyed(frame, frame.index.tolist())
    )


def counts(estimates: "Estimates", areas: "Areas", level: float) -> Figures:
    people, sums, names = (
        estimates.population.people()[:, None],
        estimates.sums,
        estimates.population.names,
    )
    unit, events = str(estimates.population.base.name), sums.events[0, 0]  # type: ignore[union-attr]
    without, having = (
        summarise_draws((people * x).T, level).drop(columns="std_error")
        for x in (sums.people[0, 0] - events, events)
    )
    places, cut = estimates.shown(areas, without["estimate"].to_numpy())

    def cells(row: pd.Series) -> tuple[str, str]:
        estimate, low, high = (fixed(float(f"{x:.3g}")) for x in row)
        return estimate, interval(low, high, "{} to {}")

    rows = tuple(
        Row((names.iloc[a], *cells(without.iloc[a]), *cells(having.iloc[a]))) for a in places
    )
    header = ("Area", *[unit[:1].upper() + unit[1:], f"{level_text(level)} interval"] * 2)
    notes = (f"Counts of {unit}, to three figures. The census total is taken as exact.",)
    shown = Table(
        f"Numbers without and with “{estimates.event}”{cut}",
        header,
        rows,
        notes=notes,
        spans=((Span(""), Span("Without", 2), Span("With", 2)),),
    )
    frame = pd.concat([having.assign(has_event=True), without.assign(has_event=False)])
    return _answer(
        estimates, areas, frame.assign(unit=unit)[["has_event", "unit", *having.columns]], shown
    )


def check_threshold(threshold: Any, unit: Unit) -> None:
    if unit.is_share and not (isinstance(threshold, Real) and 0 < float(threshold) < 1):
        raise OptionError(f"The threshold is a share, as 0.5 is for 50%; got {threshold!r}.")
    if not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise OptionError(f"The threshold is a number; got {threshold!r}.")


def below(estimates: "Estimates", threshold: float, areas: "Areas") -> Figures:
    check_threshold(threshold, estimates.method.quantity.unit)
    shares, names = estimates.shares_in(), estimates.population.names
    frame = pd.DataFrame(
        {"estimate": shares.mean(axis=1), "probability": np.mean(shares < threshold, axis=1)}
    )
    frame["probability"] = frame["probability"].where(frame["estimate"].notna())
    places, cut = estimates.shown(areas)
    rows = tuple(
        Row((names.iloc[a], percent(frame["estimate"][a]), chance(frame["probability"][a])))
        for a in places
    )
    title = f"Probability that “{estimates.event}” is under {level_text(threshold)}{cut}"
    return _answer(estimates, areas, frame, Table(title, ("Area", "Estimate", "Probability"), rows))


def ranks(estimates: "Estimates", areas: "Areas", level: float) -> Figures:
    check_level(level)
    places, names = estimates.places(areas), estimates.population.names
    shares = estimates.shares_in()[places]
    ranked = pd.DataFrame(shares).rank(method="min").to_numpy()
    low, median, high = np.quantile(
        ranked, [(1 - level) / 2, 0.5, (1 + level) / 2], axis=1, method="nearest"
    )
    frame = pd.DataFrame(
        {
            "estimate": shares.mean(axis=1),
            "rank": median,
            "conf_low": low,
            "conf_high": high,
            "lowest": np.where(np.isnan(median), np.nan, np.mean(ranked == 1, axis=1)),
        },
        places,
    )
    shown, cut = (
        (frame.sort_values("estimate").index.tolist(), "")
        if areas is not None
        else estimates.shown(None)
    )
    rows = tuple(
        Row(
            (
                names.iloc[row.Index],
                percent(row.estimate),
                fixed(row.rank),
                interval(fixed(row.conf_low), fixed(row.conf_high), "{} to {}"),
                chance(row.lowest),
            )
        )
        for row in frame.loc[shown].itertuples()
    )
    header = (
        "Area",
        "Estimate",
        "Median rank",
        f"{level_text(level)} interval",
        "Chance of being lowest",
    )
    return _answer(
        estimates,
        areas,
        frame,
        Table(
            f"Ranks among {frame['rank'].count():,} areas, lowest first: {estimates.event}{cut}",
            header,
            rows,
        ),
    )


def differences(estimates: "Estimates", areas: Sequence[object], level: float) -> Figures:
    places, names, shares = (
        estimates.places(areas),
        estimates.population.names,
        estimates.shares_in(),
    )
    if len(places) < 2:
        raise OptionError("Differences need two or more areas.")
    limits.SCENARIOS.check(len(places) * (len(places) - 1) // 2, "Comparing all these pairs")
    first, second = np.array(list(combinations(places, 2))).T
    gaps = shares[first] - shares[second]
    frame = summarise_draws(gaps.T, level).assign(higher=np.heaviside(gaps, 0).mean(axis=1))
    rows = tuple(
        Row(
            (
                names.iloc[a],
                names.iloc[b],
                *_points(row.estimate, row.conf_low, row.conf_high),
                chance(row.higher),
            )
        )
        for a, b, row in zip(first, second, frame.itertuples(), strict=True)
    )
    header = (
        "Area",
        "Minus",
        "Points",
        f"{level_text(level)} interval",
        "Chance that it is higher",
    )
    frame.insert(0, "minus", names.index[second])
    return Figures(
        Table(
            f"Differences between areas: {estimates.event}", header, rows, estimates.caveats, stub=2
        ),
        estimates.keyed(frame, first.tolist()),
    )


def subgroups(estimates: "Estimates", areas: "Areas", level: float) -> Figures:
    method, names = estimates.method, estimates.population.names
    if method.by is None:
        raise OptionError("Subgroups need by= in ss.simulate.")
    people, parts = estimates.sums.people[0].mean(axis=-1), []
    for g, name in enumerate(method.levels, 1):
        parts.append(
            summarise_draws(estimates.shares_in(0, g).T, level).assign(size=people[g] / people[0])
        )
        parts[-1].insert(0, method.by, name)
    frame, (places, cut), rows = pd.concat(parts), estimates.shown(areas), []
    for a in places:
        rows.append(Row((names.iloc[a],), "heading"))
        rows += [
            Row((name, percent(row.size), *_share(row)), "indented")
            for name, row in zip(method.level_names, frame.loc[[a]].itertuples(), strict=True)
        ]
    header = (
        method.record.label(method.by),
        "Share of the area",
        "Estimate",
        f"{level_text(level)} interval",
    )
    notes = (
        "The gaps between subgroups are learnt from the survey, and may differ between places.",
    )
    return _answer(
        estimates,
        areas,
        frame,
        Table(f"Subgroups: {estimates.event}{cut}", header, tuple(rows), notes=notes),
    )


def _set_shares(estimates: "Estimates", scenario: str) -> tuple[list[str], dict[str, Floats]]:
    """What a scenario does in each area: in words, and as columns."""
    method, words, columns = estimates.method, [], dict[str, Floats]()
    for t, target in enumerate(method.targets):
        if target.scenario == scenario != BASELINE:
            before, after = estimates.sums.reached[:, t]
            name = method.record.label(target.variable) + f" ({target.level})" * (
                yes_no([target.level]) != [1]
            )
            words.append(
                [f"{name}: {x:.0%} to {y:.0%}" for x, y in zip(before, after, strict=True)]
            )
            columns |= {f"{target.variable}_baseline": before, f"{target.variable}_scenario": after}
    return list(map("; ".join, zip(*words, strict=True))), columns


def changes(estimates: "Estimates", areas: "Areas", level: float) -> Figures:
    scenarios, names = estimates.method.scenarios, estimates.population.names
    if len(scenarios) == 1:
        raise OptionError("There are no scenarios. Pass scenarios= to ss.simulate.")
    baseline, parts, words = estimates.shares_in(), [], {}
    for k, name in enumerate(scenarios[1:], 1):
        shares, (words[name], columns) = estimates.shares_in(k), _set_shares(estimates, name)
        change = summarise_draws((shares - baseline).T, level).set_axis(
            ["change", "change_error", "change_low", "change_high"], axis=1
        )
        keys = pd.DataFrame({"scenario": name, "baseline": baseline.mean(axis=1)})
        parts.append(
            pd.concat([keys, summarise_draws(shares.T, level), change], axis=1).assign(**columns)
        )
    frame, (places, cut), rows = pd.concat(parts), estimates.shown(areas), []
    for a, first in zip(
        places, summarise_draws(baseline[places].T, level).itertuples(), strict=True
    ):
        rows += [Row((names.iloc[a],), "heading"), Row((BASELINE, "", *_share(first)), "indented")]
        rows += [
            Row(
                (
                    row.scenario,
                    words[row.scenario][a],
                    *_share(row),
                    *_points(row.change, row.change_low, row.change_high),
                ),
                "indented",
            )
            for row in frame.loc[[a]].itertuples()
        ]
    ends = f"{level_text(level)} interval"
    header = ("Scenario", "From the baseline share", "Estimate", ends, "Change in points", ends)
    shown = Table(
        f"Scenarios: {estimates.event}{cut}",
        header,
        tuple(rows),
        notes=(ASSOCIATION, *estimates.notes()),
        stub=2,
    )
    return _answer(estimates, areas, frame, shown)


def trend(before: "Estimates", after: "Estimates", areas: "Areas", level: float) -> Figures:
    start, end, names = str(before.method.wave), str(after.method.wave), after.population.names
    if start == end:
        raise OptionError(f"A trend needs two waves, but both are {start!r}.")
    earlier, later = before.shares_in(), after.shares_in()
    change = later - earlier
    frame = summarise_draws(change.T, level).assign(
        start=earlier.mean(axis=1),
        end=later.mean(axis=1),
        rose=np.heaviside(change, 0).mean(axis=1),
    )
    frame[after.method.waves.column] = f"{start} to {end}"  # type: ignore[union-attr]
    places, cut = after.shown(areas, frame["estimate"].to_numpy())
    rows = tuple(
        Row(
            (
                names.iloc[row.Index],
                percent(row.start),
                percent(row.end),
                *_points(row.estimate, row.conf_low, row.conf_high),
                chance(row.rose),
            )
        )
        for row in frame.loc[places].itertuples()
    )
    ends = f"{level_text(level)} interval"
    header = ("Area", start, end, "Change in points", ends, "Chance that it rose")
    event = after.event.replace(f", in {end}", "", 1)
    title = f"Change from {start} to {end}: {event}{cut}"
    notes = ("A change in how the question or the survey was run would show as a change too.",)
    return _answer(after, areas, frame, Table(title, header, rows, notes=notes))


def versus_direct(regions: "Estimates", respondents: Respondents, level: float) -> Figures:
    names = regions.population.names
    of_row = regions.population.territory.index.of_rows(
        respondents.region_of_row(regions.population.area)
    )
    counts = np.bincount(of_row[(of_row >= 0) & ~np.isnan(respondents.y)], minlength=len(names))
    shown = counts >= settings.min_cell
    direct, error = weighted_means(respondents.y, of_row, len(names), respondents.sample)
    frame = summarise_draws(regions.shares_in().T, level).assign(
        direct=np.where(shown, direct, np.nan),
        direct_error=np.where(shown, error, np.nan),
        respondents=counts,
    )
    rows = tuple(
        Row(
            (
                names.iloc[row.Index],
                *_share(row),
                percent(row.direct),
                fixed(100 * row.direct_error, 1),
                fixed(row.respondents),
            )
        )
        for row in frame[shown].sort_values("respondents", ascending=False).itertuples()
    )
    ends = f"{level_text(level)} interval"
    header = ("Area", "Model", ends, "Survey", "Its standard error", "Respondents")
    notes = (
        "The survey's figure is its respondents' weighted share, which is not adjusted to the "
        f"population. Those from fewer than {settings.min_cell} respondents are left out.",
    )
    title = f"The model and the survey, by {regions.population.area}: {regions.event}"
    return _answer(regions, None, frame, Table(title, header, rows, notes=notes))


def _explained(shares: Floats, alone: Sums) -> Floats:
    """The squared correlation of each area's draws with those in which one source alone varies."""
    x, y = (
        z - z.mean(axis=1, keepdims=True) for z in (alone.events[0, 0] / alone.people[0, 0], shares)
    )
    sizes = np.sum(x**2, axis=1) * np.sum(y**2, axis=1)
    return np.asarray(np.sum(x * y, axis=1) ** 2 / (sizes + 1e-300) * (x.std(axis=1) > 1e-7))


def sources(estimates: "Estimates", made: Poststratification, areas: "Areas") -> Figures:
    """Plain variances would not add up: places' effects err against the intercept."""
    places, names = estimates.places(areas), estimates.population.names
    kinds, wave = SOURCES[: 3 if made.plan.modelled else 2], estimates.method.wave
    shares = estimates.shares_in()[places]
    frame = pd.DataFrame(
        {kind: _explained(shares, made.varying(wave, places, kind)) for kind in kinds[::2]}, places
    )
    frame["place"] = (1 - frame.sum(axis=1)).clip(lower=0)
    frame = frame.div(frame.sum(axis=1), axis=0).reindex(columns=SOURCES, fill_value=0.0)
    frame["std_error"] = shares.std(axis=1, ddof=1)
    shown, cut = estimates.shown(areas)
    rows = tuple(
        Row(
            (
                names.iloc[a],
                fixed(100 * frame["std_error"][a], 1),
                *(percent(frame[kind][a]) for kind in kinds),
            )
        )
        for a in shown
    )
    header = (
        "Area",
        "SD in points",
        *["Coefficients", "Place", "Modelled predictors"][: len(kinds)],
    )
    notes = (
        "Coefficients and modelled predictors get the share of the variance that their draws "
        "explain. Place has the rest.",
    )
    return _answer(
        estimates, areas, frame, Table(f"Sources of uncertainty{cut}", header, rows, notes=notes)
    )
