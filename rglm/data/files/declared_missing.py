"""The `missing=` of `read_labelled`: which of a file's codes stand for a missing value."""

from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import TypeAlias

import pandas as pd

from rglm.data.checks.text import near_label
from rglm.data.factors import clean_label
from rglm.data.files.value_labels import Code
from rglm.errors import RglmError, listing, suggestion

Missing: TypeAlias = str | Iterable[str] | Mapping[str, Code | Iterable[Code]]


def missing_codes(
    missing: Missing, frame: pd.DataFrame, labels: Mapping[str, Mapping[Code, str]]
) -> dict[str, list[Code]]:
    """The codes to make missing, by column. `labels` has the value labels of every column."""
    if isinstance(missing, Mapping):
        for name in missing:
            if name not in labels:
                raise RglmError(
                    f"missing names the column {name!r}, which the file lacks.{suggestion(str(name), labels)}"
                )
        return {name: _of_column(frame[name], _listed(missing[name]), labels[name]) for name in missing}
    given = _listed(missing)
    if numbers := [item for item in given if not isinstance(item, str)]:
        raise RglmError(
            f"missing lists labels, and {listing(numbers)} may be a real value in some column. "
            f"Give codes by column, as in missing={{'age': {numbers!r}}}."
        )
    wanted = {_folded(str(item)): item for item in given}
    known = {_folded(label): label for column in labels.values() for label in column.values()}
    # One list may serve several files, so a label that this one lacks is refused only as a likely slip.
    absent = [label for label in wanted if label not in known]
    if slip := near_label(absent, [label for label in known if label not in wanted]):
        raise RglmError(
            f"missing has {wanted[slip[0]]!r}, which is not a label in the file. "
            f"Did you mean {known[slip[1]]!r}?"
        )
    return {name: _with_labels(wanted, column) for name, column in labels.items()}


def _listed(given: Code | Iterable[Code]) -> list[Code]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _folded(label: str) -> str:
    return clean_label(label).casefold().replace("’", "'")


def _with_labels(wanted: Collection[str], labels: Mapping[Code, str]) -> list[Code]:
    return [code for code, label in labels.items() if _folded(label) in wanted]


def _of_column(column: pd.Series, given: list[Code], labels: Mapping[Code, str]) -> list[Code]:
    """Each of `given` is one of the column's labels, or else a code."""
    numeric = pd.api.types.is_numeric_dtype(column)
    codes: list[Code] = []
    for item in given:
        if isinstance(item, str) and (labelled := _with_labels([_folded(item)], labels)):
            codes += labelled
        elif isinstance(item, Real if numeric else str):
            codes.append(item)
        else:
            raise RglmError(
                f"missing gives {item!r} for {column.name}, which holds {'numbers' if numeric else 'text'} "
                f"and has no such label.{suggestion(str(item), labels.values())}"
            )
    return codes
