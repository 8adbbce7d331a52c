"""Populations, area estimates and reports, for 300 counties and for 3,000."""

from collections.abc import Callable
from functools import partial
from typing import Any

import survey_stats as ss
from speed import census_mirror
from speed.case import Case, Job
from speed.inputs import TRAITS, Inputs, Size
from survey_stats.geography.us.census.tables import TABLES

Work = Callable[[], object]

SCENARIOS = {f"{share:.0%} informed": {"informed": share} for share in (0.55, 0.6)}


def _case(name: str, job: Job, also: tuple[str, ...] = (), superlinear: str = "") -> Case:
    return Case(name, job, size=Size(rows=7000), grows="areas", also=also, superlinear=superlinear)


def _of_estimates(ask: Callable[[Any], object]) -> Job:
    return lambda x: partial(ask, x.estimates)


def _population(x: Inputs) -> Work:
    geography = ss.Geography(["state"], noun="county")
    return partial(
        ss.Population.from_margins, x.margins, area="fips", total="adults", geography=geography
    )


def _read_census(x: Inputs) -> Work:
    path = x.folder / "age.json"
    path.write_text(census_mirror.reply(x, list(TABLES["B01001"].columns("B01001").values())))
    return partial(ss.read_census, path)


def _fetch_census(x: Inputs) -> Work:
    return partial(
        ss.fetch_census, 2022, url=census_mirror.started(x), cache=x.folder, refresh=True
    )


def _scenarios(x: Inputs) -> Work:
    scenarios = SCENARIOS | {"Five points more": {"informed": ss.shift(0.05)}}
    options = {"scenarios": scenarios, "by": ["tenure", "band"]}
    fit, counties = x.area_fit, x.counties
    return lambda: ss.simulate(fit, counties, seed=1, **options).changes().tidy()


def _levels(x: Inputs) -> Work:
    fit, counties = ss.ologit("stage ~ sex + education + tenure", x.survey), x.counties

    def work() -> object:
        levels = ss.simulate(fit, counties, seed=1)
        return ss.by_level(levels.outcome(levels.levels[-1])).tidy()

    return work


def _indicators(x: Inputs) -> Work:
    other = ss.simulate(ss.logit("informed ~ sex + tenure", x.survey), x.counties, seed=1)
    both = {"Prepared": x.estimates, "Informed": other}
    return lambda: ss.indicators(both).tidy()


def _monte_carlo(x: Inputs) -> Work:
    fit = ss.logit("prepared ~ sex + education + informed", x.survey)
    return partial(ss.monte_carlo, fit, x.counties, shares={"informed": 0.5})


def _report(ending: str) -> Job:
    def job(x: Inputs) -> Work:
        fits, estimates = {"Logit": x.census_fit}, x.estimates
        path = x.folder / f"report.{ending}"
        return lambda: ss.Report("Simulated", fits, estimates).save(path, overwrite=True)

    return job


CASES = [
    _case("Population", _population, also=("Geography",)),
    _case("Population.joint", lambda x: partial(x.counties.joint, list(TRAITS)[:3])),
    _case("read_census", _read_census),
    _case("fetch_census", _fetch_census),
    _case("simulate", lambda x: partial(ss.simulate, x.census_fit, x.counties, seed=1)),
    _case("simulate: three scenarios with subgroups", _scenarios, also=("shift",)),
    _case("simulate: an outcome's levels", _levels, also=("by_level",)),
    _case("Estimates.tidy", _of_estimates(lambda found: (found.tidy(), found.subgroups().tidy()))),
    _case(
        "Estimates.priorities",
        _of_estimates(lambda found: found.priorities(top=10, weight="risk").tidy()),
    ),
    _case(
        "Estimates.ranks",
        _of_estimates(lambda found: found.ranks().tidy()),
        superlinear="Each draw's areas are sorted, which grows as n log n: 14 times here.",
    ),
    _case("Estimates.geojson", _of_estimates(lambda found: found.geojson())),
    _case("indicators", _indicators),
    _case(
        "validate",
        lambda x: partial(ss.validate, x.census_fit, x.counties, least=10, progress=False),
    ),
    _case("monte_carlo", _monte_carlo),
    _case("Report: HTML", _report("html")),
    _case("Report: Word", _report("docx")),
    _case("Report: PDF", _report("pdf")),
]
