"""Faults that real files have caused. Each has a second input of its kind. All are simulated."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import survey_stats as ss


@pytest.fixture(scope="session")
def inputs(shared):
    return shared / "inputs"


@pytest.fixture(scope="session")
def anes(shared):
    return ss.read(shared / "data/surveys/anes2020.dta")


@pytest.fixture
def typed(tmp_path):
    def write(text, name="survey.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def labelled(tmp_path):
    """Writes one labelled column q of 120 rows, with an outcome y, and gives the path."""

    def write(codes, labels, **options):
        rng = np.random.default_rng(1)
        rows = pd.DataFrame({"q": np.resize(codes, 120), "y": rng.integers(0, 2, 120)})
        path = tmp_path / "labelled.sav"
        pyreadstat.write_sav(rows, path, variable_value_labels={"q": labels}, **options)
        return path

    return write
