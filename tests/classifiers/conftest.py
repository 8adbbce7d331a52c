import pytest

import survey_stats as ss
from survey_stats.data.intention import ITEMS, PATHS


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def likert():
    """The simulated earthquake survey, with its constructs scored."""
    rules = {
        name: {
            "mean_of": [f"{name}{j + 1}" for j in range(ITEMS)],
            "reverse": f"{name}3",
            "points": [1, 2, 3, 4, 5],
        }
        for name in list(PATHS)[:-1]
    }
    return ss.recode(ss.examples.intention(), rules)
