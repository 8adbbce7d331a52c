import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import survey_stats as ss
from survey_stats.core.errors import CollinearityError, FormulaError, OptionError, SeparationError

A, B = "a ~ x + z", "b ~ a + x"


@pytest.fixture(scope="module")
def people(recursive):
    return recursive(200_000)


@pytest.fixture(scope="module")
def fit(people):
    return ss.biprobit(A, B, people)


def test_the_true_parameters_are_recovered_without_profiling(fit):
    assert_allclose(
        (fit.params - [0.2, 0.4, 0.8, -0.3, 0.8, 0.5, np.arctanh(-0.5)]) / fit.bse, 0, atol=3
    )
    assert fit._peaks == ()
    assert "Profile" not in str(fit)


@pytest.mark.parametrize(
    ("outcome", "wanted", "given"),
    [
        (None, "b == 1", "x == x"),
        ("a", "a == 1", "x == x"),
        ("a & ~b", "a > b", "x == x"),
        ("~b & ~a", "a + b == 0", "x == x"),
        ("b | a", "b == 1", "a == 1"),
        ("b|!a", "b == 1", "a == 0"),
        ("a | ~b", "a == 1", "b == 0"),
    ],
)
def test_each_event_is_as_frequent_as_the_latent_model_makes_it(
    outcome, wanted, given, fit, people
):
    near = people[(people.x.between(0.8, 1.2))]
    expected = near.query(given).eval(wanted)
    p = fit.predict(near[["x", "z"]], outcome=outcome)
    assert p[expected.index].mean() == pytest.approx(expected.mean(), abs=3.5 * expected.sem())


def test_a_conditional_share_is_a_ratio_of_sums(recursive):
    people = recursive(300)
    fit = ss.biprobit(A, B, people, weights="w")
    share = (fit.predict(outcome="a & b") @ people.w) / (fit.predict(outcome="a") @ people.w)
    assert fit.average(outcome="b | a")["estimate"] == pytest.approx(share)
    town = ss.Population.from_cells(people[["x", "z", "w"]].assign(town=1), area="town", count="w")
    draws = {
        name: ss.simulate(fit, town, outcome=name, area_sd=0, draws=20)[1]
        for name in ("b | a", "a & b", "a")
    }
    assert_allclose(draws["b | a"], draws["a & b"] / draws["a"])


def test_setting_the_treatment_is_an_intervention(fit, people):
    assert fit.predict(at={"a": 1}).mean() == pytest.approx(people.b1.mean(), abs=0.005)
    assert fit.predict(at={"a": 0}).mean() == pytest.approx(people.b0.mean(), abs=0.005)
    assert_allclose(fit.predict(people.head().assign(a=0)), fit.predict(people.head().assign(a=1)))
    with pytest.raises(OptionError, match="leaves only 'b'"):
        fit.predict(outcome="a & b", at={"a": 1})


@pytest.mark.parametrize("outcome", ["c", "a | a", "a | b | a", "a &", "a + b"])
def test_an_unreadable_event_is_refused(outcome, fit):
    with pytest.raises(OptionError, match=r"\| means given"):
        fit.predict(outcome=outcome)


def test_order_labels_and_weight_scale_change_nothing(recursive):
    people = recursive(1500).assign(g=np.arange(1500) % 40)
    options = {"weights": "w", "cluster": "g"}
    plain = ss.biprobit(A, "b ~ a * x", people, **options)
    worded = people.assign(
        a=people.a.map({0: "calm", 1: "worried"}), b=people.b == 1, w=people.w * 1000
    )
    other = ss.biprobit("b ~ a * x", "a == 'worried' ~ x + z", worded, **options)
    renamed = other.bse.rename(lambda name: name.replace("[T.worried]", ""))
    assert_allclose(renamed[plain.bse.index], plain.bse, rtol=1e-7)
    assert_allclose(other.predict(outcome="b | ~a"), plain.predict(outcome="b | ~a"), rtol=1e-7)
    assert (other.aic, *other.rho_interval()) == pytest.approx((plain.aic, *plain.rho_interval()))
    assert other.rho_test.statistic == pytest.approx(plain.tvalues["athrho"] ** 2)


def test_one_mask_serves_both_equations(recursive):
    people = recursive(500)
    fit = ss.biprobit(
        A, B, people.assign(z=people.z.mask(people.index < 3), b=people.b.mask(people.index == 9))
    )
    assert fit.missing == {"z": 3, "b": 1}
    assert fit.llf == pytest.approx(ss.biprobit(A, B, people.drop([0, 1, 2, 9])).llf)


def test_dollars_beside_their_square_converge(recursive):
    people = recursive(2000).eval("income = 60000 + 15000 * x")
    raw, tame = (
        ss.biprobit(f"a ~ z + {terms}", f"b ~ a + {terms}", people)
        for terms in ("income + I(income^2)", "poly(x, 2)")
    )
    assert (raw.llf, raw.rho, raw.bse["b:a"]) == pytest.approx(
        (tame.llf, tame.rho, tame.bse["b:a"]), rel=1e-8
    )


def test_the_profile_interval_matches_an_independent_optimiser():
    counts = np.array([30, 10, 15, 45])
    table = pd.DataFrame(
        np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], counts, axis=0), columns=["a", "b"]
    )

    def deviance(means, rho):
        a, b = special.ndtr(means)
        both = stats.multivariate_normal(cov=[[1, rho], [rho, 1]]).cdf(means)
        return 2 * counts @ np.log(counts / 100 / [1 - a - b + both, b - both, a - both, both])

    for rho in ss.biprobit("a ~ 1", "b ~ 1", table).rho_interval(0.9):
        best = optimize.minimize(deviance, [0.2, 0.1], (rho,), method="Nelder-Mead", tol=1e-9)
        assert best.fun == pytest.approx(stats.chi2.ppf(0.9, 1), abs=1e-5)


@pytest.mark.parametrize("boundary", [False, True])
def test_copying_rows_within_clusters_does_not_narrow_the_profile_interval(boundary, recursive):
    people = recursive(300, effect=0).rename_axis("person").reset_index()
    people = people.query("a + b < 2") if boundary else people
    once, copied = (
        ss.biprobit("a ~ x", "b ~ x", pd.concat([people] * n), cluster="person") for n in (2, 10)
    )
    assert copied.at_boundary == boundary
    assert copied.rho_interval() == pytest.approx(once.rho_interval(), abs=1e-4)


def test_the_higher_of_two_maxima_is_found(recursive):
    """Without an exclusion restriction, small samples often have two."""
    fits = [ss.biprobit("a ~ x", B, recursive(150, seed=seed)) for seed in range(15)]
    assert sum(len(fit._peaks) > 1 for fit in fits) >= 3
    for fit in fits:
        assert fit.llf >= fit.profile().llf.max() - 1e-5
        assert "rests on the normality" in str(fit)


@pytest.mark.parametrize(
    ("first", "second", "error", "message"),
    [
        ("a ~ b + z", B, FormulaError, "each in the other's equation"),
        (A, "a ~ x", FormulaError, "Both outcomes come from 'a'"),
        ("z > 0 ~ x", "b ~ z", FormulaError, "ss.recode"),
        (A, "b ~ a + (1 | rare)", FormulaError, "ss.bayes.biprobit"),
        (A, "b ~ a + rare", SeparationError, "^'rare' predicts b perfectly"),
        (A, "b ~ x + I(2 * x)", CollinearityError, "exact combination"),
        ("a ~ 1", "b ~ a", CollinearityError, "Every value of rho"),
    ],
)
def test_what_has_no_estimate_is_refused(first, second, error, message, recursive):
    people = recursive(400)
    with pytest.raises(error, match=message):
        ss.biprobit(first, second, people.assign(rare=people.b * (people.index < 20)))


def test_a_wald_test_that_the_profile_contradicts_is_flagged_in_every_output(recursive):
    fits = (
        ss.biprobit("a ~ x", B, recursive(300, rho=0, seed=seed), weights="w") for seed in range(25)
    )
    wrong = [fit for fit in fits if not fit.at_boundary and fit.pvalues["athrho"] < 0.05]
    contradicted = [fit for fit in wrong if np.prod(fit.rho_interval()) < 0]
    assert contradicted
    for fit in contradicted:
        assert "overstate the precision" in str(fit)
        assert "overstate the precision" in fit.tidy().note[0]


def test_a_flat_coefficient_is_named(recursive):
    people = recursive(20_000, rho=0.5).assign(q=0)
    people.loc[:1, ["q", "x", "z", "a", "b0"]] = [[1, 6, 6, 1, 1], [1, -6, -6, 0, 0]]
    with pytest.raises(ss.errors.ConvergenceError, match="flattest in 'a:q'"):
        ss.biprobit("a ~ x + z + q", "b0 ~ x", people)
