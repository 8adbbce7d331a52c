"""The Bayesian sampler, its priors, and the fit that it returns."""
