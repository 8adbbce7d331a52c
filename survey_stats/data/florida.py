"""Two simulated waves of a preparedness survey in Florida's 67 counties, with known county shares.

The counties' names and codes are real, and their numbers of adults are of about the right size.
Their make-up, their risk, every place effect and every respondent are invented. Being prepared
follows the county paper's coefficients.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from survey_stats.core import limits, seeds
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.provenance import Provenance, Step
from survey_stats.data import county_paper as paper
from survey_stats.data.florida_counties import AGES, LEVELS, counties, make_up

WAVES = ("2023", "2025")
_REGION_EFFECTS = {
    "Panhandle": 0.6,
    "North": -0.6,
    "Central": -0.4,
    "Tampa Bay": 0.0,
    "Southwest": 0.3,
    "Southeast": 0.0,
}
_COUNTY_SD = 0.3
"""Both are lasting place effects, in log-odds."""
_FEWEST_ADULTS = 15_000
"""The survey does not reach smaller counties."""
_AT_ONCE = 2048
_SHARED = 0.7
"""The correlation between two indicators' county effects."""


class _Indicator(NamedTuple):
    intercept: float
    strength: float
    """The multiple of the paper's coefficients."""
    renting: float
    rise: float
    """The change in log-odds between the waves, everywhere."""
    further_rise: Mapping[str, float]
    """What some regions add to that."""


_INDICATORS = {
    "prepared": _Indicator(
        intercept=-2.4,
        strength=1.0,
        renting=-0.7,
        rise=0.2,
        further_rise={"Southwest": 0.9, "Tampa Bay": 0.7},
    ),
    "plan": _Indicator(intercept=-1.9, strength=0.7, renting=-0.3, rise=0, further_rise={}),
    "supplies": _Indicator(
        intercept=-0.6, strength=0.6, renting=-0.7, rise=0, further_rise={"Southeast": -0.8}
    ),
}


@dataclass(frozen=True)
class FloridaExample:
    """Simulated respondents in two waves, simulated margins, and the shares behind them.

    `florida` returns one.

    Parameters
    ----------
    survey
        A row for each respondent, with their ``wave``.
    margins
        Each county's adults at each level of each variable, for `Population.from_margins`. Its
        attributes are ``county``, ``state``, ``region`` and ``simulated_risk``, from 0 to 100.

    Examples
    --------
    >>> list(florida().truth.columns)
    ['prepared', 'plan', 'supplies']
    """

    survey: pd.DataFrame
    margins: pd.DataFrame
    _truth: Callable[[], pd.DataFrame] = field(repr=False)

    @cached_property
    def truth(self) -> pd.DataFrame:
        """The true share of each indicator, by wave and FIPS code."""
        return self._truth()


def _margins(areas: pd.DataFrame, shares: Mapping[str, Floats]) -> pd.DataFrame:
    places = areas[["fips", "county", "state", "region", "simulated_risk"]]
    cells = [("adults", "total"), *((name, x) for name, levels in LEVELS.items() for x in levels)]
    adults = areas[["adults"]].to_numpy()
    counts = np.hstack([adults, *((adults * shares[name]).round(1) for name in LEVELS)])
    variable, level = (list(x) * len(areas) for x in zip(*cells, strict=True))
    table = places.loc[places.index.repeat(len(cells))]
    table = table.assign(variable=variable, level=level, count=counts.ravel())
    return table.sort_values("fips", kind="stable", ignore_index=True)


def _log_odds(indicator: _Indicator) -> Floats:
    """An axis for each variable, with age in single years."""
    effects = {
        name: indicator.strength * np.array([figures[1] for figures in levels.values()])
        for name, levels in paper.LEVELS.items()
    }
    effects["tenure"] = np.array([0, indicator.renting])
    effects["age"] = indicator.strength * paper.AGE_SLOPE * (AGES - AGES[0])
    return np.asarray(indicator.intercept + reduce(np.add.outer, (effects[x] for x in LEVELS)))


def _true_shares(log_odds: Floats, place: Floats, shares: Mapping[str, Floats]) -> Floats:
    """The variables are independent within a county, so each is averaged over in turn."""
    found = []
    for a, shift in enumerate(place):
        chances = expit(log_odds + shift)
        for name in reversed(LEVELS):
            chances = chances @ shares[name][a]
        found.append(chances)
    return np.array(found)


def _truth(
    places: Mapping[str, Floats], shares: Mapping[str, Floats], index: pd.Index
) -> pd.DataFrame:
    """``places`` has each indicator's effects, waves by counties."""
    columns = {}
    for name, place in places.items():
        log_odds = _log_odds(_INDICATORS[name])
        columns[name] = np.concatenate([_true_shares(log_odds, own, shares) for own in place])
    return pd.DataFrame(columns, index)


def _drawn_levels(rng: np.random.Generator, shares: Floats, home: Ints) -> Ints:
    """Each respondent's, by their county's shares. In blocks, as everyone's shares are a lot."""
    blocks = np.split(home, range(_AT_ONCE, len(home), _AT_ONCE))
    return np.concatenate([rng.multinomial(1, shares[own]).argmax(axis=1) for own in blocks])


def _texts(levels: Sequence[str], codes: Ints) -> pd.api.extensions.ExtensionArray:
    return pd.array(list(levels), dtype="str").take(codes)


def florida(seed: int = 1, respondents: int = 1500) -> FloridaExample:
    """Simulate two waves of a survey in Florida, which never reaches the smallest counties.

    The indicators are ``prepared``, ``plan`` and ``supplies``. Nothing in it is a fact about
    Florida. The counties are the same for every seed; their effects and respondents are fresh.

    Parameters
    ----------
    seed
        The same seed gives the same survey.
    respondents
        How many rows each wave has.

    Returns
    -------
    FloridaExample
        The respondents as ``survey``, the counties' long ``margins``, and each indicator's true
        share in each wave and county as ``truth``.

    Examples
    --------
    >>> example = florida(seed=1)
    >>> example.survey["wave"].value_counts().to_dict(), example.margins["fips"].nunique()
    ({'2023': 1500, '2025': 1500}, 67)
    """
    limits.check_count("respondents", respondents, least=1)
    rng = seeds.stream(seed, "Florida survey")
    areas = counties()
    shares = make_up(areas)
    margins = _margins(areas, shares)
    # From here age is in single years, spread evenly within its band.
    widths = [high - low + 1 for low, high in paper.AGE_BANDS.values()]
    shares["age"] = np.repeat(shares["age"] / widths, widths, axis=1)

    chance = np.sqrt(areas["adults"]) * (areas["adults"] >= _FEWEST_ADULTS)
    wave = np.repeat(np.arange(len(WAVES)), respondents)
    home = rng.choice(len(areas), len(wave), p=chance / chance.sum())
    drawn = {name: _drawn_levels(rng, shares[name], home) for name in LEVELS}
    survey = areas.loc[home, ["state", "county"]].reset_index(drop=True)
    survey.insert(0, "wave", pd.Categorical.from_codes(wave, list(WAVES), ordered=True))

    regional = areas["region"].map(_REGION_EFFECTS).to_numpy(float)
    common = rng.normal(0, _COUNTY_SD * np.sqrt(_SHARED), len(areas))
    places = {}
    for name, indicator in _INDICATORS.items():
        particular = rng.normal(0, _COUNTY_SD * np.sqrt(1 - _SHARED), len(areas))
        lasting = regional + common + particular
        further = np.array([indicator.further_rise.get(region, 0) for region in areas["region"]])
        place = np.array([lasting, lasting + indicator.rise + further])
        log_odds = _log_odds(indicator)
        chances = expit(log_odds[tuple(drawn.values())] + place[wave, home])
        survey[name] = _texts(["No", "Yes"], (rng.random(len(wave)) < chances).astype(int))
        places[name] = place
    for name, levels in LEVELS.items():
        survey[name] = AGES[drawn[name]] if name == "age" else _texts(levels, drawn[name])

    steps = (Step("Simulated respondents in two waves", len(survey)),)
    index = pd.MultiIndex.from_product([WAVES, areas["fips"]], names=["wave", "fips"])
    return FloridaExample(
        survey=Provenance(steps=steps, simulated=True, time="wave").attach(survey),
        margins=Provenance(simulated=True).attach(margins),
        _truth=partial(_truth, places, shares, index),
    )
