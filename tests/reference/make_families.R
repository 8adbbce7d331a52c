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

# glm's errors use the expected Hessian. These use the observed one, by differences of the score.
hazards <- function(formula, design = NULL) {
  # With weights far above one, glm starts too near 0 and 1, and diverges.
  d$weight <- if (is.null(design)) 1 else weights(design) / mean(weights(design))
  environment(formula) <- environment()
  family <- if (is.null(design)) binomial("cloglog") else quasibinomial("cloglog")
  model <- glm(formula, family, d, weights = weight, control = tight)
  X <- model.matrix(model)
  index <- function(b) drop(X %*% b) + if (is.null(model$offset)) 0 else model$offset
  loss <- function(b) -sum(d$weight * dbinom(model$y, 1, family$linkinv(index(b)), log = TRUE))
  scores <- function(b) {
    p <- family$linkinv(index(b))
    X * (model$y - p) * family$mu.eta(index(b)) / family$variance(p)
  }
  bread <- solve(optimHess(coef(model), loss, function(b) -colSums(d$weight * scores(b)),
                           control = list(ndeps = rep(1e-5, ncol(X)))))
  if (!is.null(design)) {
    return(figures(model, bread %*% vcov(svytotal(scores(coef(model)) / mean(weights(design)), design)) %*% bread))
  }
  figures(model, bread, llf = logLik(model)[1], aic = AIC(model), bic = BIC(model),
          lr = model$null.deviance - model$deviance, fitted = unname(fitted(model)[1:5]))
}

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
  cloglog = hazards(y ~ x + g),
  cloglog_offset = hazards(y ~ x + g + offset(log(hh.size))),
  cloglog_survey = hazards(y ~ x + g + offset(log(hh.size)), svy),
  logit_offset = figures(with_offset, lr = with_offset$null.deviance - with_offset$deviance)
), "r_families.json", digits = 12, auto_unbox = TRUE, pretty = TRUE)
