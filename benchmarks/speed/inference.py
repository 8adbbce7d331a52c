"""What is asked of a fit: effects, predictions, tests, diagnostics and tables."""

import io
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import survey_stats as ss
from speed.case import Case, Job, Peer
from speed.inputs import DESIGN, FORMULA, Inputs, Size
from speed.regressions import MANY_LEVELS, WITH_DISTRICT
from survey_stats.estimation.uncertainty import Sampled

Work = Callable[[], object]

_SMALLER = "prepared ~ age + trust + sex"
_HYPOTHESIS = "trust + worry = 0"


def _of(make: Callable[[Inputs], Any], ask: Callable[[Any], object]) -> Job:
    return lambda x: partial(ask, make(x))


def _of_fit(ask: Callable[[Any], object]) -> Job:
    return _of(lambda x: x.fit, ask)


def _statsmodels(ask: Callable[[Any], object]) -> Peer:
    return Peer("statsmodels", _of(Inputs.peer_fit, ask))


def _with_districts(ask: Callable[[Any], object], **design: str) -> Job:
    return _of(lambda x: ss.logit(WITH_DISTRICT, x.survey, **design), ask)


def _with_draws(model: str) -> Callable[[Inputs], Any]:
    """Effects cost the same wherever the draws come from, so no time is spent on sampling."""

    def make(x: Inputs) -> Any:
        posterior = getattr(ss.bayes, model)(FORMULA, x.survey[:500], seed=1, progress=False)
        fit = getattr(ss, model)(FORMULA, x.survey)
        return replace(
            posterior, spec=fit.spec, uncertainty=Sampled(fit.uncertainty.draws(4000, 1))
        )

    return make


def _recursive(x: Inputs) -> Any:
    outcome = FORMULA.replace("distance + ", "")
    return ss.biprobit("informed ~ distance + trust + sex", outcome, x.survey)


def _table(x: Inputs) -> Work:
    fits = {"Small": ss.logit(_SMALLER, x.survey), "Large": x.fit}
    return lambda: ss.table(fits).to_latex()


def _table_by_statsmodels(x: Inputs) -> Work:
    import statsmodels.formula.api as smf
    from statsmodels.iolib.summary2 import summary_col

    fits = [smf.logit(_SMALLER, x.survey).fit(disp=False), x.peer_fit()]
    return lambda: summary_col(fits, stars=True).as_latex()


def _influence_by_statsmodels(x: Inputs) -> Work:
    fit = x.peer_fit()
    return lambda: fit.get_influence().summary_frame()


def _every_diagnostic(fit: Any) -> object:
    found = ss.diagnostics(fit)
    return found.summary(), found.residuals("quantile")


def _every_format(x: Inputs) -> Work:
    table = ss.table({"Logit": x.fit, "Effects": ss.effects(x.fit)})
    return lambda: [
        table.save(x.folder / f"table.{end}") for end in ("docx", "xlsx", "tex", "html")
    ]


CASES = [
    Case(
        "effects",
        _of_fit(lambda fit: ss.effects(fit).tidy()),
        _statsmodels(lambda fit: fit.get_margeff(dummy=True).summary_frame()),
    ),
    Case("effects: by subgroup", _of_fit(lambda fit: ss.effects(fit, by="district").tidy())),
    Case(
        "effects: a factor's levels",
        _with_districts(lambda fit: ss.effects(fit).tidy()),
        **MANY_LEVELS,
    ),
    Case(
        "effects: ordered logit",
        _of(
            lambda x: ss.ologit(FORMULA.replace("prepared", "stage"), x.survey),
            lambda fit: ss.effects(fit).tidy(),
        ),
    ),
    Case(
        "effects: logit, 4,000 draws",
        _of(_with_draws("logit"), lambda fit: ss.effects(fit).tidy()),
        size=Size(rows=3000),
    ),
    Case(
        "effects: probit, 4,000 draws",
        _of(_with_draws("probit"), lambda fit: ss.effects(fit).tidy()),
        size=Size(rows=3000),
    ),
    Case("effects: recursive biprobit", _of(_recursive, lambda fit: ss.effects(fit).tidy())),
    Case(
        "Effects.plot",
        _of(lambda x: ss.effects(x.fit), lambda found: found.plot().savefig(io.BytesIO())),
        grows=None,
    ),
    Case("predictions", _of_fit(lambda fit: ss.predictions(fit, along="age", by="sex").tidy())),
    Case(
        "predictions: a factor's levels",
        _with_districts(lambda fit: ss.predictions(fit, along="district").tidy()),
        **MANY_LEVELS,
    ),
    Case(
        "predictions: levels, survey design",
        _with_districts(lambda fit: ss.predictions(fit, along="district").tidy(), **DESIGN),
        size=Size(rows=30_000),
        grows="levels",
    ),
    Case(
        "Fit.predict",
        lambda x: partial(x.fit.predict, x.survey),
        Peer("statsmodels", lambda x: partial(x.peer_fit().predict, x.survey)),
    ),
    Case(
        "Fit.probability_draws", _of_fit(lambda fit: fit.probability_draws()), size=Size(rows=5000)
    ),
    Case("Fit.average", _of_fit(lambda fit: fit.average({"informed": 1}))),
    Case(
        "Fit.summary",
        _of_fit(lambda fit: str(fit.summary())),
        _statsmodels(lambda fit: str(fit.summary())),
    ),
    Case("Fit.checks", _of_fit(lambda fit: str(fit.checks()))),
    Case(
        "wald",
        _of_fit(lambda fit: ss.wald(fit).tidy()),
        _statsmodels(lambda fit: fit.wald_test_terms(scalar=True).table),
    ),
    Case(
        "hypothesis",
        _of_fit(lambda fit: ss.hypothesis(fit, _HYPOTHESIS).tidy()),
        _statsmodels(lambda fit: fit.t_test(_HYPOTHESIS).summary_frame()),
    ),
    Case(
        "compare",
        lambda x: partial(ss.compare, {"Small": ss.logit(_SMALLER, x.survey), "Large": x.fit}),
    ),
    Case("diagnostics", _of_fit(_every_diagnostic)),
    Case(
        "diagnostics: influence",
        _of_fit(lambda fit: ss.diagnostics(fit).influence()),
        Peer("statsmodels", _influence_by_statsmodels),
    ),
    Case("diagnose", _of(_recursive, ss.diagnose), size=Size(rows=2000)),
    Case("table", _table, Peer("statsmodels", _table_by_statsmodels)),
    Case("Table.save: Word, Excel, LaTeX, HTML", _every_format, grows=None),
]
