"""ZIP codes to counties, through a crosswalk. One that is split between them is not guessed."""

import re

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.errors import DataError, OptionError, check_choice, listing
from survey_stats.core.provenance import Provenance
from survey_stats.geography.us.gazetteer import SUCCESSORS, Gazetteer, county_code

_COLUMNS = {
    "ZIP codes": ("zcta5", "zcta", "zip"),
    "county codes": ("fips", "geoid", "county"),
    "people in each part": ("poppt", "zpoppct", "res_ratio", "population", "share"),
}
_ZIP = re.compile(r"([0-9]{3,5})(?:[- ]?[0-9]{4})?")


def _zips(column: pd.Series) -> np.ndarray:
    """Five digits, from ZIP+4 too and with lost zeros put back; "" for anything else."""
    answers = frames.as_answers(column)
    found = (_ZIP.fullmatch(answer) for answer in answers.categories)
    return frames.per_answer(
        answers, np.array([x[1].zfill(5) if x else "" for x in found], str), ""
    )


def _parts(crosswalk: pd.DataFrame, gazetteer: Gazetteer) -> pd.DataFrame:
    frames.check_frame(crosswalk, "The crosswalk")
    given, found = {str(name).casefold(): name for name in crosswalk.columns}, []
    for what, names in _COLUMNS.items():
        if (name := next((name for name in names if name in given), None)) is None:
            raise DataError(f"The crosswalk needs a column of {what}: one of {listing(names)}.")
        found.append(crosswalk[given[name]])
    codes = found[1].map(county_code).replace(SUCCESSORS)
    if codes.isna().any() or not frames.is_numeric(found[2]) or found[2].isna().any():
        raise DataError(
            f"In the crosswalk, {found[1].name!r} must hold five-digit county codes, and "
            f"{found[2].name!r} numbers, in every row."
        )
    parts = pd.DataFrame({"zip": _zips(found[0]), "fips": codes, "people": found[2]})
    parts = parts[parts["zip"] != ""].groupby(["zip", "fips"], as_index=False).sum()
    states = {code: gazetteer.state(code) for code in parts["fips"].str[:2].unique()}
    return parts.assign(state=parts["fips"].str[:2].map(states))


def _main(parts: pd.DataFrame, by: str, least: float) -> pd.Series:
    """For each place, the county or state that holds enough of its people."""
    sums = parts.groupby(["place", by])["people"].sum() + 1e-9
    return sums[sums / sums.groupby("place").transform("sum") >= least].reset_index(by)[by]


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
    crosswalk
        A row for each part of a ZIP, such as the Census Bureau's ZCTA file or HUD's.
    state
        The column of states; by default ``state``. Where it is blank or absent, the ZIP gives it.
    least
        The share of a ZIP's people, within the respondent's state, that its county must hold.
    mismatched
        "error" lists the ZIPs that lie outside their state; "unknown" leaves their county missing.

    Examples
    --------
    >>> parts = pd.DataFrame({"zip": [2134, 33101], "fips": [25025, 12086], "share": [1, 1]})
    >>> zip_counties(pd.DataFrame({"zip": ["2134", "33101-0001"]}), parts)["fips"].tolist()
    ['25025', '12086']
    """
    frames.check_frame(data)
    check_choice("mismatched", mismatched, ["error", "unknown"])
    if not (isinstance(least, int | float) and 0.5 < least <= 1):
        raise OptionError(f"least is a share above 0.5, and at most 1; got {least!r}.")
    data = frames.respelt(data, [state or "state", "fips"])
    gazetteer, blank = Gazetteer(), pd.Series(np.nan, data.index)
    said = frames.as_answers(frames.column(data, state) if state else data.get("state", blank))
    if strange := [name for name in said.categories if not gazetteer.state(name)]:
        raise DataError(
            f"These are not states: {listing(strange)}. Recode them, or declare them missing."
        )
    spelt = np.array([gazetteer.state(name) for name in said.categories], str)
    given = [_zips(frames.column(data, zip)), frames.per_answer(said, spelt, "")]
    rows, distinct = pd.MultiIndex.from_arrays(given).factorize()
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
    county, home = (
        _main(inside, by, least).reindex(rows).to_numpy(object) for by in ("fips", "state")
    )
    earlier = data.get("fips", blank).map(county_code, na_action="ignore").to_numpy(object)
    fips = np.where(pd.isna(earlier), county, earlier)
    causes = {
        "is blank, or not in the crosswalk": ~np.isin(rows, parts["place"]),
        "lies outside their state": np.isin(rows, outside["place"]),
        f"has no county with {least:.0%} of its people": np.isin(rows, inside["place"]),
    }
    counts = {cause: int(np.sum(hit & pd.isna(fips))) for cause, hit in causes.items()}
    notes = (f"{n:,} rows have no county, as their ZIP code {x}." for x, n in counts.items() if n)
    kept = pd.Series(fips).dropna().str[:2]
    home = kept.map({x: gazetteer.state(x) for x in kept.unique()}).combine_first(pd.Series(home))
    states = np.where(given[1] == "", home, given[1].astype(object))
    record = Provenance.of(data).noting(*notes)
    return record.attach(data.assign(**{state or "state": states}, fips=fips))
