"""Redirected output on Windows is in a code page, which lacks most of Unicode."""

import contextlib
import io
import re
import runpy
from pathlib import Path

import pytest
from wcwidth import wcswidth

import rglm
from rglm.console import printable

BIRTHS = rglm.load_data("birthwt").rename(columns={"lwt": "体重", "low": "低"})
BIRTHS["größe"] = BIRTHS.race.map({1: "<5 µg", 2: "≥5 µg", 3: "不明"})
MODEL = rglm.glm("低 ~ größe + smoke + poly(体重, 2)", rglm.binomial, BIRTHS)
every_encoding = pytest.mark.parametrize("encoding", ["cp1252", "cp932", "ascii"])


@contextlib.contextmanager
def redirected(encoding):
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding, newline="\n")) as output:
        yield output


def printed(result, encoding):
    with redirected(encoding) as output:
        print(result, end="", flush=True)
    return output.buffer.getvalue().decode(encoding)


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [
        ("utf-8", "−1·5×10¹⁵–∞ᵃ˒ᵇ ≥5\u2009µg/m² é 喫"),
        ("cp1252", r"-1·5×10^15–Inf^a,b >=5 µg/m² é \u55ab"),
        ("cp932", r"-1.5x10^15-Inf^a,b >=5 ug/m^2 \xe9 喫"),
        ("ascii", r"-1.5x10^15-Inf^a,b >=5 ug/m^2 \xe9 \u55ab"),
    ],
)
def test_what_the_encoding_lacks_is_spelt_out(encoding, expected):
    with redirected(encoding):
        assert printable("−1·5×10¹⁵–∞ᵃ˒ᵇ ≥5\u2009µg/m² é 喫") == expected


@every_encoding
def test_every_result_prints_with_its_labels(encoding):
    names = ("低", "体重", "größe")
    outcome, weight, size = (name.encode(encoding, "backslashreplace").decode(encoding) for name in names)
    for result, label in [
        (MODEL, weight),
        (MODEL.summary(), weight),
        (MODEL.anova(), weight),
        (MODEL.drop1(), weight),
        (MODEL.confint_default(), weight),
        (MODEL.tidy(), weight),
        (MODEL.lincom({"größe不明": 1}), size),
        (MODEL.standardize("größe"), size),
        (MODEL.trend_test("größe", {"<5 µg": 1, "≥5 µg": 2, "不明": 3}), size),
        (MODEL.dose_response("体重"), weight),
        (MODEL.roc(), outcome),
        (MODEL.hosmer_lemeshow(), outcome),
        (MODEL.odds_ratios(ci="wald", style="lancet", title="表 2"), weight),
        (rglm.table_one("低 ~ größe + 体重", BIRTHS), outcome),
    ]:
        assert label in printed(result, encoding)
    with redirected(encoding) as output:
        rglm.step(MODEL, trace=True)
        output.flush()
    assert weight in output.buffer.getvalue().decode(encoding)


@every_encoding
def test_columns_stay_aligned(encoding):
    lines = printed(MODEL.odds_ratios(ci="wald", include="größe"), encoding).splitlines()
    counts = [re.search(r"Events/|\d+/\d+ ", line) for line in lines]
    starts = [wcswidth(found.string[: found.start()]) for found in counts if found]
    assert starts == 4 * starts[:1]
    assert len(lines[0]) == wcswidth(lines[1])
    for result in (MODEL.tidy(), MODEL.confint_default()):
        assert len(set(map(wcswidth, printed(result, encoding).splitlines()))) == 1
    rows = printed(MODEL.summary(), encoding).partition("Coefficients:\n")[2].splitlines()[:7]
    assert len({wcswidth(row.rstrip(" .*")) for row in rows}) == 1


def test_footnote_marks_without_a_spelling_become_letters():
    table = MODEL.odds_ratios(ci="wald", style="nejm", crude=True)
    assert "P Value†" in printed(table, "cp1252")
    assert "P Value^b" in printed(table, "ascii")
    assert "\n^b Wald test" in printed(table, "ascii")


@every_encoding
def test_the_first_example_reaches_its_word_file(encoding, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with redirected(encoding):
        runpy.run_path(str(Path(__file__).parents[1] / "vignettes" / "heart_disease.py"), run_name="__main__")
    assert (tmp_path / "table2.docx").exists()
