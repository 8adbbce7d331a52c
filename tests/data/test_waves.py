import pandas as pd
import pytest

import survey_stats as ss
from survey_stats.core.errors import DataError


def stacked(old, new):
    return ss.stack({"old": pd.DataFrame({"q": old}), "new": pd.DataFrame({"Q": new})}).q


def ordered(*levels):
    return pd.Categorical(levels, levels, ordered=True)


def test_waves_that_mean_the_same_are_merged():
    assert stacked(["Agree", "Neutral"], ["agree "]).tolist() == ["Agree", "Neutral", "Agree"]
    assert stacked(["Yes", "No"], [True, None]).tolist() == [1, 0, 1, pd.NA]
    assert stacked([1, 2], [2.5]).tolist() == [1, 2, 2.5]
    merged = stacked(ordered("Low", "High"), ordered("Low", "Medium", "High"))
    assert list(merged.cat.categories) == ["Low", "Medium", "High"] and merged.cat.ordered


def test_a_wave_that_all_refused_in_is_not_said_to_have_gone_unasked():
    answers = pd.DataFrame({"y": [1.0, 4, 2, 8], "x": [1, 2, 3, 5]})
    refused = ss.recode(answers.assign(x="Refused"), missing=["Refused"])
    both = ss.stack({"2019": answers[["y"]], "2021": refused, "2023": answers})
    flow = ss.sample_flow(ss.linear("y ~ X", both)).tidy()
    assert flow["step"].tolist()[1:] == ["Not asked in 2019: X", "No answers in 2021: X"]
    assert flow["left"].tolist() == [12, 8, 4]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ([0, 1], [1, 2], "from 0 to 1 in old, but from 1 to 2 in new"),
        ([1, 2, 3], ["Low", "High"], "numbers in old, but words in new"),
        (
            ["Agree a lot", "No"],
            ["Strongly agree", "No"],
            "'Agree a lot' only in old, and 'Strongly agree' only in new",
        ),
        (ordered("Low", "High"), ordered("High", "Low"), "different orders"),
    ],
)
def test_different_codings_are_refused(old, new, message):
    with pytest.raises(DataError, match=message):
        stacked(old, new)


def test_a_study_trains_on_one_wave_and_tests_on_the_next(survey, tmp_path):
    survey[:250].assign(unused=1).to_csv(tmp_path / "old.csv", index=False)
    later = (
        survey[250:]
        .assign(g=survey.g.str[0], unused="words")
        .rename(columns={"g": "zone", "x": "X"})
    )
    later[["y", "X", "zone", "unused"]].to_stata(tmp_path / "new.dta", write_index=False)
    (tmp_path / "study.toml").write_text(
        """title = "Waves"
        [survey.waves]
        2022 = { file = "old.csv" }
        2023.file = "new.dta"
        2023.variables.g = { from = "zone", values = { n = "north", s = "south", w = "west" } }
        [classifiers.c]
        formula = "y ~ x + g"
        models = "logistic"
        test = "wave == 2023"
        [formats]
        figures = []"""
    )
    found = ss.run_study(tmp_path / "study.toml", tmp_path / "out").analyses["classifiers.c"]
    expected = ss.classify("y ~ x + g", survey[:250], models="logistic", test=survey[250:])
    pd.testing.assert_frame_equal(found.tidy(), expected.tidy())
