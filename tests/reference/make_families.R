# Writes r_families.json: R's fits to the simulated survey, so that the tests need no R.
# Run from this folder: Rscript make_families.R. Needs survey, sandwich and jsonlite.
suppressMessages({library(survey); library(sandwich)})
d <- read.csv("simulated_survey.csv")
tight <- glm.control(epsilon = 1e-14, maxit = 100)
figures <- function(model, variance = vcov(model), ...) {
  list(b = unname(coef(model)), se = unname(sqrt(diag(variance))), ...)
}
n <- nrow(d)
svy <- svydesign(~psu, strata = ~stratum, weights = ~w, data = d, nest = TRUE)

ols <- lm(age ~ x + g + k, d)
small <- lm(age ~ x, d)
weighted <- lm(age ~ x + g + k, d, weights = w)
rates <- glm(k ~ x + g + offset(log(hh.size)), poisson, d, control = tight)
risks <- glm(y ~ x + g, poisson, d, control = tight)
lpm <- lm(y ~ x + g, d)
with_offset <- glm(y ~ g + offset(x / 2), binomial, d, control = tight)

jsonlite::write_json(list(
  linear = figures(ols, r2 = summary(ols)$r.squared, r2_adj = summary(ols)$adj.r.squared,
                   rmse = sigma(ols), f = summary(ols)$fstatistic[[1]], llf = logLik(ols)[1],
                   p = unname(summary(ols)$coefficients[, 4]), low = unname(confint(ols)[, 1]),
                   nested_f = anova(small, ols)$F[2], nested_p = anova(small, ols)$`Pr(>F)`[2]),
  linear_through_zero = list(r2 = summary(lm(age ~ 0 + x + k, d))$r.squared),
  linear_robust = figures(ols, vcovHC(ols, "HC1")),
  linear_clustered = figures(ols, vcovCL(ols, d$site, type = "HC1")),
  linear_weighted = figures(weighted, vcovHC(weighted, "HC1"), r2 = summary(weighted)$r.squared),
  linear_survey = figures(svyglm(age ~ x + g + k, svy)),
  linear_subpopulation = figures(svyglm(age ~ x + g + k, subset(svy, site <= 3))),
  linear_probability = figures(lpm, vcovHC(lpm, "HC1")),
  poisson = figures(rates, llf = logLik(rates)[1], aic = AIC(rates), bic = BIC(rates),
                    lr = rates$null.deviance - rates$deviance, fitted = unname(fitted(rates)[1:5])),
  poisson_survey = figures(svyglm(k ~ x + g + offset(log(hh.size)), svy, family = quasipoisson(), control = tight)),
  poisson_risks = figures(risks, sandwich(risks) * n / (n - 1)),
  logit_offset = figures(with_offset, lr = with_offset$null.deviance - with_offset$deviance)
), "r_families.json", digits = 12, auto_unbox = TRUE, pretty = TRUE)
