"""State and county names to FIPS codes. A name that fits no county, or two, is never guessed."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import answer_key, answer_text
from survey_stats.core.errors import DataError, OptionError, check_choice, closest
from survey_stats.core.provenance import Provenance
from survey_stats.geography.us.gazetteer import County, Gazetteer, county_code

UNKNOWN = "unknown"


class PlaceError(DataError):
    """Some places could not be matched. ``problems`` lists them all, with their row counts."""

    def __init__(self, problems: pd.DataFrame) -> None:
        self.problems = problems
        lines = [
            f"  {row.place!r} ({row.rows:,} rows): {row.reason}" for row in problems.itertuples()
        ]
        rest = [f"  and {len(lines) - 60:,} more"] if len(lines) > 60 else []
        remedy = (
            f'Settle each with a FIPS code or "{UNKNOWN}", as in '
            f'settle={{"{problems.place.iloc[0]}": '
            f'"{UNKNOWN}"}}, or pass unmatched="{UNKNOWN}" for them all. Rows of unknown county '
            "keep their state."
        )
        super().__init__(
            "\n".join(["These places match no single county:", *lines[:60], *rest, remedy])
        )


def _own_areas(areas: pd.DataFrame | None) -> list[County]:
    if areas is None:
        return []
    columns = [frames.column(areas, name, "areas") for name in ("fips", "county", "state")]
    rows = pd.concat(columns, axis=1).dropna().drop_duplicates().itertuples(index=False)
    return [
        County(county_code(code) or answer_text(code), str(name), str(state))
        for code, name, state in rows
    ]


def _settled(settle: Mapping[str, object], gazetteer: Gazetteer) -> dict[str, County | None]:
    if not isinstance(settle, Mapping):
        raise OptionError('settle= is a dict, such as {"St. Louis, Missouri": "29189"}.')
    choices: dict[str, County | None] = {}
    for place, choice in settle.items():
        code = county_code(choice) or answer_text(choice)
        if choice is not None and answer_key(choice) != UNKNOWN and code not in gazetteer.by_code:
            raise OptionError(
                f"{place!r} is settled as {choice!r}, which is neither a county's FIPS code nor "
                f'"{UNKNOWN}".'
            )
        name, comma, state = str(place).rpartition(",")
        spelt = f"{name.strip()}, {gazetteer.state(state) or state.strip()}" if comma else place
        choices[answer_key(spelt.lstrip(", ") if comma else gazetteer.state(place) or spelt)] = (
            gazetteer.by_code.get(code)
        )
    return choices


def _reason(name: str, state: str | None, found: list[County], gazetteer: Gazetteer) -> str:
    if found:
        return "could be " + " or ".join(
            f"{c}" if state else f"{c} in {c.state}" for c in found[:6]
        )
    if code := county_code(name):
        owner = gazetteer.by_code.get(code)
        return f"this code is {owner} in {owner.state}" if owner else "no county has this code"
    options = {county.name: county for county in gazetteer.in_state[state or ""]}
    name = name.removesuffix(" County")
    near = [option for option in options if name.casefold() in option.casefold()] or closest(
        name, options
    )
    return "no such county" + (f"; closest is {options[near[0]]}" if near else "")


def fips(
    data: pd.DataFrame,
    *,
    county: str = "county",
    state: str | None = None,
    settle: Mapping[str, object] | None = None,
    unmatched: str = "error",
    areas: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Add a ``fips`` column of five-digit county codes, and spell out the states.

    Parameters
    ----------
    county
        The column of counties: names with or without "County", "County, State", or FIPS codes.
    state
        The column of state names, abbreviations or codes. By default ``state``, if there is one.
    settle
        Your decisions, such as ``{"St. Louis, Missouri": "29189"}``. "unknown" leaves the county
        missing and keeps the state.
    unmatched
        "error" lists the places that need settling; "unknown" leaves them all missing.
    areas
        Further counties, in columns ``fips``, ``county`` and ``state``.

    Examples
    --------
    >>> survey = pd.DataFrame({"state": ["FL", "Maryland"], "county": ["miami dade", "Baltimore"]})
    >>> fips(survey, settle={"Baltimore, Maryland": 24510})[["state", "fips"]].to_dict("list")
    {'state': ['Florida', 'Maryland'], 'fips': ['12086', '24510']}
    """
    data = frames.as_frame(data)
    check_choice("unmatched", unmatched, ["error", UNKNOWN])
    data = frames.respelt(data, [county, state or "state"])
    if "fips" in data.columns and county != "fips":
        raise DataError(
            "The data already have a fips column. Rename it, or check it with county='fips'."
        )
    state = state or ("state" if "state" in data.columns else None)
    gazetteer = Gazetteer(
        _own_areas(areas if areas is None else frames.as_frame(areas, "The areas"))
    )
    choices = _settled(settle or {}, gazetteer)
    given = [
        frames.as_answers(frames.column(data, name) if name else pd.Series([""] * len(data)))
        for name in (county, state)
    ]
    texts = [frames.per_answer(answers, answers.categories, "") for answers in given]
    rows, places = pd.MultiIndex.from_arrays(texts).factorize()

    codes, states, problems, unknown = [], [], [], []
    for (name, state_text), count in zip(places, np.bincount(rows), strict=True):
        head, comma, tail = name.rpartition(",")
        if (
            comma
            and gazetteer.state(tail)
            and gazetteer.state(state_text or tail) == gazetteer.state(tail)
        ):
            name, state_text = head.strip(), tail
        in_state = gazetteer.state(state_text)
        place = ", ".join(filter(None, (name, in_state or state_text)))
        found = gazetteer.candidates(name, in_state) if in_state or not state_text else []
        if answer_key(place) in choices:
            found = list(filter(None, [choices[answer_key(place)]]))
        elif state_text and not in_state:
            near = closest(state_text, gazetteer.in_state)
            problems.append(
                (place, count, "no such state" + (f"; closest is {near[0]}" if near else ""))
            )
        elif name and len(found) != 1:
            problems.append((place, count, _reason(name, in_state, found, gazetteer)))
        codes.append(found[0].code if len(found) == 1 else None)
        states.append(found[0].state if len(found) == 1 else in_state)
        unknown.append(len(found) != 1)
    table = pd.DataFrame(problems, columns=["place", "rows", "reason"])
    if problems and unmatched == "error":
        raise PlaceError(table.groupby(["place", "reason"], as_index=False).sum())

    record = Provenance.of(data)
    if without := int(np.sum(np.array(unknown, dtype=bool)[rows])):
        record = record.noting(
            f"{without:,} rows have a county that is blank, ambiguous or unmatched."
        )
    result = data.assign(
        **{state or "state": np.array(states, dtype=object)[rows]},
        fips=np.array(codes, dtype=object)[rows],
    )
    result.attrs["unmatched"] = table.to_dict("records")
    return record.attach(result)
