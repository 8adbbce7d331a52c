"""Logits and probits, single and bivariate: their estimates, and the fits made again from those."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from survey_stats.bayes import models as bayes
from survey_stats.bayes.posing import with_place_groups
from survey_stats.bayes.priors import Priors
from survey_stats.core.archive import Tree
from survey_stats.estimation.priors import Prior
from survey_stats.formula.terms import Formula
from survey_stats.models import binary
from survey_stats.models.bivariate.estimation import Problem, biprobit
from survey_stats.models.bivariate.fit import BiprobitFit
from survey_stats.models.bivariate.profile import Profile
from survey_stats.models.bivariate.system import learn_system
from survey_stats.models.likelihood_fit import LikelihoodFit
from survey_stats.models.links import LOGIT, PROBIT
from survey_stats.models.parametric import ParametricFit, parameter_table
from survey_stats.models.sample import Sample
from survey_stats.models.uncertainty import Asymptotic, Sampled

KINDS: dict[str, Any] = {
    "logit": binary.logit,
    "probit": binary.probit,
    "biprobit": biprobit,
    "bayes.logit": bayes.logit,
    "bayes.probit": bayes.probit,
    "bayes.biprobit": bayes.biprobit,
}


def _posterior(fit: Any) -> Tree:
    priors = fit._priors
    return {
        "posterior": fit.diagnostics.packed(fit.uncertainty.values, fit._statistics),
        "priors": [
            {name: [x.df, x.centre, x.scale] for name, x in part.items()}
            for part in (priors.coefficients, priors.deviations)
        ],
        "anchor": priors.anchor,
        "chosen_priors": dict(priors.chosen),
    }


def pack(fit: ParametricFit) -> Tree:
    found: Tree = {"names": list(parameter_table(fit.equations).index)}
    if not isinstance(fit, LikelihoodFit):
        return found | _posterior(fit)
    normal = fit.uncertainty
    found |= {"centre": normal.centre, "root": normal.root, "df": normal.df}
    found |= {"llf": fit.llf, "aic": fit.aic}
    if isinstance(fit, BiprobitFit):
        points, heights = zip(*fit._profile.known.values(), strict=True)
        found |= {"peaks": fit.peaks, "rho_design_effect": fit._rho_design_effect}
        found["profile"] = [list(fit._profile.known), np.array(points) @ fit._whiten.T, heights]
    return found


def _bayesian(saved: Tree, common: Tree) -> ParametricFit:
    from survey_stats.bayes.fit import BayesBiprobitFit, BayesFit  # These load PyMC.
    from survey_stats.bayes.sampling import Diagnostics

    draws, statistics, diagnostics = Diagnostics.unpacked(saved["posterior"], saved["names"])
    coefficients, deviations = (
        {name: Prior(*x) for name, x in part.items()} for part in saved["priors"]
    )
    result = BayesFit if len(common["equations"]) == 1 else BayesBiprobitFit
    return result(
        uncertainty=Sampled(draws),
        diagnostics=diagnostics,
        _priors=Priors(coefficients, deviations, saved["anchor"], saved["chosen_priors"]),
        _statistics=statistics,
        **common,
    )


def unpack(model: Tree, saved: Tree, formulas: Sequence[Formula], sample: Sample) -> ParametricFit:
    """Levels and knots are learnt again from the saved rows. Nothing is estimated again."""
    kind, options = model["kind"], model["options"]
    equations, treatment, matrices, y = learn_system(formulas, sample.data)
    if terms := options.get("population"):
        equations = with_place_groups(equations, terms, sample)
    if list(parameter_table(equations).index) != saved["names"]:
        raise ValueError("its rows do not give the terms that were saved")
    refitter = partial(KINDS[kind], *model["formulas"], **options)
    common: Tree = {
        "sample": sample,
        "refitter": refitter,
        "equations": equations,
        "treatment": treatment,
    }
    link = LOGIT if kind.endswith("logit") else PROBIT
    if kind.startswith("bayes."):
        return _bayesian(saved, common | {"link": link})
    common |= {"llf": saved["llf"], "aic": saved["aic"]}
    common["uncertainty"] = Asymptotic(saved["centre"], saved["root"], saved["df"])
    if kind != "biprobit":
        return binary.BinaryFit(link=link, penalty=options["penalty"], **common)
    problem, (athrhos, points, heights) = (
        Problem.of(sample, equations, treatment, matrices, y),
        saved["profile"],
    )
    known = zip(np.linalg.solve(problem.whiten, points.T).T.copy(), heights, strict=True)
    return BiprobitFit(
        peaks=tuple(saved["peaks"]),
        _profile=Profile(problem.model, known=dict(zip(athrhos, known, strict=True))),
        _whiten=problem.whiten,
        _rho_design_effect=saved["rho_design_effect"],
        **common,
    )
