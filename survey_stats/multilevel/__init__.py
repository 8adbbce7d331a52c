"""Random effects: their terms and priors, the place model's, and the solver that fits them."""
