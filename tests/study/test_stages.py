"""The study of FEMA's five stages, and the keys that it needs."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survey_stats as ss
from survey_stats.core.errors import StudyError


def test_the_stages_study(root, shared, tmp_path):
    text = (root / "formulas/stages.toml").read_text(encoding="utf-8")
    text = text.replace("[estimates]\n", "[estimates]\ndraws = 40\n")
    text = text.replace("[report]\n", '[report]\nsections = ["comparisons", "results"]\n')
    (tmp_path / "stages.toml").write_text(text, encoding="utf-8")
    out = tmp_path / "out"
    result = ss.run_study(tmp_path / "stages.toml", out, data_dir=shared / "data")

    levels = pd.read_csv(out / "levels.csv")
    shares = levels.pivot(index="fips", columns="level", values="estimate")
    assert shares.shape == (3142, 5)
    assert_allclose(shares.sum(axis=1), 1, atol=1e-6)
    prepared = pd.read_csv(out / "estimates.csv", index_col="fips").loc[shares.index]
    assert_allclose(shares.filter(like="Prepared").sum(axis=1), prepared.estimate)
    answers = pd.read_csv(shared / "data/nhs/nhs2023.csv", usecols=["dis_soc"]).dis_soc
    in_survey = answers[answers != "Don't know"].value_counts(normalize=True)
    nationally = prepared.adults @ shares / prepared.adults.sum()
    assert_allclose(sorted(nationally), sorted(in_survey), atol=0.03)

    page = result.report.read_text(encoding="utf-8")
    assert "test of parallel lines" in page and "Estimated share at each level" in page
    assert (out / "figures/stages_by_age.png").exists()


def test_keys_that_do_not_suit_the_model_are_listed(tmp_path):
    (tmp_path / "study.toml").write_text("""
        title = "Faults"
        survey = { example = "preparedness" }
        models.plain = { kind = "logit", formula = "prepared ~ age" }
        tables.lines = { kind = "parallel_lines", model = "plain" }
        figures.piled = { kind = "predictions", model = "plain", along = "age", stacked = true }
    """)
    with pytest.raises(StudyError, match=r"(?s)needs an ordered model.*stacked is for a figure"):
        ss.run_study(tmp_path / "study.toml", tmp_path / "out")
