"""Reading an outcome whose values are categories, with or without an order."""

import re
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pandas as pd

from rglm.data.checks.missing_codes import stray_labels
from rglm.data.checks.text import check_no_marks, check_one_case, warn_of_two_cases
from rglm.data.dates import Dates
from rglm.data.factors import alphabetical, label_number, number_label
from rglm.data.values import Columns, Factor, Value
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.design.source import Source
from rglm.engine.rows.outcome import Categories, Outcome, Weights, multiply
from rglm.engine.rows.rows import total_over_frames
from rglm.errors import RglmError, listing
from rglm.formula.syntax import Call, Node, Text, deparse, names_in, walk
from rglm.models.glm.outcome_meaning import states_order

MOST_CATEGORIES = 100
_NUMBER = re.compile(r"(?:(?<!\w)-)?\d+(?:\.\d+)?")


def read_categories(design: Design, source: Source, like: Outcome | None, *, ordered: bool) -> Outcome:
    """A category that nobody has is dropped. In a refit, `like` has settled the order and the weights."""
    node, example = design.formula.response, source.empty
    if node is None:
        raise RglmError("The formula has no outcome. Write it before the ~, as in 'y ~ x'.")
    name, response = deparse(node), example.response
    if isinstance(response, Columns):
        raise RglmError(
            f"The outcome {name} has several columns, and this model needs one that names each row's "
            "category. For counts, make a row for each category (pandas.melt), and give them as freq=."
        )
    if isinstance(response, Dates):
        raise RglmError(
            f"The outcome {name} holds dates, which are not categories. To model periods, cut them into "
            "bands in the table first."
        )
    by_value, sums = total_over_frames(source, _tally)
    values = sorted(by_value)
    if len(values) > MOST_CATEGORIES:
        raise RglmError(
            f"The outcome {name} has more than {MOST_CATEGORIES} values, too many for categories. Group "
            f"them, as in cut({name}, c(...)) ~ ..., or model the numbers with glm()."
        )
    labels = tuple(
        response.levels[int(v)] if isinstance(response, Factor) else number_label(v) for v in values
    )
    if len(labels) < 2:
        raise RglmError(
            f"The outcome {name} has only one value, {labels[0]!r}, in the {sums['count']:,.0f} rows used, "
            "so there is nothing to model. Check its coding, `subset` and the rows lost to missing values."
        )
    if like is None and isinstance(response, Factor):
        if response.origin == "text":
            check_one_case(name, labels)
            check_no_marks(name, labels, f"write factor({name})")
        elif not states_order(node):
            warn_of_two_cases(name, labels)
        if ordered:
            _check_order(node, response, example)
    totals = np.array([by_value[value] for value in values])
    codes = np.arange(len(totals))
    return Outcome(
        name,
        nature="category",
        categories=Categories(
            labels, None if isinstance(response, Factor) else tuple(values), tuple(totals), ordered
        ),
        weights=like.weights if like else _kind_of_weights(sums),
        count=round(sums["count"]),
        weight=float(totals.sum()),
        total=float(totals @ codes),
        total_of_squares=float(totals @ codes**2),
    )


def _tally(frame: Frame) -> tuple[dict[float, float], dict[str, float]]:
    """The weight of each value or code, and what kind of weights they are."""
    response, weights = frame.response, frame.weights
    places, values = pd.factorize(response.codes if isinstance(response, Factor) else np.asarray(response))
    totals = np.bincount(places, multiply(weights, frame.freq))
    sums = {"count": float(frame.size if frame.freq is None else frame.freq.sum())}
    if weights is not None:
        sums["other than 1"] = float(np.sum(weights != 1))
        sums["fractional"] = float(np.sum(np.abs(weights - np.rint(weights)) > 1e-9))
    kept = slice(MOST_CATEGORIES + 1)  # Enough to show that there are too many.
    return dict(zip(values[kept].tolist(), totals[kept].tolist(), strict=True)), sums


def _kind_of_weights(sums: Mapping[str, float]) -> Weights:
    if not sums.get("other than 1"):
        return "none"
    return "fractional" if sums["fractional"] else "whole"


def _check_order(node: Node, response: Factor, example: Frame) -> None:
    name, levels = deparse(node), response.levels
    if states_order(node) and not (isinstance(node, Call) and node.function == "relevel"):
        return
    column = example.columns.get(next(iter(names_in(node)), ""))
    codes = column.file_codes if isinstance(column, Factor) else None
    if codes and (strays := [label for label in stray_labels(codes) if label in levels]):
        raise RglmError(
            f"The file codes {listing([*map(repr, strays)])} far from the other levels of {name}, as it "
            f"would a missing value. If it is one, give read_labelled missing={strays!r}; if it belongs "
            "in the order, write factor(..., levels = c(...)) with the levels from lowest to highest."
        )
    if not _has_order(node, response, column):
        shown = ", ".join(deparse(Text(level)) for level in levels[:12])
        raise RglmError(
            f"The outcome {name} holds labels that have no order: {listing([*map(repr, levels)], 12)}. Give "
            f"them from lowest to highest, by rearranging factor({name}, levels = c({shown})) ~ ... or in an "
            "ordered Categorical. If there is no order, use multinom()."
        )


def _has_order(node: Node, response: Factor, column: Value | None) -> bool:
    # ordered(text) is alphabetical too, which is right only by luck unless the labels are numbered.
    is_converted = isinstance(node, Call) and node.function in ("factor", "ordered")
    is_declared = response.ordered and (not is_converted or _are_numbered(response.levels))
    if is_declared or response.origin == "logical":
        return True
    # Choosing a reference moves one level, and says nothing of the others.
    if any(isinstance(part, Call) and part.function == "relevel" for part in walk(node)):
        return False
    numbers = [label_number(level) for level in response.levels]
    if np.isfinite(numbers).all():
        return numbers == sorted(numbers) or numbers == sorted(numbers, reverse=True)
    if response.origin != "declared" or (isinstance(column, Factor) and column.origin != "declared"):
        return False
    # astype("category") sorts by code point, and rglm without regard to case: neither is a choice.
    is_sorted = response.levels in (tuple(sorted(response.levels)), alphabetical(response.levels))
    return not is_sorted or (isinstance(column, Factor) and column.ordered)


def _are_numbered(labels: tuple[str, ...]) -> bool:
    """Whether each holds a number greater than the last one's, as do "Grade 1" and "Grade 2"."""
    numbers = [float(found[0]) for label in labels if (found := _NUMBER.search(label))]
    return len(numbers) == len(labels) and all(a < b for a, b in pairwise(numbers))
