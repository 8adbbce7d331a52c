"""Multilevel regressions by maximum likelihood, with the groups' effects integrated out."""
