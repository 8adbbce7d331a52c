import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special
from statsmodels.miscmodels.ordinal_model import OrderedModel

import survey_stats as ss
from survey_stats.core.errors import OptionError


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_an_ordered_models_thresholds(link, survey):
    result = OrderedModel(survey.k, survey[["x"]], distr=link).fit(method="bfgs", disp=False)
    table = ss.table({"Ordered": result}).tidy()
    points = result.model.transform_threshold_params(result.params)[1:-1]
    assert_allclose(table.estimate, [result.params["x"], *points])
    assert table.p_value.notna().tolist() == [True, False, False, False]
    if link == "logit":  # x does little, so they are nearly the logits of cumulative shares.
        shares = special.expit(points)
        assert_allclose(table.std_error[1:], (400 * shares * (1 - shares)) ** -0.5, rtol=0.02)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("slopes", [None, "~x"])
def test_a_mixed_models_variances(slopes, survey):
    data = survey.assign(z=survey.age + 5 * pd.factorize(survey.site)[0] * (1 + survey.x / 3))
    result = smf.mixedlm("z ~ x", data, groups="site", re_formula=slopes).fit()
    table = ss.table({"Mixed": result})
    found = table.tidy().set_index("term").estimate
    assert found["site variance"] == pytest.approx(result.cov_re.iloc[0, 0])
    assert found["Residual variance"] == pytest.approx(result.scale)
    assert len(found) == (6 if slopes else 4) and "nan" not in repr(table)


def test_statsmodels_odds_ratios_say_what_they_are(survey):
    binomial = smf.glm("y ~ x", survey, family=sm.families.Binomial()).fit()
    for result in (smf.logit("y ~ x", survey).fit(disp=False), binomial):
        table = ss.table({"Model": result}, odds_ratios=True)
        assert "odds ratios" in table.summary().small_print
        assert table.tidy().estimate[0] == pytest.approx(np.exp(result.params["x"]))


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_other_libraries_frames_go_wherever_data_does(convert, survey, example):
    other = convert(survey)
    for use in (
        lambda data: ss.logit("y ~ x + g", data, weights="w").tidy(),
        lambda data: ss.logit("y ~ x", survey).predict(data),
        lambda data: ss.recode(data, {"old": {"when": "age > 60"}}).old,
        lambda data: ss.descriptives(data, ["x", "g"]).tidy(),
        lambda data: ss.paths("y ~ x", data).tidy(),
        lambda data: ss.codebook(data).tidy(),
        lambda data: ss.stack({"a": data, "b": data}).x,
        lambda data: ss.common_sample(data, ["y ~ x"]).x,
        lambda data: ss.classify("y ~ x", data, models="logistic", seed=1).tidy(),
    ):
        assert use(other).equals(use(survey))
    margins = convert(example.margins)
    assert len(ss.Population.from_margins(margins, area="fips", total="adults")) > 10
    assert ss.fips(convert(example.survey), areas=margins).fips.notna().all()


def test_a_polars_categorical_has_the_same_reference_as_text(survey):
    other = pl.from_pandas(survey.sort_values("g", ascending=False)).cast({"g": pl.Categorical})
    assert list(ss.logit("y ~ g", other).params.index) == list(
        ss.logit("y ~ g", survey).params.index
    )
    with pytest.raises(ss.SurveyStatsError, match=r"polars\.LazyFrame\. Collect"):
        ss.logit("y ~ g", other.lazy())


@pytest.mark.parametrize("factor", ["g", "factor(k)"])
def test_a_factor_with_and_without_its_interactions(factor, survey):
    fit, name = ss.logit(f"y ~ x * {factor}", survey), factor.removeprefix("factor(").rstrip(")")
    theirs = smf.logit(f"y ~ x * C({name})", survey).fit(disp=False)
    alone = theirs.wald_test_terms(scalar=True).table.loc[f"C({name})"]
    tests = ss.wald(fit, [f"main({name})", name]).tidy()
    assert tests.df.tolist() == [alone.df_constraint, 2 * alone.df_constraint]
    assert tests.statistic[0] == pytest.approx(alone.statistic)
    assert fit.wald_test(name).statistic == tests.statistic[1]
    with pytest.raises(OptionError, match="no term 'race'"):
        fit.wald_test("race")
