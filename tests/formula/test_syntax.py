import contextlib

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import survey_stats as ss
from survey_stats.formula.expression import condition, evaluate
from survey_stats.formula.functions import LEARNING, PLAIN

RNG = np.random.default_rng(1)
DATA = pd.DataFrame(
    {
        "y": RNG.integers(0, 2, 60),
        "a": RNG.uniform(1, 2, 60),
        "b": RNG.integers(1, 4, 60),
        "g": list("pqr") * 20,
    }
)

ARITHMETIC = st.recursive(
    st.sampled_from(["a", "b", "2.0", "0.5"]),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from([" + ", " - ", " * ", " / "]), inner).map("".join),
        inner.map("({})".format),
        inner.map("-{}".format),
        inner.map("{} * a ** -b ** 0.5".format),
    ),
    max_leaves=8,
)
ANYTHING = st.recursive(
    st.sampled_from(
        ["a", "b", "g", "y", "1", "0", "2", "'p'", "TRUE", ".", "Inf", "Sum", "c()", "c(1, 2, 3)"]
    ),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from([*"+-*/:^|&<~,", "==", " %in% ", " "]), inner).map(
            "".join
        ),
        inner.map("({})".format),
        inner.map("!{}".format),
        st.builds(
            "{}({})".format,
            st.sampled_from([*PLAIN, *LEARNING]),
            st.lists(inner, max_size=3).map(", ".join),
        ),
    ),
    max_leaves=5,
)


@given(ARITHMETIC)
def test_arithmetic_agrees_with_pythons(text):
    with np.errstate(all="ignore"), contextlib.suppress(ZeroDivisionError):
        expected = eval(f"a + {text}", {"a": DATA.a.to_numpy(), "b": DATA.b.to_numpy(float)})
        assert_allclose(evaluate(f"a + {text}".replace("**", "^"), DATA), expected)


@settings(max_examples=600)
@given(ANYTHING, st.sampled_from(["y ~ {}", "y ~ I({})", "{} ~ a"]))
def test_any_formula_is_fitted_or_refused_in_our_own_words(text, frame):
    with contextlib.suppress(ss.SurveyStatsError):
        assert np.isfinite(ss.logit(frame.format(text), DATA).params).all()


def test_conditions_are_unknown_only_where_the_missing_answer_matters():
    data = pd.DataFrame({"a": [1, 0, np.nan, np.nan], "b": [0, 0, 1, 0]})
    assert condition("a == 1 | b == 1", data).tolist() == [True, False, True, pd.NA]
    assert condition("a == 1 and not b", data).tolist() == [True, False, False, pd.NA]
    assert condition("!is.na(a)", data).tolist() == [True, True, False, False]
