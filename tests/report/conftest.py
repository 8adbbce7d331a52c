import numpy as np
import pandas as pd
import pytest

import survey_stats as ss
from survey_stats.geography.us.gazetteer import Gazetteer


@pytest.fixture(scope="session")
def southwest(root):
    """Simulated estimates for the counties of two states but one, and for one with no shape."""
    known, rng = Gazetteer().by_code, np.random.default_rng(1)
    rows = [(x.code, x.name, x.state) for x in known.values() if x.code[:2] in ("35", "04")]
    areas = pd.DataFrame(
        [*rows[1:], ("35999", "Nowhere", "New Mexico")], columns=["fips", "county", "state"]
    )
    cells = areas.merge(pd.DataFrame({"flag": [False, True]}), how="cross")
    cells["adults"] = rng.integers(100, 90_000, len(cells))
    survey = pd.read_csv(root / "tests/reference/simulated_survey.csv")
    fit = ss.logit("y ~ flag", survey.assign(fips=areas.fips[survey.site].to_numpy()))
    population = ss.Population.from_cells(cells, area="fips", count="adults")
    return fit, ss.simulate(fit, population, scenarios={"All": {"flag": 1}}, by="flag")
