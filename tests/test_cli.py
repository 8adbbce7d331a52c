import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from survey_stats.cli import app


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, line, catch_exceptions=False)


def test_the_demo_runs_from_an_empty_folder_and_says_that_it_is_simulated(command):
    assert command("example preparedness").stdout == "preparedness.toml\n"
    assert "1,604" in command("check preparedness.toml").stdout
    result = command("run preparedness.toml --out results")
    assert Path(result.stdout.strip()).samefile("results/report.html")
    assert "Simulated data" in result.stderr
    for name in ("estimates.csv", "coefficients.csv"):
        assert pd.read_csv(f"results/{name}").note.str.startswith("Simulated data").all()
    page = Path("results/report.html").read_text(encoding="utf-8")
    for part in (
        "Simulated data",
        "Sample flow",
        "sd(fips)",
        "Largest R-hat",
        "Odds ratio",
        "Miami-Dade",
    ):
        assert part in page


def test_an_edited_example_is_not_overwritten(command):
    Path("preparedness.toml").write_text("mine")
    assert command("example preparedness").exit_code == 1
    assert Path("preparedness.toml").read_text() == "mine"


@pytest.mark.parametrize(
    ("line", "message"),
    [("example prepared", "Did you mean 'preparedness'"), ("run none.toml", "no file none.toml")],
)
def test_a_mistake_ends_in_one_message(line, message, command):
    result = command(line)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import survey_stats.cli", {"pandas", "pymc"}),
        (
            "import survey_stats as ss; print(ss.logit('prepared ~ age', "
            "ss.examples.preparedness().survey))",
            {"pymc", "numba"},
        ),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, unwanted):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert not unwanted & set(loaded.split())
