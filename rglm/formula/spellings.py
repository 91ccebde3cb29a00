"""What Python's spellings, and those with a package's name, mean in a formula."""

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
