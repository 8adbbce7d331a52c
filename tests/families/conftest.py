import json

import pandas as pd
import pytest
from numpy.testing import assert_allclose


@pytest.fixture(scope="session")
def in_r(root):
    """R's fits to the simulated surveys."""
    files = (root / "tests/reference" / name for name in ("r_families.json", "r_levels.json"))
    return {name: x for file in files for name, x in json.loads(file.read_text()).items()}


@pytest.fixture
def levels(root):
    """A simulated survey with an ordered, a nominal and a partly observed outcome."""
    return pd.read_csv(root / "tests/reference/simulated_levels.csv")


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


@pytest.fixture(scope="session")
def in_stata(stata18):
    """Stata's rows for the ordered, multinomial and selection models, and a check of a table."""
    rows, results = stata18("ordered_multinomial_selection")

    def check(table, name, select=lambda key: True):
        """Stata's omitted and base terms are zeros, which we leave out."""
        expected = [x for key, x in results[name].items() if x[1] and select(key)]
        assert_allclose(table[["estimate", "std_error"]], expected, rtol=1e-5, atol=1e-7)

    return rows, check
