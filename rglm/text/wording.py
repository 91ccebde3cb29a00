"""The names that a table gives to variables and levels."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rglm.data.columns import level_label
from rglm.errors import RglmError, listing, suggestion, warn
from rglm.formula.syntax import Binary, Call, Name, Node, deparse, names_in, unbracket
from rglm.text.intervals import in_words
from rglm.text.style import Style

_LOGICAL_WORDS = {"FALSE": "No", "TRUE": "Yes"}
_SAME_TRUTH = {"0": "FALSE", "1": "TRUE", "FALSE": "0", "TRUE": "1"}
# Functions that change how a column is coded, and not what it says.
_CODINGS = ("I", "factor", "as.factor", "ordered", "relevel", "C", "cut", "as.numeric", "as.integer")
_SIGNS = {">=": "≥", "<=": "≤", "==": "=", "!=": "≠"}
_TOKEN = re.compile(r'"(?:\\.|[^"])*"|`[^`]*`|[\w.]+\(?|[<>=!]=')
_SPACED = re.compile(r" *([^\w ]) *")


def mapping_argument(argument: str, given: object, example: str) -> Mapping[Any, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise RglmError(f"{argument} must be a dict such as {example}, not {given!r}.")
    return given or {}


def names_argument(argument: str, given: object) -> tuple[str, ...]:
    """One name or several."""
    if given is None:
        return ()
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, Collection) or not all(isinstance(name, str) for name in names):
        raise RglmError(f"{argument} must be a name in quotes or a list of names, not {given!r:.80}.")
    return tuple(names)


def _uncoded(node: Node) -> Node:
    node = unbracket(node)
    while isinstance(node, Call) and node.function in _CODINGS and node.arguments:
        node = unbracket(next((part for part in node.arguments if part.name == "x"), node.arguments[0]).value)
    return node


def plain_name(node: Node) -> str:
    """What a reader calls an expression: `race` for factor(race), and `age > 65` for I(age > 65)."""
    node = _uncoded(node)
    return node.name if isinstance(node, Name) else deparse(node)


def is_comparison(node: Node) -> bool:
    """Whether an expression that is true or false says so itself, as `age > 65` does."""
    return isinstance(_uncoded(node), Binary)


def is_yes_no(names: Sequence[str]) -> bool:
    """Whether levels are named No and Yes. Nothing says that 1 is yes, or what a sex of 1 would be."""
    return sorted(name.lower() for name in names) == ["no", "yes"]


def _own_keys(node: Node) -> tuple[str, str]:
    return deparse(node), plain_name(node)


def keys_of(node: Node) -> tuple[str, ...]:
    """The names by which an argument may choose an expression, the most exact first."""
    columns = names_in(node)
    return tuple(dict.fromkeys([*_own_keys(node), *(columns if len(columns) == 1 else ())]))


def look_up(given: Mapping[Any, Any], keys: Sequence[str], default: Any = None) -> Any:
    """The entry for the first of the keys that has one. An expression may be spaced in any way."""
    respaced = {_SPACED.sub(r"\1", str(key)): entry for key, entry in given.items()} | dict(given)
    spellings = (spelling for key in keys for spelling in (key, _SPACED.sub(r"\1", key)))
    return next((respaced[key] for key in spellings if key in respaced), default)


def level_among(value: object, levels: Sequence[str]) -> str | None:
    """The level that a user's value names; 1 also names TRUE, and a level may be named as it is shown."""
    label = level_label(value)
    worded = [level for level, word in _LOGICAL_WORDS.items() if word == label]
    return next((name for name in (label, _SAME_TRUTH.get(label), *worded) if name in levels), None)


def reference_level(asked: object, name: str, levels: Sequence[str], texts: Sequence[str]) -> int:
    """The place of the level that `reference` gives for a variable, by its label or by its text."""
    if (found := level_among(asked, levels)) is not None:
        return levels.index(found)
    if str(asked) not in texts:
        raise RglmError(
            f"reference names {asked!r}, which is not a level of {name}. "
            f"Use one of {listing([*map(repr, levels)], 12)}."
        )
    return texts.index(str(asked))


@dataclass(frozen=True)
class Wording:
    """The user's `labels` and `levels`. They may name variables that this table does not show.

    Those of a column are not those of an expression in it: Yes for `smoke == 0` is not Yes for smoking.
    """

    labels: Mapping[str, Any]
    levels: Mapping[str, Any]

    @classmethod
    def given(cls, labels: object, levels: object) -> "Wording":
        return cls(
            mapping_argument("labels", labels, '{"race": "Race"}'),
            mapping_argument("levels", levels, '{"race": {1: "White"}}'),
        )

    def warn_of_misspellings(self, variables: Collection[str], columns: Collection[str]) -> None:
        """Of keys that name no column, and resemble a variable that has no entry."""
        for argument, given in (("labels", self.labels), ("levels", self.levels)):
            lacking = [name for name in variables if name in columns and name not in given]
            for key in given:
                if str(key).isidentifier() and key not in columns and (hint := suggestion(key, lacking)):
                    warn(f"{argument} names {key!r}, which is not a column of the data.{hint}")

    def names(self, node: Node) -> bool:
        return look_up(self.labels, _own_keys(node)) is not None

    def names_levels(self, node: Node) -> bool:
        return bool(look_up(self.levels, _own_keys(node)))

    def heading(self, node: Node, from_file: Mapping[str, str]) -> str:
        """The user's label, else the file's, else the plain name with its columns' labels in it."""
        name, known = plain_name(node), {**from_file, **self.labels}
        if (label := look_up(self.labels, _own_keys(node), from_file.get(name))) is not None:
            return str(label)
        columns = {column: str(known[column]) for column in names_in(node) if column in known}
        words = _SIGNS | columns
        if not columns and isinstance(_uncoded(node), Name):
            return name
        return _TOKEN.sub(lambda token: words.get(token[0].strip("`"), token[0]), name)

    def words(
        self, node: Node, levels: Sequence[str], style: Style, quantile_groups: int = 0
    ) -> dict[str, str]:
        """The levels on the page, unless the user has named them. `to_frame` keeps their labels."""
        return {} if self.names_levels(node) else in_words(levels, style, quantile_groups)

    def level_name(self, node: Node, level: str) -> str:
        """The name of one level, where the others are not known."""
        given = look_up(self.levels, _own_keys(node))
        pairs = given.items() if isinstance(given, Mapping) else ()
        names = [text for value, text in pairs if level_among(value, [level])]
        return str(names[0]) if names else _LOGICAL_WORDS.get(level, level)

    def level_names(self, node: Node, levels: Sequence[str]) -> list[str]:
        name = plain_name(node)
        given = mapping_argument(f"levels[{name!r}]", look_up(self.levels, _own_keys(node)), '{1: "White"}')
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
