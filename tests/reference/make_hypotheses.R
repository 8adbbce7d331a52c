# Writes R's tests and diagnostics on simulated_levels.csv to r_hypotheses.json.
# Run from this folder: Rscript make_hypotheses.R. Needs survey and jsonlite.
suppressMessages(library(survey))
d <- read.csv("simulated_levels.csv")
design <- function(rows) svydesign(~psu, strata = ~stratum, weights = ~w, data = rows)
svy <- design(d)
tight <- glm.control(epsilon = 1e-14, maxit = 100)
logit <- function(formula, svy) svyglm(formula, svy, family = quasibinomial(), control = tight)
figures <- function(x) c(unname(coef(x)), unname(SE(x)))
large <- logit(answered ~ x + z + g, svy)

# Two models at once are one model of the rows stacked, in which a respondent's rows share a PSU.
long <- rbind(transform(d, small = 1, large = 0), transform(d, small = 0, large = 1))
both <- logit(answered ~ 0 + small + large + I(small * x) + I(large * x) + I(large * z), design(long))

rows <- c(1:5, 300, 600)
of_rows <- function(model) lapply(list(
  index = predict(model), response = residuals(model, "response"), pearson = residuals(model, "pearson"),
  deviance = residuals(model, "deviance"), leverage = hatvalues(model), cook = cooks.distance(model)
), function(x) unname(x[rows]))
linear <- lm(w ~ x + g + stage, d)
plain <- glm(answered ~ x + z + g, binomial, d, control = tight)

# Fox and Monette's definition, from the weighted correlations.
X <- model.matrix(~ x * g + z, d)
R <- cov.wt(X[, -1], d$w, cor = TRUE)$cor
gvif <- sapply(1:4, function(k) {
  own <- attr(X, "assign")[-1] == k
  det(R[own, own, drop = FALSE]) * det(R[!own, !own]) / det(R)
})

# The AUC over all pairs, and its error from the jackknife over PSUs.
pairs <- outer(predict(large)[d$answered == 1], predict(large)[d$answered == 0], function(a, b) (a > b) + (a == b) / 2)
auc <- function(w, data) {
  yes <- w[data$answered == 1]; no <- w[data$answered == 0]
  drop(yes %*% pairs %*% no) / sum(yes) / sum(no)
}

p <- fitted(plain)
tenth <- cut(p, quantile(p, 0:10 / 10, type = 2), include.lowest = TRUE)
observed <- xtabs(cbind(d$answered, 1 - d$answered) ~ tenth); expected <- xtabs(cbind(p, 1 - p) ~ tenth)
p_values <- 2 * pt(-abs(coef(large) / SE(large)), degf(svy))[-1]

jsonlite::write_json(list(
  difference = figures(svycontrast(large, c(gb = 1, gc = -1))),
  quotient = figures(svycontrast(large, quote(x / z))),
  odds_ratio = figures(svycontrast(large, quote(exp(2 * x + gb)))),
  joint = regTermTest(large, ~g, df = Inf)$chisq[1],
  holm = unname(p.adjust(p_values, "holm")), fdr = unname(p.adjust(p_values, "BH")),
  bonferroni = unname(p.adjust(p_values, "bonferroni")),
  across = figures(svycontrast(both, c(0, 0, 1, -1, 0))),
  rows = rows - 1, logit = of_rows(plain), linear = of_rows(linear),
  poisson = of_rows(glm(stage ~ x + g + offset(log(w)), poisson, d, control = tight)),
  weighted_leverage = unname(hatvalues(large)[rows]),
  dfbeta = unname(dfbeta(linear)[rows, ]),
  gvif = gvif,
  auc = figures(withReplicates(as.svrepdesign(svy, "JKn"), auc)),
  hosmer_lemeshow = sum((observed - expected)^2 / expected)
), "r_hypotheses.json", digits = 12, auto_unbox = TRUE, pretty = TRUE)
