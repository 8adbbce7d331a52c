"""The multilevel solver, and the priors and terms that it is given."""
