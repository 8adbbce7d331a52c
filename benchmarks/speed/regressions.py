"""Fits by maximum likelihood. Every time includes declaring any design, and the errors."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import survey_stats as ss
from speed.case import Case, Job, Peer
from speed.inputs import DESIGN, FORMULA, NUMBERS, REPLICATES, TERMS, Inputs, Size

Work = Callable[[], object]

WITH_DISTRICT = f"{FORMULA} + district"
MANY_LEVELS = {"size": Size(rows=100_000), "grows": "levels"}
_SMALL = Size(rows=2000)
_NESTED = f"{' + '.join(NUMBERS)} + (1 | stratum) + (1 | psu)"


def _ours(name: str, *formulas: str, **options: Any) -> Job:
    return lambda x: partial(_errors, getattr(ss, name), *formulas, x.survey, **options)


def _errors(model: Callable[..., Any], *arguments: Any, **options: Any) -> pd.Series:
    return model(*arguments, **options).bse


def _statsmodels(name: str, formula: str, *, is_slow: bool = False, **options: Any) -> Peer:
    def job(x: Inputs) -> Work:
        import statsmodels.api as sm
        import statsmodels.formula.api as smf
        from statsmodels.miscmodels.ordinal_model import OrderedModel

        cloglog = sm.families.Binomial(sm.families.links.CLogLog())
        others = {
            "cloglog": partial(smf.glm, family=cloglog),
            "ologit": partial(OrderedModel.from_formula, distr="logit"),
            "oprobit": partial(OrderedModel.from_formula, distr="probit"),
        }
        model, rows, own = others.get(name) or getattr(smf, name), x.survey, dict(options)
        if own.get("cov_type") == "cluster":
            own["cov_kwds"] = {"groups": rows["psu"]}
        return lambda: model(formula, rows).fit(disp=False, **own).bse

    return Peer("statsmodels", job, is_slow)


def _replicates(x: Inputs) -> Work:
    rows, how = x.replicated, {"replicates": "rep*", "method": "brr", "fay": 0.5}
    formula = f"prepared ~ {' + '.join(NUMBERS)}"
    return lambda: ss.logit(formula, ss.design(rows, weights="weight", **how)).bse


def _replicates_by_svy(x: Inputs) -> Work:
    import polars
    import svy

    rows = polars.from_pandas(x.replicated)
    replicates = svy.BrrWgts(prefix="rep", n_reps=REPLICATES, fay_coef=0.5)

    def work() -> object:
        sample = svy.Sample(rows, svy.Design(wgt="weight", rep_wgts=replicates))
        return sample.glm.fit("prepared", x=NUMBERS, family="binomial", method="replication")

    return work


def _design_by_svy(x: Inputs) -> Work:
    import polars
    import svy

    rows, design = (
        polars.from_pandas(x.survey),
        svy.Design(stratum="stratum", psu="psu", wgt="weight"),
    )
    terms = [*NUMBERS, "informed", *map(svy.Cat, ["sex", "education", "tenure"])]
    return lambda: svy.Sample(rows, design).glm.fit("prepared", x=terms, family="binomial")


def _gpboost(outcome: str, likelihood: str) -> Peer:
    def job(x: Inputs) -> Work:
        import gpboost

        rows = x.survey
        groups = rows[["stratum", "psu"]].to_numpy()
        columns = np.column_stack([np.ones(len(rows)), rows[NUMBERS]])

        def work() -> object:
            model = gpboost.GPModel(group_data=groups, likelihood=likelihood)
            model.fit(y=rows[outcome].to_numpy(), X=columns)
            return model.get_coef(std_err=True)

        return work

    return Peer("GPBoost", job, is_slow=likelihood != "gaussian")


def _refused(formula: str, error: type[Exception]) -> Job:
    """One district has nobody prepared, and ``rural`` is a trait of whole districts."""

    def job(x: Inputs) -> Work:
        district = x.survey["district"]
        rows = x.survey.assign(
            separated=x.survey["prepared"].mask(district == "D0001", 0),
            rural=(pd.factorize(district)[0] % 3 == 0).astype(int),
        )

        def work() -> None:
            try:
                ss.logit(formula, rows)
            except error:
                return
            raise AssertionError(f"{formula} was not refused")

        return work

    return job


def _beside_statsmodels(name: str, outcome: str, theirs: str, **options: Any) -> Case:
    formula = f"{outcome} ~ {TERMS}"
    return Case(name, _ours(name, formula), _statsmodels(theirs, formula, **options), size=_SMALL)


def _multilevel(name: str, outcome: str, likelihood: str) -> list[Case]:
    ours, peer = _ours(name, f"{outcome} ~ {_NESTED}"), _gpboost(outcome, likelihood)
    return [
        Case(f"{name}: multilevel, small", ours, peer, size=_SMALL, grows=None),
        Case(f"{name}: multilevel", ours, peer, size=Size(rows=20_000)),
    ]


CASES = [
    _beside_statsmodels("logit", "prepared", "logit"),
    _beside_statsmodels("probit", "prepared", "probit"),
    _beside_statsmodels("cloglog", "prepared", "cloglog"),
    _beside_statsmodels("poisson", "drills", "poisson"),
    _beside_statsmodels("linear", "days", "ols"),
    _beside_statsmodels("ologit", "stage", "ologit", method="bfgs", is_slow=True),
    _beside_statsmodels("oprobit", "stage", "oprobit", method="bfgs", is_slow=True),
    _beside_statsmodels("mlogit", "went", "mnlogit"),
    Case(
        "biprobit",
        _ours("biprobit", "informed ~ distance + trust + sex", FORMULA.replace("distance + ", "")),
    ),
    Case(
        "heckprobit",
        _ours(
            "heckprobit", "prepared ~ age + trust + education", "informed ~ age + trust + distance"
        ),
    ),
    Case(
        "logit: Firth",
        lambda x: partial(lambda rows: ss.logit(FORMULA, rows, penalty="firth").tidy(), x.survey),
        size=Size(rows=1000),
    ),
    Case(
        "logit: clustered",
        _ours("logit", FORMULA, cluster="psu"),
        _statsmodels("logit", FORMULA, cov_type="cluster"),
    ),
    Case(
        "logit: survey design",
        _ours("logit", FORMULA, **DESIGN),
        Peer("svy", _design_by_svy),
    ),
    Case("logit: 80 replicate weights", _replicates, Peer("svy", _replicates_by_svy)),
    *_multilevel("logit", "prepared", "bernoulli_logit"),
    *_multilevel("linear", "days", "gaussian"),
    Case(
        "logit: a factor's levels",
        _ours("logit", WITH_DISTRICT),
        _statsmodels("logit", WITH_DISTRICT, is_slow=True),
        **MANY_LEVELS,
    ),
    Case("logit: levels, robust", _ours("logit", WITH_DISTRICT, weights="weight"), **MANY_LEVELS),
    Case("logit: levels, survey design", _ours("logit", WITH_DISTRICT, **DESIGN), **MANY_LEVELS),
    Case(
        "logit: levels, collinear",
        _refused(f"{WITH_DISTRICT} + rural", ss.errors.CollinearityError),
        **MANY_LEVELS,
    ),
    Case(
        "logit: levels, separated",
        _refused(f"separated ~ {TERMS} + district", ss.errors.SeparationError),
        **MANY_LEVELS,
    ),
    Case("ologit: levels", _ours("ologit", f"stage ~ {TERMS} + district"), **MANY_LEVELS),
    Case("mlogit: levels", _ours("mlogit", f"went ~ {TERMS} + district"), **MANY_LEVELS),
]
