"""Which of an outcome's two labels is the event. It is read from the labels or the order, never guessed."""

import re
from itertools import permutations
from typing import NamedTuple

from rglm.errors import RglmError, listing
from rglm.formula.syntax import Text, deparse

# The words for the absence of the event, and those for the event.
_OPPOSITES = [
    ({"no", "n"}, {"yes", "y"}),
    ({"0", "0.0"}, {"1", "1.0"}),
    ({"false", "f"}, {"true", "t"}),
    ({"control", "controls"}, {"case", "cases"}),
    ({"negative", "neg"}, {"positive", "pos"}),
    ({"absent"}, {"present"}),
]
# Stata, SPSS and codebooks put the code in the label: "1. Yes", "[1] Yes", "1 = Yes", "Yes (1)".
_CODED = re.compile(
    r"[\[(]?(?P<code>\d+)(?:\s*[\]).:=_-]\s*)(?P<words>[^\W\d].*)"
    r"|(?P<leading>.+?)\s*[\[(](?P<trailing>\d+)[\])]"
    r"|(?P<bare>[01]) (?P<answer>no|yes)"
)
_NEGATION = re.compile(r"(?:no|not|non|never|without)[ _-]?(.+)")
_MOST_PAIRED = 12


class _Label(NamedTuple):
    code: str | None
    words: str


ALL_CATEGORIES = "To keep all the categories, use polr() if they have an order and multinom() if not."


def choose_event(name: str, levels: tuple[str, ...], *, chosen_order: bool) -> str:
    """The event among the observed `levels`. With `chosen_order`, someone put the event second on purpose."""
    if len(levels) < 2:
        raise RglmError(
            f"The outcome {name} has only one value, {levels[0]!r}, in the rows used, so there is nothing to "
            "model. Check its coding, `subset` and the rows lost to missing values, which include blanks."
        )
    if len(levels) > 2:
        raise _too_many(name, levels)
    first, second = levels
    if _says_event(second, first):
        return second
    remedy = f"Name the event in the formula: {_stated(name, first)} or {_stated(name, second)}"
    if not chosen_order:
        if _says_event(first, second):
            return first
        raise RglmError(
            f"The outcome {name} has the values {first!r} and {second!r}, and either could be the event. "
            + remedy
        )
    if _says_event(first, second) or _denies(second, first):
        raise RglmError(
            f"The order of the outcome {name} makes {second!r} the event, but its labels say that "
            f"{first!r} is. {remedy}"
        )
    return second


def _read(level: str) -> _Label:
    label = level.casefold()
    if found := _CODED.fullmatch(label):
        return _Label(
            found["code"] or found["trailing"] or found["bare"],
            found["words"] or found["leading"] or found["answer"],
        )
    return _Label(None, label)


def _opposed(event: _Label, other: _Label) -> bool:
    """Whether the words are a known pair. "Yes, treated" counts as yes."""
    yes, no = (re.split(r",| - | \(", label.words)[0] for label in (event, other))
    return any(yes in events and no in others for others, events in _OPPOSITES)


def _says_event(level: str, other_level: str) -> bool:
    """Whether the words, or else codes 1 and 0, make `level` the event, and nothing disagrees."""
    event, other = _read(level), _read(other_level)
    if _opposed(event, other):
        return (event.code, other.code) != ("0", "1")
    return (event.code, other.code) == ("1", "0") and not _denies(level, other_level)


def _denies(level: str, other_level: str) -> bool:
    """Whether `level` is the absence of the other, as "No disease" is of "Disease".

    That is enough to doubt an order, but not to choose: non-survivors are usually the events.
    """
    label, other = _read(level), _read(other_level)
    denial = _NEGATION.fullmatch(label.words)
    return _opposed(other, label) or (denial is not None and denial[1] == other.words)


def _too_many(name: str, levels: tuple[str, ...]) -> RglmError:
    problem = (
        f"The outcome {name} has {len(levels):,} values ({listing([*map(repr, levels)])}), "
        "and this model needs two."
    )
    if len({level.casefold() for level in levels}) == 2:
        return RglmError(f"{problem} Give them one letter case, for example with .str.lower().")
    for event, other in permutations(levels[:_MOST_PAIRED], 2):
        if _says_event(event, other):
            kept = f"{name} %in% c({deparse(Text(other))}, {deparse(Text(event))})"
            return RglmError(
                f"{problem} Make the others missing, or leave them out with subset={kept!r}. "
                f"If they mean that there was no event, write {_stated(name, event)} {ALL_CATEGORIES}"
            )
    return RglmError(
        f"{problem} Leave the others out with subset=, make them missing, or name the one that is the "
        f"event, as in {_stated(name, levels[0])} {ALL_CATEGORIES}"
    )


def _stated(name: str, level: str) -> str:
    return f"{name} == {deparse(Text(level))} ~ ..."
