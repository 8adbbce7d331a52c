import json

import numpy as np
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
