"""The bivariate probit as a family, with its own search, results and compiled posterior."""

from survey_stats.families.bivariate.system import System


class Biprobit(System):
    """Fit two probits with correlated errors, by full-information maximum likelihood.

    If one's outcome is a predictor in the other, the model is recursive; otherwise it is seemingly
    unrelated.

    Examples
    --------
    >>> import pandas as pd, survey_stats as ss
    >>> table = pd.DataFrame({"a": [0, 0, 0, 1, 1, 1], "b": [0, 0, 1, 0, 1, 1]})
    >>> fit = ss.biprobit("a ~ 1", "b ~ 1", table)  # rho is the tetrachoric correlation
    >>> round(fit.rho, 6), round(float(fit.predict(table, outcome="b | a")[0]), 6)
    (0.5, 0.666667)
    """

    name = "biprobit"
    title = "bivariate probit"
    formulas = {
        "first": "The formula of one yes/no outcome.",
        "second": "That of the other. The two may come in either order.",
    }

    def likelihood_fit(self) -> type:
        from survey_stats.families.bivariate.fit import BiprobitFit

        return BiprobitFit

    def posterior_fit(self) -> type:
        from survey_stats.families.bivariate.posterior import BiprobitPosterior

        return BiprobitPosterior

    def sampler_rows(self) -> type:
        from survey_stats.families.bivariate.compiled import CompiledBivariateRows

        return CompiledBivariateRows
