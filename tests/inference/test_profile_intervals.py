"""Effects and shares that rest on a weakly determined rho. All rows are simulated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import survey_stats as ss

A, B = "a ~ z", "b ~ a"
ENDS = ["conf_low", "conf_high"]


def simulated(slope, rows=1500, seed=3):
    rng = np.random.default_rng(seed)
    z, (first, other) = rng.integers(3, size=rows) - 1, rng.normal(size=(2, rows))
    a = slope * z + first > 0
    b = -0.3 + 0.5 * a + 0.4 * first + np.sqrt(0.84) * other > 0
    return pd.DataFrame({"z": z, "a": a, "b": b}, dtype=int)


@pytest.fixture(scope="module")
def weak():
    return ss.biprobit(A, B, simulated(0.2))


def exact_deviance(fit, effect):
    """With the effect held fixed, by a general optimiser and Owen's formula for the orthants."""
    cells = fit.spec.sample.data.value_counts().reset_index()
    first, second = 2 * cells.a - 1, 2 * cells.b - 1

    def deviance(free):
        treated = special.ndtri(np.clip(special.ndtr(free[2]) + effect, 1e-9, 1 - 1e-9))
        h = first * (free[0] + free[1] * cells.z)
        k = second * np.where(cells.a, treated, free[2])
        r = first * second * np.tanh(free[3])
        p = (special.ndtr(h) + special.ndtr(k) - (h * k < 0)) / 2
        for u, v in ((h, k), (k, h)):
            p -= special.owens_t(u, (v - r * u) / (u * np.sqrt(1 - r**2)))
        return 2 * (fit.llf - cells["count"] @ np.log(p.clip(1e-300)))

    start = fit.params[["a:Intercept", "a:z", "b:Intercept", "athrho"]]
    return optimize.minimize(deviance, start).fun


def test_the_interval_and_test_are_the_likelihood_ratios(weak):
    found = ss.effects(weak, variables="a").tidy().iloc[0]
    for end in found[ENDS]:
        assert exact_deviance(weak, end) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.05)
    assert found.statistic**2 == pytest.approx(exact_deviance(weak, 0), abs=0.02)


def test_the_p_value_agrees_with_the_interval(weak):
    found = ss.effects(weak, variables="a")
    touching = found.tidy(level=1 - found.tidy().p_value[0])
    assert touching[ENDS].abs().min(axis=None) < 1e-4


def test_every_output_has_the_same_interval_and_says_how(weak):
    effect = ss.effects(weak, variables="a")
    difference = ss.predictions(weak, at={"a": [0, 1]}).differences()
    for other in (difference, ss.diagnose(weak)):
        assert_allclose(other.tidy()[ENDS][:1], effect.tidy()[ENDS])
    for view in (effect, difference, ss.diagnose(weak), ss.table(effect)):
        text = " ".join(str(view).split())
        assert "profile" in text and "rho is weakly determined" in text
    assert "rho is weakly determined" in effect.tidy().note[0]
    assert "profile" in effect.plot().axes[0].get_xlabel()


def test_statas_interval_is_there_by_name_and_for_a_strong_fit(weak):
    strong = ss.biprobit(A, B, simulated(1.5, rows=5000))
    stata = ss.effects(weak, variables="a", outcome="b", as_stata=True)
    for found in (stata, ss.effects(strong, variables="a")):
        row = found.tidy().iloc[0]
        assert row.conf_high - row.estimate == pytest.approx(1.959964 * row.std_error)
    assert stata.tidy().std_error[0] == ss.effects(weak, variables="a").tidy().std_error[0]


def test_copying_rows_within_clusters_does_not_narrow_the_interval(weak):
    people = weak.spec.sample.data.rename_axis("person").reset_index()
    copied = ss.biprobit(A, B, pd.concat([people] * 3), cluster="person")
    once, thrice = (ss.effects(fit, variables="a").tidy()[ENDS] for fit in (weak, copied))
    assert_allclose(thrice, once, atol=0.02)


def test_the_boundary_has_an_interval_and_no_standard_error():
    fits = (ss.biprobit(A, B, simulated(0.03, rows=300, seed=seed)) for seed in range(20))
    fit = next(fit for fit in fits if fit.at_boundary)
    found = ss.effects(fit, variables="a")
    row = found.tidy().iloc[0]
    assert row.conf_low < row.estimate < row.conf_high and np.isnan(row.std_error)
    assert "at the boundary" in str(ss.table(found, show="interval"))


def test_a_corrected_share_takes_in_every_rho_that_the_data_allow():
    rows = simulated(0.15)
    fit = ss.heckprobit("b ~ 1", A, rows.assign(b=rows.b.where(rows.a == 1)))
    share = fit.average()
    at_ends = fit.sensitivity(list(np.clip(fit.rho_interval(0.9), -0.99, 0.99))).estimate
    assert at_ends.between(share.conf_low, share.conf_high).all()
    assert_allclose(ss.diagnose(fit).tidy().loc[0, ENDS].tolist(), share[ENDS])
    assert_allclose(ss.predictions(fit).tidy().loc[0, ENDS].tolist(), share[ENDS], atol=0.002)
