"""Stata, SPSS and SAS files, with their labels."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from rglm.errors import RglmError

_READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
# A key to the codes at the end of a variable's label, as in "race, 1=white, 2=black".
_KEY = re.compile(r"(^|[,;:] *| +\(?)\d+ ?= ?[^=]+?[,;] *\d+ ?=.*")


def read_labelled(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a Stata, SPSS or SAS file with its variable and value labels.

    A column becomes an ordered Categorical, in the order of its codes, where every observed value has
    a label; a scale with labels at its ends alone stays numeric. Declared missing codes become NaN.
    Variable labels are kept in `attrs["variable_labels"]`, where the tables find them.

    Parameters
    ----------
    path : str or path
        A .dta, .sav, .zsav, .sas7bdat or .xpt file. SAS keeps value labels apart: they are read from a
        .sas7bcat file of the same name, or from formats.sas7bcat, in the same folder.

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
    frame, about = _read(file)
    value_labels = about.variable_value_labels | _catalogued_labels(file, about.variable_to_label)
    for name in frame.columns:
        column = frame[name]
        # Whole numbers with gaps arrive as objects.
        if column.dtype == object and about.readstat_variable_types[name] != "string":
            column = frame[name] = column.infer_objects() if column.notna().any() else column.astype(float)
        if name in value_labels:
            frame[name] = _labelled(column, value_labels[name], about.missing_ranges.get(name, []))
    labels = {name: (label or "").strip() for name, label in about.column_names_to_labels.items()}
    # A Categorical has no codes left for a key to explain.
    labels |= {name: _KEY.sub("", labels[name]) for name in frame.select_dtypes("category")}
    frame.attrs["variable_labels"] = {name: label for name, label in labels.items() if label}
    return frame


def _read(file: Path) -> tuple[pd.DataFrame, Any]:
    try:
        import pyreadstat
    except ImportError as error:
        raise RglmError(
            "read_labelled needs pyreadstat, rglm's `labelled` extra. Run: pip install pyreadstat"
        ) from error
    reader = getattr(pyreadstat, _READERS[file.suffix.lower()])
    try:
        try:
            frame, about = reader(file, dates_as_pandas_datetime=True)
        except UnicodeDecodeError:
            # Transport files do not say their encoding, and those of NHANES hold Windows quotation marks.
            frame, about = reader(file, dates_as_pandas_datetime=True, encoding="WINDOWS-1252")
        if reader is pyreadstat.read_sav:
            about.missing_ranges = reader(file, metadataonly=True, user_missing=True)[1].missing_ranges
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise RglmError(
            f"{file.name!r} cannot be read as a {file.suffix} file ({error}). "
            "Check that it is whole, or save it again from the program that made it."
        ) from error
    return frame, about


def _catalogued_labels(file: Path, formats: Mapping[str, str]) -> dict[str, Any]:
    """The value labels of each SAS column, from a catalogue beside the file."""
    import pyreadstat

    if file.suffix.lower() in (".sas7bdat", ".xpt"):
        for catalogue in (file.with_suffix(".sas7bcat"), file.with_name("formats.sas7bcat")):
            if catalogue.is_file():
                labels = pyreadstat.read_sas7bcat(catalogue)[1].value_labels
                return {name: labels[form] for name, form in formats.items() if form in labels}
    return {}


def _labelled(column: pd.Series, labels: Mapping[Any, str], missing: list[dict[str, Any]]) -> pd.Series:
    """The column as a Categorical if its labels cover it, else as it is."""
    is_text = not pd.api.types.is_numeric_dtype(column)
    names = {
        code: label.strip()
        for code, label in labels.items()
        # In a numeric column, a letter is the code of one of Stata's or SAS's kinds of missing value.
        if isinstance(code, str) == is_text and pd.notna(code) and code != "" and label.strip()
        if not any(bounds["lo"] <= code <= bounds["hi"] for bounds in missing)
    }
    observed = set(column.dropna().unique()) - {""}
    if not observed or not observed <= names.keys():
        return column
    codes = sorted(names)
    # Two codes with one label are still two categories.
    uses = Counter(name.casefold() for name in names.values())
    categories = [
        names[code]
        if uses[names[code].casefold()] == 1
        else f"{names[code]} ({code:{'' if is_text else 'g'}})"
        for code in codes
    ]
    places = pd.Index(codes).get_indexer(pd.Index(column))
    return pd.Series(pd.Categorical.from_codes(places, pd.Index(categories), ordered=True), column.index)
