import builtins
import os
import shutil
import subprocess
import sys

import pytest

import survey_stats as ss

KERNELS = {
    "inner.py": "from survey_stats.core.compiled import kernel\n\n"
    "@kernel()\ndef inner():\n    return 1\n",
    "constant.py": "TEN = 10\n",
    "outer.py": "from survey_stats.core.compiled import kernel\n"
    "from survey_stats.models.constant import TEN\n"
    "from survey_stats.models.inner import inner\n\n"
    "@kernel()\ndef outer():\n    return TEN + inner()\n",
}


@pytest.fixture
def install(root, tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(root / "survey_stats", tmp_path / "site/survey_stats", ignore=ignored)


def run(install, code, **variables):
    unset = ("XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "PYTENSOR_FLAGS", "MPLCONFIGDIR")
    environment = {name: x for name, x in os.environ.items() if name not in unset} | variables
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=install.parent, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


@pytest.mark.parametrize("cache", [{}, {"NUMBA_CACHE_DIR": f"{os.devnull}/numba"}])
def test_nothing_need_be_writable(cache, install):
    """A file in a folder's place stops the superuser too."""
    for folder in [install, *filter(os.path.isdir, install.rglob("*"))]:
        (folder / "__pycache__").touch()
    code = (
        "import survey_stats as ss; "
        "print(ss.probit('prepared ~ age', ss.examples.preparedness().survey).nobs)"
    )
    if not cache:
        code += "; import survey_stats.estimation.bayes.backend"
    assert run(install, code, HOME=f"{os.devnull}/home", **cache) == "1604"


def test_a_kernel_is_never_stale(install):
    for name, code in KERNELS.items():
        (install / "models" / name).write_text(code)
    code = "from survey_stats.models.outer import outer as f; print(f(), len(f.stats.cache_hits))"
    assert [run(install, code), run(install, code)] == ["11 0", "11 1"]
    (install / "models/inner.py").write_text(KERNELS["inner.py"].replace("1", "200"))
    assert run(install, code) == "210 0"
    (install / "models/constant.py").write_text("TEN = 3000\n")
    assert run(install, code) == "3200 0"


def test_every_cached_kernel_is_made_in_that_way(root):
    sources = (root / "survey_stats").rglob("*.py")
    assert [path.name for path in sources if "cache=True" in path.read_text("utf-8")] == []


@pytest.mark.parametrize(
    "failure", [ValueError("\nXGBoost Library could not be loaded.\n"), ImportError("No module")]
)
def test_xgboost_that_cannot_load_gives_one_message(failure, survey, monkeypatch):
    load = builtins.__import__

    def failing(name, *arguments):
        if name == "xgboost":
            raise failure
        return load(name, *arguments)

    monkeypatch.setattr(builtins, "__import__", failing)
    with pytest.raises(ss.SurveyStatsError, match=r"brew install libomp.*models="):
        ss.classify("y ~ x", survey, models=["logistic", "xgboost"])
