# lme4's estimates for tests/bayes/test_slopes.py, on simulated rows. Run it from this folder.
set.seed(15)
school <- rep(1:60, each = 25)
x <- round(rnorm(1500), 2)
own <- rnorm(60)
slope <- 0.6 * own + 0.8 * rnorm(60)
index <- -0.3 + own[school] + (0.7 + 0.8 * slope[school]) * x
rows <- data.frame(school, x, passed = rbinom(1500, 1, plogis(index)), score = round(index + rnorm(1500), 2))
write.csv(rows, "simulated_schools.csv", row.names = FALSE)

figures <- function(fit) {
  spread <- lme4::VarCorr(fit)$school
  list(
    estimates = unname(lme4::fixef(fit)),
    errors = sqrt(diag(as.matrix(vcov(fit)), names = FALSE)),
    sd = unname(attr(spread, "stddev")),
    correlation = attr(spread, "correlation")[2, 1],
    slopes = lme4::ranef(fit)$school$x
  )
}
found <- list(
  logit = figures(lme4::glmer(passed ~ x + (1 + x | school), rows, binomial)),
  linear = figures(lme4::lmer(score ~ x + (1 + x | school), rows))
)
jsonlite::write_json(found, "r_slopes.json", auto_unbox = TRUE, digits = 5)
