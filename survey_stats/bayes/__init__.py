"""Bayesian models in PyMC: ``ss.bayes.logit`` and ``ss.bayes.probit``."""

from survey_stats.bayes.binary import logit, probit

__all__ = ["logit", "probit"]
