import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import survey_stats as ss

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared():
    """Real surveys and Stata's figures, which sit beside the checkout and are not part of it."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("../shared is not there")
    return folder


@pytest.fixture(scope="session")
def program():
    """Finds a program that .ci/run installs."""

    def find(name):
        if not (path := shutil.which(name)):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return path

    return find


@pytest.fixture(scope="session")
def r_results():
    return json.loads((ROOT / "tests/reference/r_results.json").read_text())


@pytest.fixture
def survey():
    """The simulated rows that R's results are about."""
    return pd.read_csv(ROOT / "tests/reference/simulated_survey.csv")


@pytest.fixture(scope="session")
def example():
    return ss.examples.preparedness(seed=1)


@pytest.fixture(scope="session")
def multilevel(example):
    people = ss.fips(example.survey, areas=example.margins)
    formula = "prepared ~ experience + informed + income + (1 | state) + (1 | fips)"
    return ss.bayes.logit(formula, people, seed=1)


@pytest.fixture(scope="session")
def counties(example):
    return ss.Population.from_margins(example.margins, area="fips", total="adults")


@pytest.fixture(scope="session")
def recursive():
    """Makes simulated rows of a recursive bivariate probit, with both potential outcomes."""

    def simulate(rows, rho=-0.5, effect=0.8, seed=1):
        rng = np.random.default_rng(seed)
        x, z, first, other = rng.normal(size=(4, rows))
        latent = -0.3 + 0.5 * x + rho * first + np.sqrt(1 - rho**2) * other
        a = 0.2 + 0.4 * x + 0.8 * z + first > 0
        b0, b1 = latent > 0, latent + effect > 0
        answers = {"a": a, "b": np.where(a, b1, b0), "b0": b0, "b1": b1}
        return pd.DataFrame(answers, dtype=int).assign(x=x, z=z, w=rng.lognormal(0, 0.7, rows))

    return simulate
