# Writes simulated_survey.csv, and R's answers on it to r_results.json, so the tests need no R.
# Run from this folder: Rscript make_reference.R
# Needs survey, sandwich, logistf, brglm2, lme4 and jsonlite.
suppressMessages({library(survey); library(splines); library(logistf); library(brglm2); library(lme4)})

set.seed(20)
n <- 400
d <- data.frame(
  x = round(rnorm(n), 2), age = sample(18:90, n, TRUE), k = sample(1:4, n, TRUE),
  g = sample(c("north", "south", "west"), n, TRUE), flag = runif(n) < 0.4,
  hh.size = sample(1:6, n, TRUE), w = round(rlnorm(n, 3, 0.6), 1),
  stratum = rep(1:5, each = 80), psu = rep(1:4, each = 20, times = 5)
)
d$site <- 4 * (d$stratum - 1) + d$psu
d$y <- rbinom(n, 1, plogis(-1.2 + 0.8 * d$x + 0.02 * d$age + 0.6 * (d$g == "west") + rnorm(20, 0, 0.8)[d$site]))
d$rare <- as.integer(d$y == 1 & runif(n) < 0.04)
d$lonely <- ifelse(d$site == 20, 6, d$stratum)
write.csv(d, "simulated_survey.csv", row.names = FALSE)

tight <- glm.control(epsilon = 1e-14, maxit = 100)
new <- transform(d[1:6, ], age = c(10, 18, 40, 41, 90, 99), x = c(-4, -1, 0, 0.5, 2, 5))
formulas <- c(
  "y ~ x + factor(k)", "y ~ relevel(factor(g), ref = 'west') + log(age)", "y ~ poly(age, 3) + g",
  "y ~ poly(x, 2, raw = TRUE)", "y ~ scale(age) + scale(x, scale = FALSE)", "y ~ bs(age, df = 5)",
  "y ~ bs(age, knots = c(30, 60), degree = 2)", "y ~ ns(age, df = 4)", "y ~ splines::ns(x, 3) + g",
  "y ~ age + I(age^2)", "y ~ (x + age + g)^2", "y ~ x * g * flag", "y ~ g / x", "y ~ x:flag",
  "y ~ 0 + g + x", "y ~ x * g - g", "y ~ hh.size + `age`", "y ~ g * factor(k)", "y ~ x - 1",
  "y ~ I(age > 64 & x < 0 | k == 1) + (g == 'west')", "y ~ I(-x^2 + 2^-k) + I(age %% 10)",
  "y ~ cut(age, c(0, 40, 65, Inf))", "y ~ ifelse(g %in% c('north', 'west'), x, 0) + pmin(age, 60)",
  "y ~ factor(k, levels = c(4, 3, 2, 1)) + I(age - mean(age))", "y ~ C(factor(g), contr.sum)",
  "y ~ . - w - stratum - psu - site - rare - lonely", "I(k > 2) ~ x + sqrt(age) + log(age, 2)"
)
by_formula <- lapply(formulas, function(f) {
  fit <- glm(as.formula(f), binomial, d, control = tight)
  list(formula = f, coefficients = I(unname(coef(fit))), loglik = c(logLik(fit)),
       predicted = unname(suppressWarnings(predict(fit, new, type = "response"))))
})

f <- y ~ x + age + g
result <- function(fit, v = vcov(fit)) list(coefficients = unname(coef(fit)), errors = unname(sqrt(diag(v))))
plain <- glm(f, binomial, d, control = tight)
svy <- function(design) svyglm(f, design, family = quasibinomial, control = tight)
stratified <- svydesign(~psu, strata = ~stratum, weights = ~w, data = d, nest = TRUE)
lonely <- function(rule) {
  options(survey.lonely.psu = rule)
  result(svy(svydesign(~psu, strata = ~lonely, weights = ~w, data = d, nest = TRUE)))
}
weighted <- svy(svydesign(~1, weights = ~w, data = d))
covariances <- list(
  classical = result(plain),
  robust = result(plain, sandwich::sandwich(plain) * n / (n - 1)),
  cluster = result(plain, sandwich::vcovCL(plain, d$site, type = "HC0")),
  weights = c(result(weighted), aic = AIC(weighted)[["AIC"]]),
  strata = c(result(svy(stratified)), aic = AIC(svy(stratified))[["AIC"]]),
  subpop = result(svy(subset(stratified, age > 40 & site != 3))),
  certainty = lonely("certainty"), centered = lonely("adjust"), scaled = lonely("average")
)

firth <- logistf(y ~ x + age + rare, d, control = logistf.control(xconv = 1e-10, gconv = 1e-10, maxit = 200),
                 plcontrol = logistpl.control(xconv = 1e-9, lconv = 1e-10, maxit = 500))
jeffreys <- function(link) result(glm(y ~ x + age + rare, binomial(link), d, method = "brglmFit",
                                      type = "MPL_Jeffreys", epsilon = 1e-12, maxit = 1000))
mixed <- glmer(y ~ x + I(age / 50) + (1 | site), d, binomial, nAGQ = 25)

versions <- sapply(c("base", "survey", "sandwich", "logistf", "brglm2", "lme4"),
                   function(p) as.character(packageVersion(p)), simplify = FALSE)
writeLines(jsonlite::toJSON(list(
  data = "simulated", versions = versions, formulas = by_formula, covariances = covariances,
  probit = unname(coef(glm(f, binomial("probit"), d, control = tight))),
  firth = list(logit = jeffreys("logit"), probit = jeffreys("probit"), low = unname(firth$ci.lower),
               high = unname(firth$ci.upper), p = unname(firth$prob)),
  glmer = list(coefficients = unname(fixef(mixed)), errors = unname(sqrt(diag(as.matrix(vcov(mixed))))),
               sd = sqrt(c(VarCorr(mixed)$site)), effects = ranef(mixed)$site[[1]])
), digits = 11, auto_unbox = TRUE, pretty = TRUE), "r_results.json")
