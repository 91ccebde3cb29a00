# Writes the example data. Run from the top of the repository: Rscript rglm/data/examples/export.R

# Lachin, Biostatistical Methods, Example 7.5: a case count and a control count for each pattern.
ihd <- expand.grid(y = 1:0, hypertension = 0:1, smoking = 0:1, hyperlipidemia = 0:1)[4:1]
people <- c(15, 82, 10, 37, 39, 81, 23, 28, 18, 16, 7, 12, 19, 19, 15, 8)

tables <- list(
  ihd = ihd[rep(seq_along(people), people), ],
  birthwt = MASS::birthwt,
  esoph = datasets::esoph,
  infert = datasets::infert,
  toenail = with(lme4::toenail, data.frame(
    patient = patientID, treatment, visit, time = round(time, 3), severe = +(outcome == "moderate or severe")
  )),
  cbpp = lme4::cbpp[c("herd", "period", "incidence", "size")],
  pima = with(MASS::Pima.tr2, data.frame(diabetes = type, age, npreg, glu, bp, skin, bmi, ped))
)
for (name in names(tables)) {
  write.csv(tables[[name]], sprintf("rglm/data/examples/%s.csv", name), row.names = FALSE, quote = FALSE)
}
