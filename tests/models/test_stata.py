"""Stata's published results. Each must match to 1e-6, or to the digits that Stata printed."""

import json
from decimal import Decimal

import pandas as pd
import pytest

import survey_stats as ss

CASES = ["logit_lbw", "logit_margex_cluster", "logit_margex_pweight", "logit_svy"]


def printed(figure):
    return pytest.approx(
        float(figure), abs=max(1e-6, 0.5 * 10.0 ** Decimal(figure).as_tuple().exponent), rel=0
    )


@pytest.mark.parametrize("name", CASES)
def test_logit_matches_stata(name, shared):
    folder = shared / "reference" / name
    stata = json.loads((folder / "expected.json").read_text(), parse_float=Decimal)
    options = {
        k: v for k, v in stata["options"].items() if k in ("vce", "weights", "cluster", "strata")
    }
    fit = ss.logit(stata["formulas"][0], ss.read(folder / "data.csv"), **options)

    ours = {"n": fit.nobs, "loglik": fit.llf, "coefficients": fit.params, "std_errors": fit.bse}
    test = fit.model_test
    ours["tests"] = {"aic": fit.aic, "bic": fit.bic, "design_df": fit.design_df}
    ours["tests"]["wald_model"] = {"chi2": test.statistic, "df": test.df}
    if "margins" in stata:
        at = {f"at_treatment_{value}": fit.average({"treatment": value}) for value in (0, 1)}
        ours["margins"] = at
        stata["margins"] = {key: stata["margins"][key] for key in at}
    actual = pd.json_normalize(json.loads(json.dumps(ours, default=dict))).iloc[0]
    expected = (
        pd.json_normalize({key: stata[key] for key in ours if key in stata}).astype(object).iloc[0]
    )
    assert len(expected) >= 5
    for key, figure in expected.items():
        exact = isinstance(figure, int) or key == "tests.design_df"
        assert actual[key] == (figure if exact else printed(figure)), key
