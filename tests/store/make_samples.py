"""Writes the saved samples of the current format. Those of a released format never change."""

import json
from pathlib import Path

import survey_stats as ss
from survey_stats.core.provenance import Provenance
from survey_stats.store.fits import VERSION

if __name__ == "__main__":
    here = Path(__file__).parent
    folder = here / f"format-{VERSION}"
    folder.mkdir()
    rows = Provenance(simulated=True).attach(
        ss.read(here.parent / "reference/simulated_survey.csv")
    )
    cells = rows.groupby(["site", "g"], as_index=False).w.sum()
    cells = cells.assign(east=cells.site % 5, north=cells.site // 5)
    geography = ss.Geography("north", locations=["east", "north"])
    sites = ss.Population.from_cells(cells, area="site", count="w", geography=geography)
    brief = {"draws": 25, "chains": 2, "allow_unconverged": True}
    fits = {
        "logit": ss.logit("y ~ ns(age, 2) + g + flag", rows, weights="w", cluster="site"),
        "probit": ss.probit("y ~ x", rows, penalty="firth"),
        "biprobit": ss.biprobit("flag ~ age + g", "y ~ x + g", rows),
        "multilevel": ss.logit("y ~ x + (1 + x | site)", rows),
        "bayes-logit": ss.bayes.logit("y ~ x + (1 | site)", rows, **brief),
        "bayes-places": ss.bayes.logit(
            "y ~ x", rows, population=sites, weights="w", time="flag", **brief
        ),
        "bayes-biprobit": ss.bayes.biprobit("flag ~ age", "y ~ flag + x", rows, **brief),
        "classifier": ss.classify(
            "y ~ x + g", rows, models="logistic", folds=3, bootstraps=10
        ).best,
    }
    said = {}
    for name, fit in fits.items():
        fit.save(folder / f"{name}.fit")
        said[name] = {"nobs": fit.nobs, "predicted": fit.predict(rows[:5], outcome="y").tolist()}
        said[name]["average"] = fit.average(outcome="y", fixed_predictors=True).tolist()
        said[name] |= {} if name == "classifier" else {"params": fit.params.to_dict()}
    (folder / "expected.json").write_text(json.dumps(said, indent=1) + "\n", encoding="utf-8")
