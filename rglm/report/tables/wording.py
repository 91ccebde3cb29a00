"""The names that a table gives to variables and levels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rglm.design.columns import level_label
from rglm.errors import RglmError, listing
from rglm.formula.printing import deparse
from rglm.formula.syntax import Call, Name, Node, names_in, unbracket

_LOGICAL_WORDS = {"FALSE": "No", "TRUE": "Yes"}
_SAME_TRUTH = {"0": "FALSE", "1": "TRUE", "FALSE": "0", "TRUE": "1"}
_CATEGORISERS = ("factor", "as.factor", "ordered", "relevel", "C", "cut")


def mapping_argument(argument: str, given: Any, example: str) -> Mapping[Any, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise RglmError(f"{argument} must be a dict such as {example}, not {given!r}.")
    return given or {}


def names_argument(argument: str, given: Any) -> tuple[str, ...]:
    """One name or several."""
    names = [] if given is None else [given] if isinstance(given, str) else given
    if not hasattr(names, "__len__") or not all(isinstance(name, str) for name in names):
        raise RglmError(f"{argument} must be a name in quotes or a list of names, not {given!r:.80}.")
    return tuple(names)


def plain_name(node: Node) -> str:
    """What a reader calls an expression: `race` for factor(race), and `age > 65` for I(age > 65)."""
    node = unbracket(node)
    while isinstance(node, Call) and node.function in (*_CATEGORISERS, "I") and node.arguments:
        node = unbracket(next((part for part in node.arguments if part.name == "x"), node.arguments[0]).value)
    return node.name if isinstance(node, Name) else deparse(node)


def keys_of(node: Node) -> tuple[str, ...]:
    """The names by which an argument may refer to an expression, the most exact first."""
    columns = names_in(node)
    return tuple(dict.fromkeys([deparse(node), plain_name(node), *(columns if len(columns) == 1 else ())]))


def look_up(given: Mapping[Any, Any], keys: Sequence[str], default: Any = None) -> Any:
    return next((given[key] for key in keys if key in given), default)


def level_among(value: object, levels: Sequence[str]) -> str | None:
    """The level that a user's value names; 1 also names TRUE, and a level may be named as it is shown."""
    label = level_label(value)
    shown = {word: level for level, word in _LOGICAL_WORDS.items()}
    return next((name for name in (label, _SAME_TRUTH.get(label), shown.get(label)) if name in levels), None)


@dataclass(frozen=True)
class Wording:
    """The user's `labels` and `levels`. They may name variables that this table does not show."""

    labels: Mapping[str, Any]
    levels: Mapping[str, Any]

    @classmethod
    def given(cls, labels: Any, levels: Any) -> "Wording":
        return cls(
            mapping_argument("labels", labels, '{"race": "Race"}'),
            mapping_argument("levels", levels, '{"race": {1: "White"}}'),
        )

    def heading(self, node: Node, from_file: Mapping[str, str]) -> str:
        """The user's label, else the file's, else the plain name."""
        name = plain_name(node)
        return str(look_up(self.labels, keys_of(node), from_file.get(name, name)))

    def level_names(self, node: Node, levels: Sequence[str]) -> list[str]:
        name = plain_name(node)
        given = mapping_argument(f"levels[{name!r}]", look_up(self.levels, keys_of(node)), '{1: "White"}')
        renamed = {level_among(value, levels): str(text) for value, text in given.items()}
        if given and renamed.keys() == {None}:
            raise RglmError(
                f"levels renames {listing([*map(repr, given)])} of {name}, but its levels are "
                f"{listing([*map(repr, levels)], 12)}. Use those as the keys."
            )
        names = [renamed.get(level, _LOGICAL_WORDS.get(level, level)) for level in levels]
        if renamed and len(set(names)) < len(names):
            raise RglmError(
                f"levels gives two levels of {name} the same name: {listing(names, 12)}. It only renames; "
                "to merge levels, recode the column."
            )
        return names
