import platformdirs
import pytest


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path_factory):
    """No test or docstring reuses another's fits, or leaves any in the user's cache."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda _: folder)
