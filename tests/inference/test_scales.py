import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import survey_stats as ss

POINTS = {
    "dis_stepshelp": ["Not at all", "Very little", "Somewhat", "Quite a bit", "A great deal"],
    "dis_confidence": [
        "Extremely confident",
        "Moderately confident",
        "Somewhat confident",
        "Slightly confident",
        "Not at all confident",
    ],
    "dis_perception": ["Unlikely", "Likely", "Very likely"],
}
AGREE = ["Disagree", "Neither", "Agree"]


def test_alpha_and_item_statistics_match_r_psych(core, in_r):
    """Confidence is coded from the top, and keyed in reverse. Some answers are missing."""
    rules = {
        name: {"values": dict(zip(x, range(1, 6), strict=False))} for name, x in POINTS.items()
    }
    rules["efficacy"] = {
        "mean_of": list(POINTS),
        "reverse": "dis_confidence",
        "points": [1, 2, 3, 4, 5],
    }
    found, r = ss.reliability(ss.recode(core, rules)), in_r["reliability"]
    assert_allclose(found.tidy()[["alpha", "standardised"]].iloc[0], r["alpha"], rtol=1e-9)
    assert_allclose(found.tidy()[["conf_low", "conf_high"]].iloc[0], r["feldt"], rtol=1e-4)
    assert_allclose(
        found.items()[["item_total", "alpha_without"]].T, [r["r_drop"], r["without"]], rtol=1e-9
    )


def test_a_construct_is_the_mean_of_enough_answers():
    raw = pd.DataFrame(
        {
            "a": ["Agree", "agree ", None],
            "b": ["Disagree", "Refused", None],
            "c": ["Neither", None, "Agree"],
        }
    )
    rule = {"mean_of": ["a", "b", "c"], "reverse": "b", "points": AGREE, "missing": "Refused"}
    assert_allclose(ss.recode(raw, {"s": rule}).s, [8 / 3, np.nan, np.nan])
    assert_allclose(ss.recode(raw, {"s": rule | {"least": 1}}).s, [8 / 3, 3, 3])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"mean_of": ["a", "b"], "reverse": "a"}, "reversing needs them"),
        ({"mean_of": ["a", "b"], "reverse": "c", "points": [1, 2]}, "mean_of lacks"),
        ({"mean_of": ["a", "c"]}, "'99', far from"),
        ({"mean_of": ["a", "c"], "points": [1, 2, 3]}, "'99', which points"),
        ({"mean_of": ["a", "text"]}, "as points"),
        ({"mean_of": ["a", "b"], "least": 3}, "from 1 to 2"),
    ],
)
def test_a_doubtful_scale_is_refused(rule, message):
    raw = pd.DataFrame({"a": [1, 2, 3], "b": [3, 2, 1], "c": [1, 2, 99], "text": AGREE})
    with pytest.raises(ss.SurveyStatsError, match=message):
        ss.recode(raw, {"s": rule})


def test_a_forgotten_reverse_key_is_pointed_out():
    found = ss.reliability(ss.examples.intention(), {"media": [f"media{j}" for j in range(1, 8)]})
    assert "'media3' goes against" in str(found)


def chain(rows, seed):
    a, e, f, w = np.random.default_rng(seed).normal(size=(4, rows))
    b = 0.6 * a + 0.8 * e
    return pd.DataFrame(
        {"a": a, "b": 10 * b, "c": 0.5 * b + 0.2 * a + np.sqrt(0.59) * f, "w": np.exp(w / 2)}
    )


def test_paths_are_standardised_regressions_and_their_products():
    data = chain(500, 1)
    model = ss.paths(["c ~ a + b", "b ~ a"], data)
    z = (data - data.mean()) / data.std()
    last, first = smf.ols("c ~ a + b", z).fit(), smf.ols("b ~ a", z).fit()
    table = model.tidy().set_index(["outcome", "variable", "part"]).estimate.sort_index()
    indirect = first.params.a * last.params.b
    assert_allclose(
        table["c", "a"][["direct", "indirect", "total"]],
        [last.params.a, indirect, last.params.a + indirect],
    )
    assert model.r_squared == pytest.approx({"b": first.rsquared, "c": last.rsquared})
    with pytest.raises(ss.SurveyStatsError, match="loop"):
        ss.paths(["a ~ c", "c ~ b", "b ~ a"], data)


def test_weighted_total_effects_have_honest_errors():
    rows = pd.concat(
        [
            ss.paths(["b ~ a", "c ~ a + b"], chain(400, s), weights="w")
            .total_effects("c")
            .loc[["a"]]
            for s in range(200)
        ]
    )
    assert rows.estimate.mean() == pytest.approx(0.5, abs=0.01)
    assert rows.std_error.mean() == pytest.approx(rows.estimate.std(), rel=0.12)
