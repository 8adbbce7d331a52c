"""ZIP codes to counties, through a crosswalk. One that is split between them is not guessed."""

import re

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.arrays import Mask
from survey_stats.core.errors import DataError, OptionError, check_choice, listing
from survey_stats.core.provenance import Provenance
from survey_stats.designs.survey import keeps_design
from survey_stats.geography.us.gazetteer import SUCCESSORS, Gazetteer, county_code

_COUNTS = ("poppt", "pop20", "pop10", "pop2k", "population")
_SHARES = ("zpoppct", "res_ratio", "afact", "share")
_COLUMNS = {
    "ZIP codes": ("zcta5", "zcta", "zip", "geoid_zcta5_20"),
    "county codes": ("fips", "geoid", "county", "geoid_county_20"),
    "people in each part": (*_COUNTS, *_SHARES),
}
_ZIP = re.compile(r"([0-9]{3,5})(?:[- ]?[0-9]{4})?")
_LOW_ZIPS = ("Puerto Rico", "Virgin Islands")
"""Their ZIP codes are below 01000, so a spreadsheet cuts them to three digits."""


def _zips(column: pd.Series) -> np.ndarray:
    """Five digits, from ZIP+4 too and with lost zeros put back; "" for anything else."""
    answers = frames.as_answers(column)
    found = (_ZIP.fullmatch(answer) for answer in answers.categories)
    padded = np.array([x[1].zfill(5) if x else "" for x in found], str)
    return frames.per_answer(answers, padded, "")


def _without_prefixes(column: pd.Series, states: np.ndarray) -> tuple[np.ndarray, Mask]:
    """The ZIP codes, and the rows whose three digits may be only the start of one."""
    answers = frames.as_answers(column)
    zips = _zips(column)
    short = frames.per_answer(answers, [len(x) == 3 for x in answers.categories], False)
    confirmed = pd.Series(states, dtype="str").str.endswith(_LOW_ZIPS).to_numpy(bool)
    prefix = short.astype(bool) & (zips != "") & ~confirmed
    if prefix.sum() > np.sum(zips != "") / 2:
        raise DataError(
            f"Column {column.name!r} holds three-digit ZIP prefixes, such as "
            f"{answers[prefix][0]!r}, and a prefix spans many counties. If they are Puerto Rico's "
            "ZIP codes without their zeros, give a column of states as state=."
        )
    return np.where(prefix, "", zips), prefix


def _check_shares(parts: pd.DataFrame, name: str) -> None:
    """Shares of each county say nothing of where a ZIP code's people live."""
    whole = 100 if parts["people"].max() > 1.5 else 1
    of_zip, of_county = (
        np.isclose(parts.groupby(key)["people"].sum(), whole, rtol=0.02).mean()
        for key in ("zip", "fips")
    )
    if of_county > max(of_zip, 0.5):
        raise DataError(
            f"The crosswalk's {name!r} holds shares of each county, as in HUD's county-to-ZIP "
            "file. Shares of each ZIP code are needed: use the ZIP-to-county file."
        )


def _parts(crosswalk: pd.DataFrame, gazetteer: Gazetteer) -> pd.DataFrame:
    crosswalk = frames.as_frame(crosswalk, "The crosswalk")
    given = {str(name).casefold(): name for name in crosswalk.columns}
    if "arealand_part" in given and given.keys().isdisjoint((*_COUNTS, *_SHARES)):
        raise DataError(
            "The crosswalk gives land areas and lacks people, as the Census Bureau's 2020 ZCTA "
            "file does. Use its 2010 file, Geocorr's, or HUD's ZIP-to-county file."
        )
    found = []
    for what, names in _COLUMNS.items():
        present = [name for name in names if name in given]
        if not present:
            raise DataError(f"The crosswalk needs a column of {what}: one of {listing(names)}.")
        found.append(crosswalk[given[present[0]]])
    zips, counties, people = found
    codes = counties.map(county_code).replace(SUCCESSORS)
    if codes.isna().any() or not frames.is_numeric(people) or people.isna().any():
        raise DataError(
            f"In the crosswalk, {counties.name!r} must hold five-digit county codes, and "
            f"{people.name!r} numbers, in every row."
        )
    parts = pd.DataFrame({"zip": _zips(zips), "fips": codes, "people": people})
    parts = parts[parts["zip"] != ""].groupby(["zip", "fips"], as_index=False).sum()
    if str(people.name).casefold() in _SHARES:
        _check_shares(parts, str(people.name))
    states = {code: gazetteer.state(code) for code in parts["fips"].str[:2].unique()}
    return parts.assign(state=parts["fips"].str[:2].map(states))


def _main(parts: pd.DataFrame, by: str, least: float) -> pd.Series:
    """For each place, the county or state that holds enough of its people."""
    sums = parts.groupby(["place", by])["people"].sum() + 1e-9
    shares = sums / sums.groupby("place").transform("sum")
    return sums[shares >= least].reset_index(by)[by]


@keeps_design
def zip_counties(
    data: pd.DataFrame,
    crosswalk: pd.DataFrame,
    *,
    zip: str = "zip",
    state: str | None = None,
    least: float = 0.8,
    mismatched: str = "error",
) -> pd.DataFrame:
    """Add ``fips`` from ZIP codes, or fill its gaps, and check each ZIP against the state.

    Parameters
    ----------
    data
        The survey, with a row for each respondent. It is not changed.
    crosswalk
        A row for each part of a ZIP, such as the Census Bureau's ZCTA file or HUD's.
    zip
        The column of ZIP codes. They may be ZIP+4, or have lost their leading zeros.
    state
        The column of states; by default ``state``. Where it is blank or absent, the ZIP gives it.
    least
        The share of a ZIP's people, within the respondent's state, that its county must hold.
    mismatched
        "error" lists the ZIPs that lie outside their state; "unknown" leaves their county missing.

    Returns
    -------
    DataFrame
        The data with ``fips``, which is missing where the county is not known, and with the
        states' full names.

    Examples
    --------
    >>> parts = pd.DataFrame({"zip": [2134, 33101], "fips": [25025, 12086], "share": [1, 1]})
    >>> zip_counties(pd.DataFrame({"zip": ["2134", "33101-0001"]}), parts)["fips"].tolist()
    ['25025', '12086']
    """
    data = frames.as_frame(data)
    check_choice("mismatched", mismatched, ["error", "unknown"])
    if not (isinstance(least, int | float) and 0.5 < least <= 1):
        raise OptionError(f"least is a share above 0.5, and at most 1; got {least!r}.")
    data = frames.respelt(data, [state or "state", "fips"])
    gazetteer = Gazetteer()
    blank = pd.Series(np.nan, data.index)
    said = frames.as_answers(frames.column(data, state) if state else data.get("state", blank))
    if strange := [name for name in said.categories if not gazetteer.state(name)]:
        raise DataError(
            f"These are not states: {listing(strange)}. Recode them, or declare them missing."
        )
    spelt = np.array([gazetteer.state(name) for name in said.categories], str)
    stated = frames.per_answer(said, spelt, "")
    zips, prefix = _without_prefixes(frames.column(data, zip), stated)
    rows, distinct = pd.MultiIndex.from_arrays([zips, stated]).factorize()
    places = distinct.to_frame(index=False, name=["zip", "said"]).rename_axis("place")
    parts = places.reset_index().merge(_parts(crosswalk, gazetteer), on="zip")
    inside = parts[(parts["said"] == "") | (parts["said"] == parts["state"])]
    outside = parts[~parts["place"].isin(inside["place"])].drop_duplicates("place")
    if len(outside) and mismatched == "error":
        pairs = (f"{x.zip} is in {x.state}, not {x.said}" for x in outside.itertuples())
        raise DataError(
            f"{np.isin(rows, outside['place']).sum():,} rows have a ZIP code outside their state: "
            f'{listing(pairs)}. Mend them, or pass mismatched="unknown" to keep only their state.'
        )
    county = _main(inside, "fips", least).reindex(rows).to_numpy(object)
    state_of_zip = _main(inside, "state", least).reindex(rows).to_numpy(object)
    earlier = data.get("fips", blank).map(county_code, na_action="ignore").to_numpy(object)
    fips = np.where(pd.isna(earlier), county, earlier)
    causes = {
        "is blank, or not in the crosswalk": ~np.isin(rows, parts["place"]) & ~prefix,
        "has only three digits": prefix,
        "lies outside their state": np.isin(rows, outside["place"]),
        f"has no county with {least:.0%} of its people": np.isin(rows, inside["place"]),
    }
    counts = {cause: int(np.sum(hit & pd.isna(fips))) for cause, hit in causes.items()}
    notes = (f"{n:,} rows have no county, as their ZIP code {x}." for x, n in counts.items() if n)
    state_codes = pd.Series(fips).dropna().str[:2]
    state_of_county = state_codes.map({x: gazetteer.state(x) for x in state_codes.unique()})
    implied = state_of_county.combine_first(pd.Series(state_of_zip))
    states = np.where(stated == "", implied, stated.astype(object))
    record = Provenance.of(data).noting(*notes)
    return record.attach(data.assign(**{state or "state": states}, fips=fips))
