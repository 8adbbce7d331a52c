"""Stata's published results. Each must match to 1e-6, or to the digits that Stata printed."""

import json
from decimal import Decimal

import numpy as np
import pytest

import survey_stats as ss

LOGITS = ["logit_lbw", "logit_margex_cluster", "logit_margex_pweight", "logit_svy"]
BIPROBITS = ["hsb2_recursive", "labsup_recursive", "rand_mus18", "school", "school80"]
BIPROBITS += ["stata18_cluster", "stata18_oim", "statalog_common", "statalog_sur", "statalog_svy"]
FIGURES = ("n", "loglik", "coefficients", "std_errors", "rho", "tests")


def load(shared, name):
    folder = shared / "reference" / name
    case = json.loads((folder / "expected.json").read_text(), parse_float=Decimal)
    options = {
        k: v for k, v in case["options"].items() if k in ("vce", "weights", "cluster", "strata")
    }
    return case, ss.read(folder / "data.csv"), options


def mismatches(ours, stata, place=""):
    """Every published figure that ours is not. One that we do not give is a KeyError."""
    if isinstance(stata, dict | list):
        keys = stata if isinstance(stata, dict) else range(len(stata))
        return [x for key in keys for x in mismatches(ours[key], stata[key], f"{place} {key}")]
    if stata is None:
        return []
    slack = 0 if isinstance(stata, int) else max(1e-6, 0.5 * 10.0 ** stata.as_tuple().exponent)
    return [] if abs(ours - float(stata)) <= slack else [(place, ours, stata)]


def figures(fit):
    test = fit.model_test
    tests = {"aic": fit.aic, "bic": fit.bic, "design_df": fit.design_df}
    tests["wald_model"] = {"chi2": test.statistic, "df": test.df}
    tests["F_model"] = {"F": test.statistic, "df": [test.df, test.df_denominator]}
    tests["population_size"] = fit.spec.sample.weights.sum()
    return {
        "n": fit.nobs,
        "loglik": fit.llf,
        "coefficients": fit.params,
        "std_errors": fit.bse,
        "tests": tests,
    }


@pytest.mark.parametrize("name", LOGITS)
def test_logit_matches_stata(name, shared):
    stata, data, options = load(shared, name)
    fit = ss.logit(*stata["formulas"], data, **options)
    assert mismatches(figures(fit), {key: stata[key] for key in FIGURES if key in stata}) == []
    for value in (0, 1) if "margins" in stata else ():
        assert (
            mismatches(
                fit.average({"treatment": value}, fixed_predictors=True),
                stata["margins"][f"at_treatment_{value}"],
            )
            == []
        )


@pytest.mark.parametrize("name", BIPROBITS)
def test_biprobit_matches_stata(name, shared):
    stata, data, options = load(shared, name)
    fit = ss.biprobit(*stata["formulas"], data, **options)
    ours, rho, test = figures(fit), fit.tidy().iloc[-1], fit.rho_test
    ours["rho"] = {**rho, "ci95": [rho.conf_low, rho.conf_high]}
    constants = ss.biprobit(*(f"{outcome} ~ 1" for outcome in fit.spec.outcomes), data)
    ours["tests"] |= {
        "lr_rho": {"chi2": test.statistic, "df": test.df, "p": test.p_value},
        "comparison_loglik": fit.llf_separate,
        "constant_only_loglik": constants.llf,
        "lr_model": {"chi2": 2 * (fit.llf - constants.llf), "df": len(fit.params) - 3},
        "probit_logliks": [ss.probit(formula, data).llf for formula in stata["formulas"]],
    }
    if name == "school80":
        # This model is saturated, so its maximum is Σ n log(n / N) = -82.076955. The published
        # -82.076978 is 2e-5 short of it.
        cells = data.value_counts(fit.spec.outcomes)
        stata["tests"]["constant_only_loglik"] = Decimal(cells @ np.log(cells / len(data)))
    assert mismatches(ours, {key: stata[key] for key in FIGURES}) == []


@pytest.mark.parametrize("name", [name for name in BIPROBITS if name != "statalog_svy"])
def test_biprobit_matches_gretl(name, shared):
    case, data, _ = load(shared, name)
    for vce in case["gretl"].keys() - {"version"}:
        gretl = case["gretl"][vce]
        fit = ss.biprobit(
            *case["formulas"], data, vce=vce, cluster="g" if vce == "cluster" else None
        )
        # gretl's robust errors lack Stata's factor.
        factor = (1 - 1 / fit.nobs) ** 0.5 if vce == "robust" else 1
        ours = {"loglik": fit.llf, "coefficients": fit.params, "std_errors": fit.bse * factor}
        ours["rho"] = {"estimate": fit.rho, "std_error": fit.tidy().std_error.iloc[-1] * factor}
        assert mismatches(ours, {key: gretl[key] for key in ours}) == []


@pytest.mark.parametrize("name", ["boundary_empty_cell", "boundary_no_exclusion"])
def test_at_the_boundary_there_is_an_interval_for_rho_and_no_wald_inference(name, shared):
    case, data, _ = load(shared, name)
    fit = ss.biprobit(*case["formulas"], data)
    table = fit.tidy().set_index("term")
    assert fit.at_boundary
    assert (fit.rho, fit.llf) == pytest.approx((-1, float(case["gretl"]["loglik"])), abs=1e-4)
    assert table[["std_error", "statistic", "p_value"]].isna().all(axis=None)
    assert table.loc["rho", ["conf_low", "conf_high"]].tolist() == [-1, fit.rho_interval()[1]]
    assert (fit.model_test, fit.rho_test) == (None, None)
    assert "at the boundary" in str(fit)
    assert fit.predict().between(0, 1).all()
    with pytest.raises(ss.SurveyStatsError, match="on a boundary"):
        fit.probability_draws()

    posterior = ss.bayes.biprobit(*case["formulas"], data, seed=1)
    low, high = posterior.rho_interval()
    assert posterior.diagnostics.passed
    assert -0.99 < low < posterior.rho < high < 0.99
    assert posterior.bse.between(0, 10).all()
