"""Bayesian models in PyMC: ``ss.bayes.logit``, ``ss.bayes.probit`` and ``ss.bayes.biprobit``."""

from survey_stats.bayes.models import biprobit, logit, probit

__all__ = ["biprobit", "logit", "probit"]
