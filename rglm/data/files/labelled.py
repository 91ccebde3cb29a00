"""Stata, SPSS and SAS files, with their labels."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rglm.data.factors import clean_label
from rglm.data.files.damage import check_stata, check_transport
from rglm.data.files.declared_missing import Missing, missing_codes
from rglm.data.files.times import Program, as_times, format_name
from rglm.data.files.value_labels import Code, as_categories, as_unsettled
from rglm.data.labelled_values import SETTLED_COLUMNS
from rglm.errors import RglmError

_READERS: dict[str, tuple[str, Program]] = {
    ".dta": ("read_dta", "Stata"),
    ".sav": ("read_sav", "SPSS"),
    ".zsav": ("read_sav", "SPSS"),
    ".sas7bdat": ("read_sas7bdat", "SAS"),
    ".xpt": ("read_xport", "SAS"),
}
# A key to the codes at the end of a variable's label, as in "race, 1=white, 2=black".
_KEY = re.compile(r"(^|[,;:] *| +\(?)\d+ ?= ?[^=]+?[,;] *\d+ ?=.*")
# English from Windows has lone quotation marks, dashes and accents. Other encodings, read as it, give runs.
_NOT_WINDOWS_ENGLISH = re.compile(r"[^\0-\x7f]{2}|[^\0-\xff‘’“”–—…™]")
_NAME_THE_ENCODING = 'name the encoding of its text, as in encoding="cp1252", "cp932", "GBK" or "UTF-8"'


def read_labelled(
    path: str | os.PathLike[str], *, missing: Missing | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """Read a Stata, SPSS or SAS file with its variable and value labels.

    A column becomes an ordered Categorical, in the order of its codes, where every observed value has
    a label; a scale with labels at its ends stays numeric. Other numbers with a few labelled codes, such as
    an age with 998 = Refused, come as text that no model accepts, until `missing` settles them. Codes that
    the file declares missing become NaN. Variable labels are kept in `attrs["variable_labels"]`, where the
    tables find them.

    Parameters
    ----------
    path : str or path
        A .dta, .sav, .zsav, .sas7bdat or .xpt file. SAS keeps value labels apart: they are read from a
        .sas7bcat file of the same name, or from formats.sas7bcat, in the same folder.
    missing : list or dict
        What stands for a missing value: labels for the whole file, as in ["Refused", "Don't know"], or the
        codes or labels of each column, as in {"age": [998, 999]}. That column's other codes are then values,
        so {"cigarettes": []} says that all are.
    encoding : str
        The encoding of the file's text, by its name in iconv, where the file does not state the right one.

    Notes
    -----
    `as.numeric` of a labelled column gives the file's codes, until you rename or add categories or leave
    pandas.

    Dates become datetime64. Stata's weeks, months and quarters become their first day; %ty and business
    calendars stay numbers, and %tC keeps its leap seconds. Times become durations, so 50 hours stay 50 hours.

    Files of Stata 13 and earlier are read as Windows-1252, and transport files as UTF-8 or English
    Windows-1252. A transport file with several data sets is refused. So is a file that is cut short, unless
    the cut leaves no trace: at the end of both a row and a record in a version 5 transport file, or just
    before the labels in a file of Stata 12 or earlier.

    Examples
    --------
    >>> labels = {"smoke": {0: "no", 1: "yes"}}
    >>> load_data("birthwt").to_stata("births.dta", write_index=False, value_labels=labels)
    >>> list(read_labelled("births.dta").smoke.cat.categories)
    ['no', 'yes']
    """
    file = Path(path).expanduser()
    if file.suffix.lower() not in _READERS:
        raise RglmError(
            f"read_labelled reads {', '.join(_READERS)} files, not {file.name!r}. "
            "For text or Excel files use pandas.read_csv or pandas.read_excel."
        )
    if not file.is_file():
        raise RglmError(f"There is no file {str(file.absolute())!r}. Check the name and the folder.")
    program = _READERS[file.suffix.lower()][1]
    frame, about = _read(file, encoding)
    in_file = about.variable_value_labels
    if program == "SAS":
        in_file = _catalogued_labels(file, about.original_variable_types, encoding)
    value_labels = {}
    for name in frame.columns:
        is_text = about.readstat_variable_types[name] == "string"
        # Whole numbers with gaps arrive as objects.
        if frame[name].dtype == object and not is_text:
            frame[name] = frame[name].astype(float)
        value_labels[name] = _usable(in_file.get(name, {}), about.missing_ranges.get(name, []), is_text)
    codes = missing_codes([] if missing is None else missing, frame, value_labels)
    settled = list(missing) if isinstance(missing, Mapping) else []
    for name in frame.columns:
        column = _without(frame[name], codes.get(name, []))
        labels = {
            code: label for code, label in value_labels[name].items() if code not in codes.get(name, [])
        }
        display_format = about.original_variable_types[name] or ""
        frame[name] = _converted(column, labels, display_format, program, settled=name in settled)
    headings = {name: (label or "").strip() for name, label in about.column_names_to_labels.items()}
    # A Categorical has no codes left for a key to explain.
    headings |= {name: _KEY.sub("", headings[name]) for name in frame.select_dtypes("category")}
    frame.attrs["variable_labels"] = {name: label for name, label in headings.items() if label}
    if settled:
        frame.attrs[SETTLED_COLUMNS] = settled
    return frame


def _read(file: Path, encoding: str | None) -> tuple[pd.DataFrame, Any]:
    """The file's plain numbers and text, and pyreadstat's account of it."""
    try:
        import pyreadstat
    except ImportError as error:
        raise RglmError(
            "read_labelled needs pyreadstat, rglm's `labelled` extra. Run: pip install pyreadstat"
        ) from error
    suffix = file.suffix.lower()
    reader = partial(getattr(pyreadstat, _READERS[suffix][0]), disable_datetime_conversion=True)
    try:
        frame, about = _parse(reader, file, encoding)
    except RglmError as error:
        if suffix != ".xpt" or encoding is not None or not isinstance(error.__cause__, UnicodeDecodeError):
            raise
        # Transport files do not say their encoding, and those of NHANES hold Windows quotation marks.
        frame, about = _parse(reader, file, "WINDOWS-1252")
        if any(map(_NOT_WINDOWS_ENGLISH.search, _texts(frame, about))):
            raise
    if suffix == ".xpt":
        check_transport(file, sum(about.variable_storage_width.values()))
    elif suffix == ".dta":
        check_stata(file)
    elif suffix in (".sav", ".zsav"):
        declared = partial(reader, metadataonly=True, user_missing=True)
        about.missing_ranges = _parse(declared, file, encoding)[1].missing_ranges
    return frame, about


def _parse(reader: Callable[..., Any], file: Path, encoding: str | None) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    try:
        frame, about = reader(file, encoding=encoding)
    except UnicodeDecodeError as error:
        raise RglmError(
            f"The text in {file.name!r} does not decode as {encoding or 'UTF-8'}: {_NAME_THE_ENCODING}."
        ) from error
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise RglmError(
            f"{file.name!r} cannot be read as a {file.suffix} file{f' in {encoding}' if encoding else ''} "
            f"({error}). Check that it is whole, or {_NAME_THE_ENCODING}."
        ) from error
    return frame, about


def _texts(frame: pd.DataFrame, about: Any) -> Iterator[str]:
    yield from filter(None, about.column_labels)
    for name, kind in about.readstat_variable_types.items():
        if kind == "string":
            yield from frame[name].dropna().unique()


def _catalogued_labels(
    file: Path, formats: Mapping[str, str | None], encoding: str | None
) -> dict[str, Mapping[Code, str]]:
    """The value labels of each SAS column, from catalogues beside the file. SAS ignores letter case."""
    import pyreadstat

    beside = {other.name.casefold(): other for other in file.parent.iterdir()}
    labels: dict[str, Mapping[Code, str]] = {}
    for stem in dict.fromkeys(["formats", file.stem.casefold()]):  # The file's own has the last word.
        if catalogue := beside.get(f"{stem}.sas7bcat"):
            found = _parse(pyreadstat.read_sas7bcat, catalogue, encoding)[1].value_labels
            labels |= {format_name(name): found[name] for name in found}
    return {name: labels.get(format_name(form), {}) for name, form in formats.items() if form}


def _usable(labels: Mapping[Code, str], declared: list[dict[str, Any]], is_text: bool) -> dict[Code, str]:
    """The labels of a column's values, without those of the ranges that the file has `declared` missing."""
    return {
        code: clean_label(label)
        for code, label in labels.items()
        # In a numeric column, a letter is the code of one of Stata's or SAS's kinds of missing value.
        if isinstance(code, str) == is_text and pd.notna(code) and code != "" and clean_label(label)
        if not any(bounds["lo"] <= code <= bounds["hi"] for bounds in declared)
    }


def _without(column: pd.Series, codes: list[Code]) -> pd.Series:
    # Stata's default type has single precision, in which the code 99.9 is 99.9000015.
    rounded = [float(np.float32(code)) for code in codes if isinstance(code, float) and code % 1]
    return column.mask(column.isin([*codes, *rounded])) if codes else column


def _converted(
    column: pd.Series, labels: Mapping[Code, str], display_format: str, program: Program, *, settled: bool
) -> pd.Series:
    if labels and (categories := as_categories(column, labels)) is not None:
        return categories
    if not pd.api.types.is_numeric_dtype(column):
        return column
    if labels and not settled and (unsettled := as_unsettled(column, labels)) is not None:
        return unsettled
    times = as_times(column.to_numpy(dtype=float), display_format, program)
    return column if times is None else pd.Series(times, column.index)
