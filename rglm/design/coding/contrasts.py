"""The contrasts that turn a factor's levels into columns."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import (
    Contrasts,
    HelmertContrasts,
    PolyContrasts,
    SASContrasts,
    SumContrasts,
    TreatmentContrasts,
)

from rglm.arrays import Floats
from rglm.data.values import CONTRAST_NAMES
from rglm.design.coding.term import Coding
from rglm.errors import RglmError, listing, suggestion

# One of the names in CONTRASTS, or a levels-by-columns matrix; a DataFrame names its columns.
Contrast: TypeAlias = str | Floats | pd.DataFrame | Sequence[Sequence[float]]

_IN_ORDER = (TreatmentContrasts(), SASContrasts(), SumContrasts(), HelmertContrasts(), PolyContrasts())
CONTRASTS: dict[str, Contrasts] = dict(zip(CONTRAST_NAMES, _IN_ORDER, strict=True))
# Beyond this, polynomials of the highest degrees cannot be told apart in floating point.
_MAX_POLYNOMIAL_LEVELS = 30


def contrast_width(label: str, levels: tuple[str, ...], contrast: Contrast) -> int:
    """How many columns the contrast gives, without building it."""
    return len(levels) - 1 if isinstance(contrast, str) else _custom_matrix(label, levels, contrast).shape[1]


def contrast_coding(
    label: str, levels: tuple[str, ...], contrast: Contrast
) -> tuple[Coding, tuple[str, ...]]:
    """The coding, and what each of its columns adds to the factor's label."""
    if len(levels) < 2:
        raise RglmError(
            f"{label} has {f'only the level {levels[0]!r}' if levels else 'no levels'} in the rows used, "
            "so there is nothing to compare. Remove it from the formula."
        )
    if not isinstance(contrast, str):
        matrix = _custom_matrix(label, levels, contrast)
        header = pd.DataFrame(contrast).columns
        names = range(1, matrix.shape[1] + 1) if isinstance(header, pd.RangeIndex) else header
        return Coding(len(levels), matrix), tuple(map(str, names))
    if contrast not in CONTRASTS:
        raise RglmError(
            f"The contrasts {contrast!r} for {label} are not known.{suggestion(contrast, CONTRASTS)} "
            f"Use one of {', '.join(CONTRASTS)}, or a matrix with a row for each level."
        )
    if contrast == "contr.poly" and len(levels) > _MAX_POLYNOMIAL_LEVELS:
        raise RglmError(
            f"{label} has {len(levels):,} levels, and contr.poly is accurate up to {_MAX_POLYNOMIAL_LEVELS}. "
            f"Use poly(as.numeric({label}), 3) for the low degrees."
        )
    return _named_coding(levels, contrast)


def indicator_coding(levels: tuple[str, ...]) -> tuple[Coding, tuple[str, ...]]:
    """A 0/1 column for every level."""
    return Coding(len(levels), np.arange(len(levels))), levels


def _named_coding(levels: tuple[str, ...], name: str) -> tuple[Coding, tuple[str, ...]]:
    contrasts, codes = CONTRASTS[name], range(len(levels))
    columns = contrasts.get_coding_column_names(codes)
    if isinstance(contrasts, TreatmentContrasts):
        kept = np.array(columns, dtype=np.intp)
        return Coding(len(levels), kept), tuple(levels[code] for code in kept.tolist())
    names = columns if isinstance(contrasts, PolyContrasts) else codes[1:]
    return Coding(len(levels), contrasts.get_coding_matrix(codes).to_numpy(float)), tuple(map(str, names))


def _custom_matrix(label: str, levels: tuple[str, ...], contrast: Contrast) -> Floats:
    if isinstance(contrast, pd.DataFrame) and not isinstance(contrast.index, pd.RangeIndex):
        contrast = contrast.rename(index=str)
        if sorted(contrast.index) != sorted(levels):
            raise RglmError(
                f"The rows of the contrasts for {label} are {listing(list(contrast.index))}, "
                f"but its levels are {listing(levels)}. Give one row for each level."
            )
        contrast = contrast.loc[list(levels)]
    expected = (
        f"The contrasts for {label} must be a name such as 'contr.sum', or a matrix of finite numbers with a "
        f"row for each of its {len(levels)} levels ({listing(levels)}) and fewer columns than rows"
    )
    try:
        matrix = np.array(contrast, dtype=float)
    except (TypeError, ValueError):
        raise RglmError(f"{expected}.") from None
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if matrix.ndim != 2 or not 0 < matrix.shape[1] < len(matrix) == len(levels):
        raise RglmError(f"{expected}; their shape is {matrix.shape}.")
    if not np.isfinite(matrix).all():
        raise RglmError(f"{expected}.")
    return matrix
