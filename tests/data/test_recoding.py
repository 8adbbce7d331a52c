import numpy as np
import pandas as pd
import pytest

import survey_stats as ss
from survey_stats.core.errors import DataError

NA = None
RAW = pd.DataFrame(
    {
        "stage": ["Ready", "not yet ", "Don't know", "READY", None],
        "band": ["18-24", "65+", "25-64", "65+", "18-24"],
        "code": [1, 2, 99, 2, 1],
        "years": [18, 44.5, 45, 65, np.nan],
    }
)


def plain(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"from": "stage", "yes": "ready", "missing": "don't know"}, [1, 0, NA, 1, NA]),
        ({"from": "stage", "yes": ["Ready"], "no": ["Not yet", "Don't know"]}, [1, 0, 0, 1, NA]),
        ({"from": "band", "values": {"18-24": 21, "25–64": 45, "65+": 74}}, [21, 74, 45, 74, 21]),
        (
            {"from": "code", "values": {"1": "Own", 2: "Rent"}, "missing": [99]},
            ["Own", "Rent", NA, "Rent", "Own"],
        ),
        (
            {"from": "years", "breaks": [45, 65], "levels": ["young", "mid", "old"]},
            ["young", "young", "mid", "old", NA],
        ),
        ({"when": "years >= 45 & band != '25-64'"}, [0, 0, 0, 1, NA]),
        ({"from": "code", "values": {1: "a", 2: "b", 99: np.nan}}, ["a", "b", NA, "b", "a"]),
        ({"compute": "ifelse(years > 60, NA, years)"}, [18, 44.5, 45, NA, NA]),
        ({"compute": "years / 2"}, [9, 22.25, 22.5, 32.5, NA]),
    ],
)
def test_each_way_of_deriving(rule, expected):
    before = RAW.copy()
    assert plain(ss.recode(RAW, {"new": rule}).new) == expected
    pd.testing.assert_frame_equal(RAW, before)
    assert not RAW.attrs


def test_order_reference_and_labels_reach_the_model_table(survey):
    rules = {
        "g": {"levels": ["west", "south", "north"], "reference": "south", "label": "Region"},
        "size": {
            "from": "k",
            "values": {1: "small", 2: "small", 3: "big", 4: "huge"},
            "levels": ["small", "big", "huge"],
            "reference": "huge",
        },
        "large": {"when": "size >= 'big'", "label": "Large home"},
    }
    data = ss.recode(survey, rules)
    assert data.large.tolist() == (survey.k >= 3).tolist()
    rows = [row.cells[:2] for row in ss.logit("y ~ g + large", data).summary().rows]
    assert [row[0] for row in rows] == [
        "Intercept",
        "Region",
        "south",
        "west",
        "north",
        "Large home",
    ]
    assert rows[2][1] == "(reference)"


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (
            {"from": "stage", "yes": ["Redy"]},
            "No row of 'stage' has the answer 'Redy'. Did you mean",
        ),
        ({"from": "stage", "yes": ["Ready"]}, "Don't know.*would count as no"),
        ({"from": "code", "yes": [1]}, "'99', which would count as no"),
        (
            {"from": "band", "values": {"18-24": 1, "25-65": 2, "65+": 3}},
            "'25-64'.*Is '25-65' a misspelling",
        ),
        ({"from": "band", "levels": ["18-24", "65+"]}, "'25-64', which levels does not list"),
        ({"from": "band", "reference": "64+"}, r"Did you mean '65\+'"),
        ({"when": "code > 1"}, "holds 99"),
        ({"from": "code", "breaks": [2]}, "holds 99"),
        ({"from": "bnad"}, "Did you mean 'band'"),
        ({"form": "band"}, "'form' is not a key here. Did you mean 'from'"),
        ({"from": "code", "yes": [1], "values": {1: 2}}, "choose one of"),
        ({"from": "code", "yes": [1], "no": ["1", 2]}, "listed twice"),
    ],
)
def test_a_rule_that_would_lose_or_misplace_answers_is_refused(rule, message):
    with pytest.raises(ss.SurveyStatsError, match=message):
        ss.recode(RAW, {"new": rule})


# Rows: one box, both boxes, none, don't know, skipped, a box beside "none".
TICKS = np.array(
    [[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0], [0, 1, 1, 0]]
)
WORDS = ["TV", "Radio", "None of these", "Don't know"]
BOXES = {"none": "none", "dont_know": "dk"}


def boxes(ticked, unticked):
    columns = ["tv", "radio", "none", "dk"]
    return pd.DataFrame(
        {
            name: [ticked or WORDS[j] if t else unticked for t in TICKS[:, j]]
            for j, name in enumerate(columns)
        }
    )


@pytest.mark.parametrize(
    ("ticked", "unticked", "options"),
    [
        (None, "Blank", {}),
        (None, None, {}),
        (1, 0, {}),
        (1, None, {}),
        ("Yes", "No", {}),
        (True, False, {}),
        (1, 2, {"ticked": 1}),
    ],
)
def test_tick_boxes_in_every_usual_coding(ticked, unticked, options):
    rules = {way: {way: ["tv", "radio"], **BOXES, **options} for way in ("any_of", "count_of")}
    data = ss.recode(boxes(ticked, unticked), rules, missing=["Don't know"])
    assert plain(data.any_of) == [1, 1, 0, NA, NA, NA]
    assert plain(data.count_of) == [1, 2, 0, NA, NA, NA]
    assert "1 rows ticked boxes that contradict" in str(ss.sample_flow(data))


def test_without_a_none_box_no_tick_is_no_and_an_unknown_box_is_unknown():
    data = pd.DataFrame({"a": [0, 1, np.nan, np.nan], "b": [0, 0, 1, 0]})
    data = ss.recode(data, {way: {way: ["a", "b"]} for way in ("any_of", "count_of")})
    assert (plain(data.any_of), plain(data.count_of)) == ([0, 1, 1, NA], [0, 1, NA, NA])


def test_a_dont_know_box_blanked_by_reading_never_becomes_no(tmp_path):
    rule = {"heard": {"any_of": ["tv", "radio"], "dont_know": "dk"}}
    boxes(None, "Blank").to_csv(tmp_path / "marked.csv", index=False)
    assert (
        plain(ss.recode(ss.read(tmp_path / "marked.csv", missing="Don't know"), rule).heard)[3]
        is NA
    )
    boxes(None, None).to_csv(tmp_path / "empty.csv")
    with pytest.raises(DataError, match="look like unticked"):
        ss.recode(ss.read(tmp_path / "empty.csv", missing="Don't know"), rule)


def test_boxes_of_unclear_coding_are_refused():
    with pytest.raises(DataError, match="unclear what a tick is"):
        ss.recode(boxes(1, 2), {"heard": {"any_of": ["tv", "radio"]}})


def test_the_sample_flow_accounts_for_every_row(survey):
    data = survey.assign(
        age=survey.age.mask(survey.index < 10), x=survey.x.mask(survey.index % 50 == 0)
    )
    kept = ss.recode(data, keep={"Over 30": "age > 30", "Not west": "g != 'west'"}).iloc[5:]
    flow = ss.sample_flow(ss.logit("y ~ x", kept)).tidy()
    older = data[data.age > 30]
    east = older[older.g != "west"]
    assert flow.left.tolist() == [
        400,
        390,
        len(older),
        len(east),
        len(east) - 5,
        east.x.iloc[5:].count(),
    ]
    assert flow.step.tolist()[1:4] == [
        "Unknown whether: Over 30",
        "Keep: Over 30",
        "Keep: Not west",
    ]
    assert flow.removed.sum() == 400 - flow.left.iloc[-1]


def test_femas_information_boxes(shared):
    raw = ss.read(shared / "data/nhs/nhs2023.csv", missing=["Don't know"])
    rule = {
        "any_of": [f"dis_awareness_{c}" for c in "abcdefghijkl"],
        "none": "dis_awareness_m",
        "dont_know": "dis_awareness_n",
    }
    informed = ss.recode(raw, {"informed": rule}).informed
    assert ((informed == 0).sum(), informed.isna().sum()) == (714, 241)


@pytest.mark.parametrize(
    ("a", "b", "options"),
    [
        ([1, 0, 0], [0, 0, -99], {}),
        (["Yes", "No", "No"], ["No", "No", "Don't know"], {}),
        (["Radio", None, None], [None, "Refused", None], {}),
        (["Radio", None, None], ["Left alone"] * 3, {}),
        (["Radio", None, None], [None, "TV", None], {"ticked": ["Radio", "Television"]}),
    ],
)
def test_a_stray_answer_in_a_box_that_nobody_ticked_is_no_tick(a, b, options):
    with pytest.raises(DataError, match="The box 'b' holds"):
        ss.recode(pd.DataFrame({"a": a, "b": b}), {"heard": {"any_of": ["a", "b"], **options}})


def test_a_boxs_own_missing_answers_reach_the_count():
    data = pd.DataFrame({"a": ["TV", "Refused", None], "b": [0, 0, 0]})
    rules = {"a": {"missing": "Refused"}, "count": {"count_of": ["a", "b"]}}
    assert plain(ss.recode(data, rules)["count"]) == [1, NA, 0]


def test_a_filter_may_drop_missing_codes_but_not_keep_them():
    assert len(ss.recode(RAW, keep="code < 90")) == 4
    with pytest.raises(DataError, match="holds 99"):
        ss.recode(RAW, keep="code >= 2")
