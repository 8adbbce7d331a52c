import json

import numpy as np
import pandas as pd
import pytest

import survey_stats as ss


@pytest.fixture(scope="session")
def in_r(root):
    return json.loads((root / "tests/reference/r_inference.json").read_text())


def prepare(path, stage, experience):
    """The rows that tests/reference/make_inference.R prepares."""
    data = ss.read(path, missing=["Don't know"]).dropna(subset=[stage, experience])
    education = data.education.astype(str)
    return data.assign(
        prepared=data[stage].astype(str).str.startswith("I have been prepared").astype(int),
        experience=(data[experience] == "Yes").astype(int),
        age=data.age.astype(str).str[:2].astype(float),
        degree=np.select(
            [education.str.match("Bach|Post"), education.str.match("Some|Assoc")],
            ["degree", "college"],
            "school",
        ),
    )


@pytest.fixture(scope="session")
def core(shared):
    return prepare(shared / "data/nhs/nhs2023.csv", "dis_soc", "dis_exp")


@pytest.fixture(scope="session")
def storm(shared):
    data = prepare(shared / "data/nhs/nhs2023_hurricane.csv", "hrcn_soc", "hrcn_exp")
    gulf = data.state.isin(["Florida", "Texas", "Louisiana"])
    return data.assign(coast=np.where(gulf, "gulf", "other"), psu=data.id % 25)


@pytest.fixture(scope="session")
def design():
    return {"weights": "hazard_weight", "cluster": "psu", "strata": "coast"}


@pytest.fixture(scope="session")
def checked_in_r(root):
    """R's tests and diagnostics on the simulated `rows`."""
    return json.loads((root / "tests/reference/r_hypotheses.json").read_text())


@pytest.fixture
def rows(root):
    return pd.read_csv(root / "tests/reference/simulated_levels.csv")


@pytest.fixture
def svy(rows):
    return ss.design(rows, weights="w", cluster="psu", strata="stratum")


@pytest.fixture(scope="session")
def blood_pressure(shared):
    """The logit of NHANES II whose Stata output is in reference/nhanes2/linearised.json."""
    data = ss.read(shared / "data/surveys/nhanes2.dta")
    data["high"] = (data.bpsystol >= 140) | (data.bpdiast >= 90)
    design = {"weights": "finalwgt", "cluster": "psu", "strata": "strata"}
    return ss.logit("high ~ race + age + sex", data, **design)
