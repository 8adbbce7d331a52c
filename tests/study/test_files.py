"""A study gives the same numbers however its three files were saved or typed."""

import pandas as pd
import pytest

import survey_stats as ss
from survey_stats.core.errors import StudyError
from survey_stats.study.runner import check_study

STUDY = """title = "Towns"
[survey]
file = "survey.csv"
missing = { plan = ["Don't know"] }
keep = "age > 20"
place = {}
[variables.ready]
from = "plan"
yes = ["Kit"]
[variables.region]
census.from = "zone"
[models.main]
kind = "logit"
formula = "ready ~ region + risk"
weights = "weight"
[population]
margins = "margins.csv"
area = "fips"
total = "zone"
where = { state = "Alabama" }
[estimates]
draws = 20
highlight = "Autauga"
[formats]
tables = []
figures = []
"""
MARGINS = """fips,county,state,risk,variable,level,count
01001,Autauga,Alabama,0.5,zone,north,1200
01001,Autauga,Alabama,0.5,zone,west,800
01003,Baldwin,Alabama,1.5,zone,north,300
01003,Baldwin,Alabama,1.5,zone,west,4000
01005,Barbour,Alabama,1.0,zone,north,10
01005,Barbour,Alabama,1.0,zone,west,20
"""


def first_line(change):
    return lambda text: change(text.partition("\n")[0]) + "\n" + text.partition("\n")[2]


TABLES = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "european": lambda text: text.replace(",", ";").replace(".", ","),
    "title": lambda text: "Table 1\n\n" + text + "\n\n",
    "capital names": first_line(str.upper),
    "spaces": lambda text: text.replace(",", " , "),
    "answers": lambda text: (
        text.replace("north", "North ", 1).replace("Kit", "KIT", 3).replace("zone", "Zone")
    ),
    "one place": lambda text: text.replace("Alabama", "ALABAMA", 1).replace(",AL,", ",al,", 1),
    "numbers": lambda text: text.replace("\n0100", "\n100").replace(",1200", ',"1,200"'),
}
STUDIES = {
    "windows": TABLES["windows"],
    "capitals": lambda text: (
        text.replace("title", "Title")
        .replace("[survey]", "[Survey]")
        .replace("logit", "Logit")
        .replace("Kit", "kit")
    ),
    "spaces": lambda text: (
        text.replace('.csv"', '.csv "').replace('"fips"', '" fips"').replace("\n", "  \n\t")
    ),
}


@pytest.fixture
def files(survey):
    rows = survey[["age"]].assign(
        plan=survey.y.map({1: "Kit", 0: "None"}).mask(survey.index % 20 == 0, "Don't know"),
        region=survey.g.replace("south", "west"),
        weight=survey.w.round(2),
        state="AL",
        county=survey.k.map({1: "Autauga", 2: "Baldwin", 3: "Barbour", 4: "Barbour"}),
    )
    return {"survey.csv": rows.to_csv(index=False), "margins.csv": MARGINS, "study.toml": STUDY}


def estimated(files, folder):
    for name, text in files.items():
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    inputs = check_study(folder / "study.toml")
    [model] = inputs.study.models.values()
    fit = ss.logit(*model.texts, inputs.survey, **model.options)
    found = ss.simulate(fit, inputs.population, draws=20)
    return found.draws.set_axis(found.population.names, axis=1)


@pytest.mark.parametrize(
    ("name", "form"),
    [(name, form) for name in ("survey.csv", "margins.csv") for form in TABLES]
    + [("study.toml", form) for form in STUDIES],
)
def test_a_resaved_file_gives_the_same_estimates(name, form, files, tmp_path):
    changed = (STUDIES if name == "study.toml" else TABLES)[form](files[name])
    found, clean = estimated(files | {name: changed}, tmp_path), estimated(files, tmp_path)
    pd.testing.assert_frame_equal(found, clean, rtol=1e-6)


@pytest.mark.parametrize("name", ["survey.csv", "margins.csv", "study.toml"])
def test_text_that_is_not_utf_8_names_the_encoding(name, files, tmp_path):
    with pytest.raises(ss.SurveyStatsError, match="encoding"):
        estimated(files | {name: files[name].encode("utf-16")}, tmp_path)


@pytest.mark.parametrize(
    "term",
    [
        "__import__('os').mkdir('made')",
        "open('made', 'w')",
        "I(age.__class__)",
        "np.load('survey.csv')",
        "np.savetxt('made', age)",
        "age.to_csv('made')",
        "eval('1')",
        "Q('__import__(1)')",
        "I((lambda: 1)())",
        "system('mkdir made')",
    ],
)
@pytest.mark.parametrize("place", ["region + risk", "age > 20"])
def test_a_formula_cannot_import_open_files_or_reach_attributes(
    term, place, files, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StudyError, match=r"\^"):
        estimated(files | {"study.toml": STUDY.replace(place, term)}, tmp_path)
    assert not (tmp_path / "made").exists()
