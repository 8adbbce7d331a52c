"""Every family, by name. Functions, study keys, commands and saved fits all look here.

A family's module is imported on first use.
"""

import importlib
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from survey_stats.families.kinds import Kind

FAMILIES = {
    "logit": "binary.family:Logit",
    "probit": "binary.family:Probit",
    "cloglog": "cloglog:Cloglog",
    "biprobit": "bivariate.family:Biprobit",
    "poisson": "poisson:Poisson",
    "linear": "linear:Linear",
    "ologit": "ordered.family:OrderedLogit",
    "oprobit": "ordered.family:OrderedProbit",
    "mlogit": "multinomial.family:Multinomial",
    "heckprobit": "selection.family:Heckprobit",
}

BAYES = "bayes."
KINDS = [*FAMILIES, *(BAYES + name for name in FAMILIES)]
"""Each family by maximum likelihood, and then each in its Bayesian form."""


def kind(name: str) -> "Kind":
    """One of the `KINDS`."""
    from survey_stats.families.kinds import Bayesian, ByLikelihood

    module, _, attribute = FAMILIES[name.removeprefix(BAYES)].partition(":")
    family = getattr(importlib.import_module(f"survey_stats.families.{module}"), attribute)
    return Bayesian(family) if name.startswith(BAYES) else ByLikelihood(family)


@cache
def function(name: str) -> Callable[..., Any]:
    """The public function of one of the `KINDS`."""
    return kind(name).function()


def option_records() -> list[type]:
    """Of the options that a model can have in a study file or on the command line."""
    from survey_stats.multilevel.place_terms import PlaceOptions

    records = dict.fromkeys(record for name in KINDS for record in kind(name).records)
    return [record for record in records if record is not PlaceOptions]
