import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import survey_stats as ss

A, B = "a ~ x + z", "b ~ a + x"


def test_the_effects_are_those_of_the_potential_outcomes(recursive):
    people = recursive(30_000, rho=-0.7)
    found = ss.diagnose(ss.biprobit(B, A, people))
    gain, table = people.b1 - people.b0, found.tidy()
    assert_allclose(
        (table.estimate[:2] - [gain.mean(), gain[people.a == 1].mean()]) / table.std_error[:2],
        0,
        atol=2.5,
    )
    assert (found.warnings, found.excluded) == ((), ("z",))


def test_two_stage_least_squares_and_its_f_match_their_formulas(recursive):
    people = recursive(800)
    found = ss.diagnose(ss.biprobit(A, B, people, weights="w"))
    z, x = (people.assign(one=1)[["one", "x", last]].to_numpy() for last in "za")
    weighted = z * people.w.to_numpy()[:, None]

    def last_coefficient(columns, y):
        influence = np.linalg.solve(weighted.T @ columns, weighted.T)
        residuals = y - columns @ (influence @ y)
        return influence[-1] @ y, np.linalg.norm(influence[-1] * residuals) * np.sqrt(800 / 799)

    assert_allclose(
        found.tidy().loc[2, ["estimate", "std_error"]].tolist(),
        last_coefficient(x, people.b.to_numpy()),
    )
    slope, error = last_coefficient(z, people.a.to_numpy())
    assert found.first_stage_f == pytest.approx((slope / error) ** 2)


def test_the_sensitivity_curve_passes_through_the_probit_and_the_estimate(recursive):
    people = recursive(1000)
    fit, probit = ss.biprobit(A, B, people), ss.probit(B, people)
    curve = fit.sensitivity([0, fit.rho])
    naive = probit.average({"a": 1})["estimate"] - probit.average({"a": 0})["estimate"]
    assert_allclose(curve.estimate, [naive, ss.diagnose(fit).tidy().estimate[0]], rtol=1e-6)
    assert fit.sensitivity().estimate.is_monotonic_decreasing


def test_an_alias_is_no_exclusion_restriction(recursive):
    found = ss.diagnose(ss.biprobit("a ~ copy", B, recursive(2000).eval("copy = 2 * x")))
    assert "No exclusion restriction" in str(found)
    assert found.first_stage_f is None


def test_a_model_without_a_treatment_is_refused(recursive):
    with pytest.raises(ss.SurveyStatsError, match="one outcome predicts the other"):
        ss.diagnose(ss.biprobit(A, "b ~ x", recursive(200)))


def test_the_diagnostics_speak_up_on_the_hurricane_file(shared):
    rules = {
        "concern": {"when": "hrcn_perception != 'Unlikely'"},
        "prepared": {"when": "hrcn_soc %in% c('I have been prepared for LESS than a year', "
                     "'I have been prepared for MORE than a year and I continue preparing')"},
    }  # fmt: skip
    people = ss.recode(
        ss.read(shared / "data/nhs/nhs2023_hurricane.csv", missing="Don't know"), rules
    )
    fit = ss.biprobit(
        "concern ~ hrcn_exp + homeownership",
        "prepared ~ concern + homeownership",
        people,
        weights="hazard_weight",
    )
    for view in (str(fit), str(ss.diagnose(fit))):
        assert "rho is weakly determined" in view
        assert "changes sign within rho's interval" in view
    assert "first-stage F is" in view
    assert "excluded variables are weak" in view
    assert "more than a probability can change" in view


def test_a_policy_that_state_effects_absorb_is_no_exclusion(recursive):
    people = recursive(1000).assign(state=np.arange(1000) % 5).eval("policy = 1 * (state > 2)")
    fit = ss.biprobit("a ~ x + policy", "b ~ a + x + factor(state)", people)
    assert "No exclusion restriction" in str(fit)
    assert ss.diagnose(fit).excluded == ()


def test_few_clusters_do_not_make_noise_a_strong_instrument(recursive):
    people = recursive(1000).assign(g=np.arange(1000) % 5)
    found = ss.diagnose(ss.biprobit("a ~ x + factor(g)", B, people, cluster="g"))
    assert found.first_stage_f < 3


def test_two_stage_least_squares_uses_the_designs_degrees_of_freedom(recursive):
    people = recursive(6000).assign(psu=np.arange(6000) % 12).eval("stratum = psu // 2")
    table = ss.diagnose(ss.biprobit(A, B, people, cluster="psu", strata="stratum")).tidy()
    assert_allclose((table.conf_high - table.estimate) / table.std_error, stats.t.ppf(0.975, 6))
