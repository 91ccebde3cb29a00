"""The words that are not names, and what Python's spellings mean in R."""

import math

from rglm.formula.syntax import Logical, Node, Null, Number

CONSTANTS: dict[str, Node] = {
    **dict.fromkeys(["TRUE", "True"], Logical(True)),
    **dict.fromkeys(["FALSE", "False"], Logical(False)),
    **dict.fromkeys(["NA", "NA_real_", "NA_integer_", "NA_character_", "np.nan"], Logical(None)),
    **dict.fromkeys(["Inf", "np.inf"], Number(math.inf)),
    "NaN": Number(math.nan),
    "NULL": Null(),
}

# Only functions that mean the same in both languages: np.std, which divides by n, is not sd.
_SAME_NAME = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "round", "floor")
_SUMMARIES = ("mean", "median", "min", "max", "quantile")
NUMPY_FUNCTIONS = {
    f"{module}.{theirs}": ours
    for module in ("np", "numpy")
    for theirs, ours in {
        **{name: name for name in _SAME_NAME + _SUMMARIES},
        "absolute": "abs",
        "ceil": "ceiling",
        "isnan": "is.na",
        "maximum": "pmax",
        "minimum": "pmin",
        "where": "ifelse",
    }.items()
}

# Another package's function of the same name, such as Hmisc::cut or rms::ns, need not do the same.
PACKAGES = frozenset({"base", "stats", "splines", "survival"})

ESCAPES = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
