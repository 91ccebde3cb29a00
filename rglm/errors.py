"""rglm's errors and warnings, and the wording that their messages share."""

import difflib
import inspect
import warnings
from collections.abc import Collection, Iterable
from itertools import islice
from math import inf
from numbers import Integral


class RglmError(ValueError):
    """Input that rglm refuses. The message names the variable, the values and the remedy.

    Examples
    --------
    >>> try:
    ...     glm("y ~ smokin", binomial, load_data("ihd"))
    ... except RglmError as error:
    ...     print("smoking" in str(error))
    True
    """


class FieldError(RglmError, AttributeError):
    """A field that this model does not have, with the reason. `hasattr` answers False."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.name = None  # Otherwise Python would follow the reason with "Did you mean ...?".


class UnknownKeyError(RglmError, KeyError):
    """A key that a mapping lacks. Unlike a plain KeyError, its message is not put in quotes."""

    __str__ = RglmError.__str__


class SaveError(RglmError, OSError):
    """A file that could not be written."""


class RglmWarning(UserWarning):
    """A result that stands, but that should not be reported before the message is read.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", RglmWarning)
    ...     m = glm("y ~ smoking + I(1 - smoking)", binomial, load_data("ihd"))
    """


def warn(message: str) -> None:
    """Warn at the line of the user's code that called rglm."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("rglm."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RglmWarning, stacklevel=level)


def listing(items: Collection[object], most: int = 6) -> str:
    """'a, b and c', cut short after `most` items."""
    shown = [str(item) for item in islice(items, most)]
    if len(items) > most:
        shown.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def plural(count: int, noun: str) -> str:
    """'1 row' or '1,200 rows'."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def suggestion(name: str, known: Iterable[str]) -> str:
    """' Did you mean ...?' for the nearest known name, or nothing."""
    folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), folded, n=1)
    return f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""


def require_choice(argument: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value of `argument` that is not among `choices`."""
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise RglmError(f"{argument}={value!r} is not known. Use one of {', '.join(map(repr, choices))}.")


def require_whole(argument: str, value: object, least: int, most: float = inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        allowed = f"from {least} up" if most == inf else f"from {least} to {most:,}"
        raise RglmError(f"{argument} must be a whole number {allowed}, not {value!r}.")
