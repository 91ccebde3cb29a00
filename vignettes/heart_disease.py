"""Is smoking associated with ischaemic heart disease, once other risk factors are allowed for?

The data are Dick and Stone's (1973) case-control study of 429 people. The last line writes table2.docx
in the working folder.
"""

from rglm import anova, binomial, cbind, coef, confint, exp, glm, load_data, odds_ratios, summary

if __name__ == "__main__":
    df = load_data("ihd")
    m0 = glm("y ~ smoking", family=binomial, data=df)
    m1 = glm("y ~ smoking + hyperlipidemia", family=binomial, data=df)
    m2 = glm("y ~ smoking + hyperlipidemia + hypertension", family=binomial, data=df)

    print(summary(m2), end="\n\n")
    print(anova(m0, m1, m2), end="\n\n")
    print(exp(cbind(OR=coef(m2), CI=confint(m2))), end="\n\n")

    table = odds_ratios(m2, crude=True, style="jama")
    print(table)
    table.save("table2.docx")
