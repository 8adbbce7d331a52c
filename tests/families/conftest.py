import json

import pandas as pd
import pytest
from numpy.testing import assert_allclose


@pytest.fixture(scope="session")
def in_r(root):
    """R's fits to the simulated survey."""
    return json.loads((root / "tests/reference/r_families.json").read_text())


@pytest.fixture(scope="session")
def matches(in_r):
    """Asserts that a fit has the coefficients and errors of one of R's, and returns R's."""

    def check(fit, name, rtol=1e-7):
        assert_allclose([fit.params, fit.bse], [in_r[name]["b"], in_r[name]["se"]], rtol=rtol)
        return in_r[name]

    return check


@pytest.fixture(scope="session")
def stata18(shared):
    """One subject's rows, and Stata's figures for them."""

    def read(subject):
        folder = shared / "reference/stata18" / subject
        results = json.loads((folder / "figures.json").read_text(encoding="utf-8"))["results"]
        return pd.read_csv(folder / "data.csv"), results

    return read
