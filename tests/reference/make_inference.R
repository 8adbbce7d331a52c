# Writes r_inference.json: R's effects, criteria and descriptives on FEMA's 2023 survey, so that
# the tests need no R. Run from this folder: Rscript make_inference.R ../../../shared/data
# Needs marginaleffects, survey, sandwich, psych, numDeriv and jsonlite.
suppressMessages({library(marginaleffects); library(survey); library(splines)})
options(marginaleffects_safe = FALSE)

# tests/inference/conftest.py prepares the same rows.
prepare <- function(file, stage, experience) {
  d <- read.csv(file.path(commandArgs(TRUE)[1], "nhs", file), na.strings = c("Don't know", ""))
  d$prepared <- as.integer(startsWith(d[[stage]], "I have been prepared"))
  d$experience <- as.integer(d[[experience]] == "Yes")
  d$age <- as.numeric(substr(d$age, 1, 2))
  d$degree <- ifelse(grepl("^(Bach|Post)", d$education), "degree",
                     ifelse(grepl("^(Some|Assoc)", d$education), "college", "school"))
  d[!is.na(d$prepared) & !is.na(d$experience), ]
}
core <- prepare("nhs2023.csv", "dis_soc", "dis_exp")
storm <- prepare("nhs2023_hurricane.csv", "hrcn_soc", "hrcn_exp")
storm$coast <- ifelse(storm$state %in% c("Florida", "Texas", "Louisiana"), "gulf", "other")
storm$psu <- storm$id %% 25

tight <- glm.control(epsilon = 1e-14, maxit = 100)
rows <- function(x, ...) as.data.frame(x)[c(intersect(c("term", "contrast", ...), names(x)), "estimate", "std.error")]
# marginaleffects' own step is sized for quick work, and costs the fifth digit.
slopes_of <- function(fit, ..., keys = NULL) rows(avg_slopes(fit, ..., eps = 0.01, numderiv = "richardson"), keys)

# marginaleffects 0.32 learns poly() and ns() again from the changed rows, and then disagrees with
# predict(). So these models, the same as the tests', are written with nothing left to learn.
logit <- glm(prepared ~ experience * degree + age + I(age^2) + I(age * experience) + race_selfid, binomial, core, control = tight)
probit <- glm(prepared ~ experience * ns(age, knots = c(35, 55), Boundary.knots = c(18, 80)) + degree, binomial("probit"), core, control = tight)
# glm's covariance is the expected information's. Stata's and ours is the observed.
observed <- local({
  x <- model.matrix(probit); z <- (2 * probit$y - 1) * probit$linear.predictors; h <- dnorm(z) / pnorm(z)
  solve(crossprod(x * sqrt(h * (h + z))))
})
clustered <- sandwich::vcovCL(logit, core$state, type = "HC0")
two <- c("age", "experience")

design <- svydesign(~psu, strata = ~coast, weights = ~hazard_weight, data = storm, nest = TRUE)
svy <- function(f, d = design) svyglm(f, d, family = quasibinomial, control = tight)
weighted <- svy(prepared ~ experience * degree + age + I(age^2) + log(age):experience)
small <- svy(prepared ~ experience); left <- svy(prepared ~ experience + degree)
right <- svy(prepared ~ experience * age); union <- svy(prepared ~ experience * age + degree)
plain <- lapply(c(prepared ~ age, prepared ~ poly(age, 3) + degree), glm, binomial, core, control = tight)

correlation <- svycontrast(
  svymean(~prepared + age + I(prepared * age) + I(age^2), design),
  quote((`I(prepared * age)` - prepared * age) / sqrt(prepared * (1 - prepared) * (`I(age^2)` - age^2))))
shares <- svyglm(prepared ~ degree, design)
two_by_two <- prop.test(table(core$experience, 1 - core$prepared)[2:1, ], correct = FALSE)
pearson <- cor.test(core$age, core$prepared)

likert <- with(core, data.frame(
  help = match(dis_stepshelp, c("Not at all", "Very little", "Somewhat", "Quite a bit", "A great deal")),
  doubt = match(dis_confidence, paste(c("Extremely", "Moderately", "Somewhat", "Slightly", "Not at all"), "confident")),
  risk = match(dis_perception, c("Unlikely", "Likely", "Very likely"))))
alpha <- psych::alpha(likert[rowSums(!is.na(likert)) > 0, ], keys = "doubt")

writeLines(jsonlite::toJSON(list(
  versions = sapply(c("base", "marginaleffects", "survey", "psych"), function(p) as.character(packageVersion(p)), simplify = FALSE),
  effects = list(
    logit = slopes_of(logit),
    probit = slopes_of(probit, vcov = observed),
    clustered = slopes_of(logit, vcov = clustered),
    by = slopes_of(logit, variables = two, by = "degree", keys = "degree"),
    at = slopes_of(logit, variables = "experience", by = "age", keys = "age",
                   newdata = datagrid(model = logit, age = c(30, 60), grid_type = "counterfactual")),
    ten_years = rows(avg_comparisons(logit, variables = list(age = 10))),
    differences = rows(avg_slopes(logit, variables = "age", by = "degree", hypothesis = ~reference, eps = 0.01, numderiv = "richardson")),
    weighted = slopes_of(weighted, wts = storm$hazard_weight, newdata = storm, variables = c(two, "degree")),
    weighted_by = slopes_of(weighted, wts = storm$hazard_weight, newdata = storm, variables = two, by = "coast", keys = "coast")
  ),
  predictions = rows(avg_predictions(weighted, variables = list(age = c(30, 60)), wts = "hazard_weight", newdata = storm), "age"),
  ten_years_by_predict = with(list(fit = update(logit, . ~ . - age - I(age^2) + poly(age, 2))),
    mean(predict(fit, transform(core, age = age + 10), type = "response") - fitted(fit))),
  reliability = list(alpha = c(alpha$total$raw_alpha, alpha$total$std.alpha), r_drop = alpha$item.stats$r.drop,
                     without = alpha$alpha.drop$raw_alpha, feldt = unname(unlist(alpha$feldt[c("lower.ci", "upper.ci")]))),
  design_aic = unname(AIC(small, left, right)[, "AIC"]),
  design_bic = unname(BIC(small, left, right, maximal = union)[, "BIC"]),
  design_wald = c(regTermTest(left, ~degree, df = Inf)$chisq),
  plain = list(aic = sapply(plain, AIC), bic = sapply(plain, BIC), lr = anova(plain[[1]], plain[[2]])$Deviance[2],
               wald = c(regTermTest(logit, ~degree + experience:degree, df = Inf)$chisq)),
  descriptives = list(mean = unname(coef(svymean(~age + degree, design))), sd = sqrt(c(coef(svyvar(~age, design))[[1]]))),
  correlations = list(
    plain = unname(c(pearson$estimate, pearson$statistic, pearson$conf.int)),
    spearman = cor(core$age, core$prepared, method = "spearman"),
    weighted = unname(c(coef(correlation), SE(correlation)))),
  proportions = list(
    weighted = unname(coef(summary(shares))[-1, 1:2]), joint = c(regTermTest(shares, ~degree, df = Inf)$chisq),
    plain = c(two_by_two$statistic[[1]], two_by_two$conf.int),
    pearson = chisq.test(core$degree, core$prepared)$statistic[[1]])
), digits = I(11), auto_unbox = TRUE, pretty = TRUE), "r_inference.json")
