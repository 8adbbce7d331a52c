import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.naive_bayes import GaussianNB

import survey_stats as ss
from survey_stats.core import archive
from survey_stats.core.errors import DataError, OptionError
from survey_stats.store.fits import VERSION

HERE = Path(__file__).parent
SIMULATED = pd.read_csv(HERE.parent / "reference/simulated_survey.csv")
GRIDS = {
    "logistic": {"C": [0.1, 1], "class_weight": [{0: 1, 1: 2}]},
    "tree": {"max_depth": [2, None]},
    "forest": {"n_estimators": [5], "splitter": ["random"]},
    "xgboost": {"n_estimators": np.array([10])},
    "svm": {"C": [1]},
    "knn": {"n_neighbors": [25]},
    "network": {"epochs": [5]},
}


def reopened(fit, folder, **options):
    return ss.load(fit.save(folder / "saved.fit", **options))


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_the_files_of_every_format_open_whole(version):
    """make_samples.py wrote them from simulated rows, with what each fit said at the time."""
    folder = HERE / f"format-{version}"
    said = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    assert len(said) >= 5
    for name, expected in said.items():
        fit = ss.load(folder / f"{name}.fit")
        assert_allclose(fit.predict(SIMULATED[:5], outcome="y"), expected["predicted"], atol=1e-6)
        assert_allclose(
            fit.average(outcome="y", fixed_predictors=True), expected["average"], atol=1e-5
        )
        assert fit.nobs == expected["nobs"] and "Simulated data" in repr(fit)
        if "params" in expected:
            assert fit.params.to_dict() == pytest.approx(expected["params"], rel=1e-12)


@settings(max_examples=25)
@given(
    st.sampled_from([ss.logit, ss.probit]),
    st.lists(
        st.sampled_from(["x", "g", "flag", "poly(age, 2)", "factor(k)", "scale(x):g"]),
        min_size=1,
        max_size=3,
        unique=True,
    ).filter(lambda terms: not {"x", "scale(x):g"} <= set(terms)),
    st.sampled_from(
        [{}, {"weights": "w"}, {"cluster": "site"}, {"subpop": "age > 30", "cluster": "site"}]
    ),
    st.sampled_from([None, "numpy_nullable", "pyarrow", "category"]),
)
def test_any_fit_is_the_same_after_saving(tmp_path_factory, model, terms, design, dtypes):
    data = SIMULATED.assign(x=SIMULATED.x.mask(SIMULATED.index % 17 == 0))
    if dtypes:
        data = (
            data.astype({"g": dtypes})
            if dtypes == "category"
            else data.convert_dtypes(dtype_backend=dtypes)
        )
    fit = model(f"y ~ {' + '.join(terms)}", data, **design)
    loaded = reopened(reopened(fit, folder := tmp_path_factory.mktemp("fit")), folder)
    assert repr(loaded) == repr(fit) and repr(ss.sample_flow(loaded)) == repr(ss.sample_flow(fit))
    pd.testing.assert_series_equal(loaded.predict(), fit.predict(), check_exact=True)
    assert_array_equal(
        loaded.probability_draws(data, draws=5), fit.probability_draws(data, draws=5)
    )
    assert_allclose(loaded.refit(data[:300]).params, fit.refit(data[:300]).params)


@pytest.mark.parametrize("name", GRIDS)
def test_every_built_in_learner(name, survey, tmp_path):
    options = {"folds": 3, "bootstraps": 10, "weights": "w"}
    fit = ss.classify("y ~ x + g", survey, models=name, grids={name: GRIDS[name]}, **options).best
    loaded = reopened(fit, tmp_path)
    assert_array_equal(loaded.probability_draws(draws=10), fit.probability_draws(draws=10))
    assert repr(loaded) == repr(fit)


def test_a_learner_that_comes_out_differently_says_so(survey, tmp_path):
    path = ss.classify("y ~ x", survey, models="tree", folds=3).best.save(tmp_path / "a.fit")
    tree = archive.unpack(path.read_bytes())
    tree["estimates"]["probabilities"] += 0.01
    path.write_bytes(archive.pack(tree))
    assert "by up to 0.01" in repr(ss.load(path))


def test_a_fit_at_the_boundary_keeps_its_profile(shared, tmp_path):
    folder = next((shared / "reference").glob("boundary_*"))
    formulas = json.loads((folder / "expected.json").read_text())["formulas"]
    fit = ss.biprobit(*formulas, ss.read(folder / "data.csv"))
    assert fit.at_boundary and repr(reopened(fit, tmp_path)) == repr(fit)


def test_only_the_needed_columns_are_saved(survey, tmp_path):
    emails = "someone" + survey.index.astype(str) + "@example.org"
    data = survey.assign(email=emails, state="Ohio").set_axis(emails)
    fit = ss.logit("y ~ . - email - state", data[["y", "x", "email", "state"]])
    loaded = reopened(fit, tmp_path)
    with zipfile.ZipFile(tmp_path / "saved.fit") as parts:
        assert not any(b"example.org" in parts.read(name) for name in parts.namelist())
    assert list(loaded.spec.sample.data) == ["y", "x", "state"] and loaded.params.equals(fit.params)

    fit = ss.logit("y ~ x", survey)
    sites = ss.Population.from_cells(
        pd.DataFrame({"site": [1, 2], "x": [0, 1], "n": 1}), area="site", count="n"
    )
    for ask in (lambda f: ss.simulate(f, sites).draws, lambda f: ss.effects(f, by="g").tidy()):
        with pytest.raises(DataError, match=r"saved without the column.*columns=\["):
            ask(reopened(fit, tmp_path))
        pd.testing.assert_frame_equal(ask(reopened(fit, tmp_path, columns=["site", "g"])), ask(fit))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_runs_no_code(survey, tmp_path):
    path, sprung = ss.logit("y ~ x", survey).save(tmp_path / "a.fit"), tmp_path / "sprung"
    np.save(trap := io.BytesIO(), np.array([Trap(sprung)]))
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "b.fit", "w") as new:
        for name in old.namelist():
            new.writestr(name, trap.getvalue() if name == "0.npy" else old.read(name))
    (tmp_path / "c.fit").write_bytes(pickle.dumps(Trap(sprung)))
    (tmp_path / "d.fit").write_bytes(path.read_bytes()[:-200])
    for name in "bcd":
        with pytest.raises(DataError, match="not a saved fit, or is damaged"):
            ss.load(tmp_path / f"{name}.fit")
    assert not sprung.exists()


def test_refusals(survey, tmp_path):
    fit, mine = ss.logit("y ~ x", survey), tmp_path / "mine.dta"
    mine.write_text("mine")
    with pytest.raises(OptionError, match="not a saved fit"):
        fit.save(mine)
    assert mine.read_text() == "mine"
    with pytest.raises(OptionError, match="your own estimator"):
        ss.classify("y ~ x", survey, models=[GaussianNB()], folds=3).best.save(tmp_path / "a.fit")
    path = fit.save(tmp_path / "a.fit")
    path.write_bytes(archive.pack(archive.unpack(path.read_bytes()) | {"version": VERSION + 1}))
    with pytest.raises(DataError, match="upgrade"):
        ss.load(path)
