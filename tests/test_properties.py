"""Changes to a survey that must change no result."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import survey_stats as ss

SIMULATED = pd.read_csv(Path(__file__).parent / "reference/simulated_survey.csv")
TERMS = st.lists(st.sampled_from(["x", "g", "ns(age, 2)", "factor(k)"]), min_size=1, unique=True)
MODELS = st.sampled_from([ss.logit, ss.probit, partial(ss.biprobit, "flag ~ age")])
DESIGNS = st.sampled_from([{}, {"cluster": "site"}, {"strata": "g"}])


def results(model, terms, data, design):
    fit = model(f"y ~ {' + '.join(terms)}", data, weights="w", **design)
    effects = ss.effects(fit, outcome="y").tidy()
    return np.concatenate([fit.params, fit.bse, [fit.aic], effects.estimate, effects.std_error])


@settings(max_examples=15)
@given(MODELS, TERMS, DESIGNS, st.integers(0, 1000))
def test_row_order(model, terms, design, seed):
    shuffled = SIMULATED.sample(frac=1, random_state=seed).reset_index(drop=True)
    found, expected = (results(model, terms, rows, design) for rows in (shuffled, SIMULATED))
    assert_allclose(found, expected, rtol=1e-6, atol=1e-8)


@settings(max_examples=15)
@given(MODELS, TERMS, DESIGNS, st.floats(-6, 9))
def test_the_scale_of_the_weights(model, terms, design, power):
    scaled = SIMULATED.assign(w=SIMULATED.w * 10**power)
    found, expected = (results(model, terms, rows, design) for rows in (scaled, SIMULATED))
    assert_allclose(found, expected, rtol=1e-6, atol=1e-8)


@settings(max_examples=15)
@given(
    MODELS, TERMS, DESIGNS, st.sets(st.sampled_from(["x", "g", "y", "age", "w", "site", "flag"]))
)
def test_the_letter_case_of_names(model, terms, design, names):
    shouting = SIMULATED.rename(columns={name: name.upper() for name in names})
    assert_allclose(*(results(model, terms, rows, design) for rows in (shouting, SIMULATED)))
