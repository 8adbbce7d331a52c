# Writes simulated.sas7bdat, a few invented rows. Run from this folder; needs haven.
rows <- data.frame(zip = c("02134", "33101", "70112"), age = c(41, haven::tagged_na("R"), 67))
attr(rows$age, "label") <- "Age in years"
haven::write_sas(rows, "simulated.sas7bdat")
