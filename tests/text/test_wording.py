import pytest

from rglm import binomial, glm, load_data, odds_ratios, table_one

BIRTHS = load_data("birthwt")


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("cut(age, c(-Inf, 20, 25.5, Inf), right = FALSE)", ["<20", "20 to <25·5", "≥25·5"]),
        ("cut(age, c(-Inf, 20, 25, Inf))", ["≤20", ">20 to 25", ">25"]),
        ("cut(age - 20, c(-6, -1, 25), include.lowest = TRUE)", ["−6 to −1", ">−1 to 25"]),
        ("cut(lwt * 10, c(0, 1234, Inf))", ["(0,1.23e+03]"]),
    ],
)
def test_intervals_are_put_in_words_on_the_page_alone(term, words):
    m = glm(f"low ~ smoke + {term}", binomial, BIRTHS)
    estimates = odds_ratios(m, style="lancet")
    subgroups = odds_ratios(m, include="smoke", by=term, style="lancet")
    for table in (estimates, subgroups, table_one(f"low ~ {term}", BIRTHS, style="lancet")):
        assert all(f"  {text} " in repr(table) for text in words)
    assert estimates.to_frame().level.iloc[-1] == m.coefficients.index[-1].removeprefix(term)
