# Writes simulated_levels.csv, and R's fits to it in r_levels.json, so that the tests need no R.
# Run from this folder: Rscript make_levels.R. Needs survey, ordinal, nnet and jsonlite.
suppressMessages({library(survey); library(ordinal); library(nnet)})
set.seed(15)
n <- 600
d <- data.frame(x = round(rnorm(n), 2), z = round(rnorm(n), 2), g = sample(c("a", "b", "c"), n, TRUE),
                stratum = rep(1:6, each = 100), psu = rep(1:60, each = 10))
shared <- rnorm(60, sd = 0.6)[d$psu]
d$stage <- 1 + findInterval(0.8 * d$x + 0.6 * (d$g == "b") + shared + rlogis(n), c(-1.2, 0.1, 1.5))
gumbel <- matrix(-log(rexp(3 * n)), n)
d$went <- c("Home", "Inland", "Shelter")[max.col(cbind(0, 0.7 * d$x + shared, 0.5 * (d$g == "c") - d$x / 2) + gumbel)]
error <- rnorm(n)
d$answered <- as.integer(0.4 + d$z + 0.4 * d$x + error > 0)
d$left <- ifelse(d$answered == 1, as.integer(0.7 * d$x + 0.5 * error + sqrt(0.75) * rnorm(n) > 0), NA)
d$w <- round(exp(0.2 * d$stage + rnorm(n, sd = 0.3)), 2)
write.csv(d, "simulated_levels.csv", row.names = FALSE, quote = FALSE, na = "")
d$stage <- ordered(d$stage)
svy <- svydesign(~psu, strata = ~stratum, weights = ~w, data = d)

figures <- function(b, variance, ...) list(b = unname(b), se = unname(sqrt(diag(variance))), ...)
cumulative <- function(formula, link) {
  model <- clm(formula, data = d, link = link, control = list(gradTol = 1e-10))
  order <- c(names(model$beta), names(model$alpha))
  figures(coef(model)[order], vcov(model)[order, order], llf = logLik(model)[1], aic = AIC(model),
          fitted = unname(predict(model, d[1:3, c("x", "z", "g")])$fit))
}
weighted <- function(method) {
  model <- svyolr(stage ~ x + g, svy, method = method, control = list(reltol = 1e-16, maxit = 1e4, ndeps = rep(1e-5, 6)))
  figures(coef(model), vcov(model))
}
nominal <- multinom(went ~ x + g, d, Hess = TRUE, reltol = 1e-16, maxit = 1e4, trace = FALSE)

# Brant's test under a design is a Wald test in the binary logits, stacked.
long <- do.call(rbind, lapply(1:3, function(k) transform(d, cut = factor(k, 1:3), above = as.integer(stage) > k)))
stacked <- svyglm(above ~ cut * (x + g), svydesign(~psu, strata = ~stratum, weights = ~w, data = long),
                  family = quasibinomial(), control = glm.control(epsilon = 1e-14))
chi2 <- function(terms) regTermTest(stacked, terms, df = Inf)$chisq[1]

# The selection model's likelihood, by one-dimensional integration.
X <- cbind(1, d$x); Z <- cbind(1, d$z, d$x)
loss <- function(p) {
  a <- drop(X %*% p[1:2]); b <- drop(Z %*% p[3:5]); rho <- tanh(p[6]); q <- 2 * d$left - 1
  both <- function(i) integrate(function(e) dnorm(e) * pnorm(q[i] * (a[i] + rho * e) / sqrt(1 - rho^2)), -b[i], Inf, rel.tol = 1e-12)$value
  -sum(pnorm(-b[d$answered == 0], log.p = TRUE)) - sum(log(sapply(which(d$answered == 1), both)))
}
selection <- optim(c(0, 0.7, 0.4, 1, 0.4, 0.5), loss, method = "BFGS", hessian = TRUE, control = list(reltol = 1e-15, ndeps = rep(1e-4, 6)))

jsonlite::write_json(list(
  ologit = cumulative(stage ~ x + g, "logit"),
  oprobit = cumulative(stage ~ x + g, "probit"),
  ologit_offset = cumulative(stage ~ g + offset(x / 2 + 3), "logit"),
  ologit_survey = weighted("logistic"),
  oprobit_survey = weighted("probit"),
  mlogit = figures(c(t(coef(nominal))), vcov(nominal), llf = logLik(nominal)[1], aic = AIC(nominal),
                   fitted = unname(fitted(nominal)[1:3, ])),
  brant_survey = c(chi2(~cut:x + cut:g), chi2(~cut:x), chi2(~cut:g)),
  heckprobit = figures(selection$par, solve(selection$hessian), llf = -selection$value)
), "r_levels.json", digits = 12, auto_unbox = TRUE, pretty = TRUE)
