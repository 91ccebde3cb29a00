"""Dates, encodings and damage."""

import numpy as np
import pandas as pd
import pytest

from rglm import RglmError, model_matrix, read_labelled

pyreadstat = pytest.importorskip("pyreadstat")

WRITERS = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}
SPSS_2020 = 13_797_216_000


@pytest.mark.parametrize(
    ("suffix", "form", "number", "expected"),
    [
        *(("dta", form, 21915, "2020-01-01") for form in ("%td", "%tdDD/NN/CCYY", "%dD_m_Y", "%-td", "%d")),
        ("dta", "%td", 2_936_549, "9999-12-31"),
        ("dta", "%td", -1, "1959-12-31"),
        ("dta", "%tcDDmonCCYY_HH:MM", 21915.5 * 86_400_000, "2020-01-01T12:00"),
        ("dta", "%tw", 60 * 52 + 2, "2020-01-15"),
        ("dta", "%tm", 722, "2020-03-01"),
        ("dta", "%tq", 241, "2020-04-01"),
        ("dta", "%th", 121, "2020-07-01"),
        *(("sav", form, SPSS_2020, "2020-01-01") for form in ("DATE11", "EDATE10", "MOYR8", "DATETIME20")),
        *(("xpt", form, 21915, "2020-01-01") for form in ("DATE9.", "YYMMDD10.", "MONYY7.", "WORDDATE18.")),
        ("xpt", "DATE9.", 2_936_549, "9999-12-31"),
        *(("xpt", form, 21915 * 86_400, "2020-01-01") for form in ("DATETIME20.", "DTDATE9.")),
    ],
)
def test_dates_are_read_by_the_kind_of_format(tmp_path, suffix, form, number, expected):
    path = tmp_path / f"a.{suffix}"
    WRITERS[suffix](pd.DataFrame({"x": [number, np.nan], "k": 1.0}), path, variable_format={"x": form})
    read = read_labelled(path)
    np.testing.assert_array_equal(read.x.to_numpy(), np.array([expected, "NaT"], dtype="datetime64[us]"))
    days = (np.datetime64(expected) - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
    assert model_matrix("~ x", data=read).x.tolist() == [days]


@pytest.mark.parametrize(
    ("suffix", "form", "hour"),
    [("sav", "TIME8", 3600), ("sav", "DTIME12", 3600), ("xpt", "TIME8.", 3600), ("dta", "%tcHH:MM", 3.6e6)],
)
def test_durations_keep_their_days(tmp_path, suffix, form, hour):
    path = tmp_path / f"a.{suffix}"
    WRITERS[suffix](pd.DataFrame({"x": [30.0 * hour, 50 * hour]}), path, variable_format={"x": form})
    assert (read_labelled(path).x / pd.Timedelta(hours=1)).tolist() == [30, 50]


@pytest.mark.parametrize(("suffix", "form"), [("dta", "%ty"), ("dta", "%9.0g"), ("xpt", "BEST12.")])
def test_other_formats_are_numbers(tmp_path, suffix, form):
    WRITERS[suffix](pd.DataFrame({"x": [2020.0]}), tmp_path / f"a.{suffix}", variable_format={"x": form})
    assert read_labelled(tmp_path / f"a.{suffix}").x.tolist() == [2020]


def with_label(path, label):
    """A file that does not state its encoding, with these bytes as a variable's label."""
    frame, stand_in = pd.DataFrame({"x": [1.0]}), "#" * len(label)
    if path.suffix == ".dta":
        frame.to_stata(path, version=117, variable_labels={"x": stand_in})
    else:
        pyreadstat.write_xport(frame, path, column_labels=[stand_in], file_format_version=5)
    path.write_bytes(path.read_bytes().replace(stand_in.encode(), label))
    return path


@pytest.mark.parametrize("name", ["a.dta", "a.xpt"])
@pytest.mark.parametrize(("text", "encoding"), [("喫煙あり", "cp932"), ("吸烟", "GBK"), ("Größe", "UTF-8")])
def test_an_encoding_can_be_named(tmp_path, name, text, encoding):
    path = with_label(tmp_path / name, text.encode(encoding))
    assert read_labelled(path, encoding=encoding).attrs["variable_labels"] == {"x": text}


@pytest.mark.parametrize("label", ["Größe Ö".encode()[:-1], "喫煙あり".encode("cp932"), "吸烟".encode("GBK")])
def test_text_that_does_not_decode_is_not_taken_for_windows_english(tmp_path, label):
    with pytest.raises(RglmError, match=r"a\.xpt.*encoding="):
        read_labelled(with_label(tmp_path / "a.xpt", label))


def test_the_wrong_encoding_is_named(tmp_path):
    with pytest.raises(RglmError, match=r"a\.xpt.* UTF-8.*encoding="):
        read_labelled(with_label(tmp_path / "a.xpt", "喫煙あり".encode("cp932")), encoding="UTF-8")


ROWS = pd.DataFrame({"race": [1, 2, 3] * 15, "age": 30.5, "town": "Ely"})


@pytest.mark.parametrize("version", [114, 117, 118])
def test_a_stata_file_that_lacks_its_last_bytes_is_refused(tmp_path, version):
    path = tmp_path / "a.dta"
    ROWS.to_stata(path, version=version, value_labels={"race": {1: "white", 2: "black", 3: "other"}})
    assert read_labelled(path).race.dtype == "category"
    whole = path.read_bytes()
    for lost in (1, 10, 50, 80, len(whole) // 2):
        path.write_bytes(whole[:-lost])
        with pytest.raises(RglmError, match=r"a\.dta.*whole"):
            read_labelled(path)


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_that_is_cut_or_has_two_members_is_refused(tmp_path, version):
    path = tmp_path / "a.xpt"
    pyreadstat.write_xport(ROWS, path, file_format_version=version)
    assert len(read_labelled(path)) == len(ROWS)
    whole = path.read_bytes()
    for lost in (7, 80, 400, *([320] if version == 8 else [])):
        path.write_bytes(whole[:-lost])
        with pytest.raises(RglmError, match=r"a\.xpt.*whole"):
            read_labelled(path)
    path.write_bytes(whole + whole[240:])
    with pytest.raises(RglmError, match="holds 2 data sets"):
        read_labelled(path)
