# Writes simulated_multilevel.csv, and R's fits to it in r_multilevel.json, so that the tests need no R.
# Run from this folder: Rscript make_multilevel.R. Needs lme4, ordinal and jsonlite.
suppressMessages({library(lme4); library(ordinal)})
set.seed(1515)
n <- 900
d <- data.frame(x = round(rnorm(n, 0.5), 2), f = sample(c("a", "b"), n, TRUE),
                class = sort(c(1:120, sample(120, n - 120, TRUE))), rater = sample(32, n, TRUE),
                years = sample(3, n, TRUE))
d$school <- (d$class + 2) %/% 3
intercepts <- rnorm(40, sd = 0.8)
slopes <- 0.3 * intercepts + rnorm(40, sd = 0.5)
index <- -0.3 + (0.6 + slopes[d$school]) * d$x + 0.4 * (d$f == "b") + intercepts[d$school] +
  rnorm(120, sd = 0.7)[d$class] + rnorm(32, sd = 0.6)[d$rater]
d$yes <- as.integer(index + rlogis(n) > 0)
d$count <- rpois(n, d$years * exp(index / 2))
d$score <- round(50 + 10 * (index + rnorm(n)), 1)
d$stage <- 1 + findInterval(index + rlogis(n), c(-1, 0.3, 1.6))
write.csv(d, "simulated_multilevel.csv", row.names = FALSE, quote = FALSE)
d$stage <- ordered(d$stage)

# Standard deviations and correlations, under the names that survey_stats gives them.
variances <- function(matrices) {
  found <- list()
  for (k in seq_along(matrices)) {
    group <- sub("[.][0-9]$", "", names(matrices)[k])
    v <- matrices[[k]]
    for (term in rownames(v)) {
      name <- if (term == "(Intercept)") sprintf("sd(%s)", group) else sprintf("sd(%s | %s)", term, group)
      found[[name]] <- sqrt(v[term, term])
    }
    if (nrow(v) == 2) found[[sprintf("cor(Intercept, x | %s)", group)]] <- cov2cor(v[, ])[1, 2]
  }
  found
}
figures <- function(model, kind, formula, nodes) {
  list(kind = kind, formula = formula, quadrature = nodes, b = unname(fixef(model)),
       se = unname(sqrt(diag(as.matrix(vcov(model))))), variances = variances(VarCorr(model)),
       llf = logLik(model)[1], modes = unname(unlist(ranef(model)$school)), sigma = sigma(model))
}
families <- list(logit = binomial(), probit = binomial("probit"), cloglog = binomial("cloglog"), poisson = poisson())
generalised <- function(kind, formula, nodes = 1) {
  control <- glmerControl("bobyqa", tolPwrss = 1e-13, optCtrl = list(rhoend = 1e-9))
  figures(glmer(as.formula(formula), d, families[[kind]], control, nAGQ = nodes), kind, formula, nodes)
}
linear <- function(formula) {
  control <- lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10))
  figures(lmer(as.formula(formula), d, REML = FALSE, control), "linear", formula, 1)
}
cumulative <- function(kind, groups, nodes = 1) {
  formula <- paste("stage ~ x + f +", groups)
  model <- clmm(as.formula(formula), data = transform(d, school = factor(school), class = factor(class), rater = factor(rater)),
                link = sub("^o", "", kind), nAGQ = nodes, control = clmm.control(gradTol = 1e-8))
  order <- c(names(model$beta), names(model$alpha))
  list(kind = kind, formula = formula, quadrature = nodes, b = unname(coef(model)[order]),
       se = unname(sqrt(diag(vcov(model)))[order]), variances = variances(VarCorr(model)), llf = logLik(model)[1])
}
fits <- list(
  logit = generalised("logit", "yes ~ x + f + (1 | school)"),
  logit_15 = generalised("logit", "yes ~ x + f + (1 | class)", 15),
  probit_15 = generalised("probit", "yes ~ x + f + (1 | class)", 15),
  cloglog_15 = generalised("cloglog", "yes ~ x + f + (1 | class)", 15),
  poisson_15 = generalised("poisson", "count ~ x + f + offset(log(years)) + (1 | class)", 15),
  logit_slopes = generalised("logit", "yes ~ x + f + (1 + x | school)"),
  logit_independent = generalised("logit", "yes ~ x + f + (x || school)"),
  logit_nested = generalised("logit", "yes ~ x + f + (1 | school) + (1 | class)"),
  logit_crossed = generalised("logit", "yes ~ x + f + (1 + x | school) + (1 | rater)"),
  poisson_crossed = generalised("poisson", "count ~ x + f + offset(log(years)) + (1 | school) + (1 | rater)"),
  linear = linear("score ~ x + f + (1 | school)"),
  linear_slope_alone = linear("score ~ x + f + (0 + x | school)"),
  linear_nested = linear("score ~ x + f + (1 + x | school) + (1 | class)"),
  linear_crossed = linear("score ~ x + f + (1 + x | school) + (1 | class) + (1 | rater)"),
  ologit_15 = cumulative("ologit", "(1 | class)", 15),
  oprobit_15 = cumulative("oprobit", "(1 | class)", 15),
  ologit_slopes = cumulative("ologit", "(1 + x | school)"),
  oprobit_crossed = cumulative("oprobit", "(1 | school) + (1 | rater)")
)
jsonlite::write_json(fits, "r_multilevel.json", auto_unbox = TRUE, digits = 8, null = "null")
