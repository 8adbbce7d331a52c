"""The bivariate probit, seemingly unrelated or recursive."""
