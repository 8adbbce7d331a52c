import numpy as np
import pandas as pd
import pytest

import survey_stats as ss
from survey_stats.core.errors import DataError

RNG = np.random.default_rng(1)
FIVE, ELEVEN = RNG.integers(1, 6, 400), RNG.integers(0, 11, 400)
INCOME = RNG.lognormal(10.8, 1, 400).round()


def holding(values, *others):
    rows = np.concatenate([others, values[len(others) :]])
    return pd.DataFrame({"q": rows, "y": np.resize([0, 1, 1], len(rows))})


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (FIVE, [9] * 40),
        (FIVE, [-9] * 12 + [-8] * 9 + [-5]),
        (ELEVEN, [-1] * 15),
        (INCOME, [9999999] * 6),
        (RNG.integers(1, 8, 400), [9] * 3),
        (RNG.integers(1, 5, 400), [7, 8, 8, 9]),
        (RNG.integers(-3, 4, 400), [-9] * 2),
        (RNG.integers(0, 21, 400) * 5, [-1] * 9 + [998]),
        (RNG.integers(18, 90, 400), [98] * 3 + [99] * 4),
        (np.append(INCOME, 800_000), [999_998, 999_999]),
    ],
)
def test_undeclared_codes_are_refused_by_name_and_flagged(values, codes):
    data, distinct = holding(values, *codes), sorted(set(codes))
    assert ss.codebook(data).tidy().likely_missing[0] == distinct
    with pytest.raises(DataError, match=f"holds {', '.join(map(str, distinct))} in"):
        ss.logit("y ~ q", data)
    with pytest.raises(DataError, match=f"holds .?{distinct[0]}"):
        ss.recode(data, {"scale": {"mean_of": ["q"]}})
    assert ss.logit("y ~ q", ss.recode(data, missing=distinct)).nobs == len(data) - len(codes)


@pytest.mark.parametrize(
    ("values", "extremes"),
    [
        (RNG.integers(-3, 30, 400), [-7]),
        (RNG.normal(2, 1.8, 400).round(1), [-8]),
        (RNG.uniform(0.2, 6, 400).round(1), [-8]),
        (RNG.poisson(1.2, 400), [8]),
        (RNG.integers(-5, 6, 400), []),
        (RNG.integers(-1, 2, 400), []),
        (RNG.choice([-1, 1], 400), []),
        (RNG.choice([-2, -1, 1, 2], 400), []),
        (RNG.choice([1, 3, 5, 7, 9], 400), []),
        (RNG.choice([0, 1, 2, 3, 4, 5, 7], 400), []),
        (np.arange(1, 1000), []),
    ],
)
def test_real_values_are_fitted(values, extremes):
    data = holding(values, *extremes)
    assert ss.logit("y ~ q", data).nobs == len(data)
    assert ss.codebook(data).tidy().likely_missing[0] == []


def test_nhanes_health_status(shared):
    data = ss.read(shared / "data/surveys/nhanes2.dta")
    design = {"weights": "finalwgt", "strata": "strata", "cluster": "psu"}
    with pytest.raises(DataError, match="'hlthstat' holds 8 in 14 rows"):
        ss.logit("diabetes ~ hlthstat", data, **design)
    fit = ss.logit("diabetes ~ hlthstat", ss.recode(data, missing={"hlthstat": 8}), **design)
    assert fit.params["hlthstat"] == pytest.approx(0.862, abs=5e-4)


def test_a_saved_fit_opens_whatever_the_rule_now_says_of_its_rows(monkeypatch, tmp_path):
    with monkeypatch.context() as earlier:
        earlier.setattr("survey_stats.designs.sample.screen_formula", lambda *_: None)
        fit = ss.logit("y ~ q", holding(FIVE, *[9] * 40))
    opened = ss.load(fit.save(tmp_path / "a.fit"))
    assert ss.effects(opened).tidy().equals(ss.effects(fit).tidy())
