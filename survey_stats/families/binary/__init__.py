"""Logit and probit."""
