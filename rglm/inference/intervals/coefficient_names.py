"""Finding a coefficient or a term by its name as people type it."""

from collections.abc import Sequence


def places_named(typed: str, names: Sequence[str]) -> list[int]:
    """Where `typed` is among the names; failing that, the names that differ from it only in form.

    Spacing and the kind of quotes do not count, nor does the order in an interaction: b:a will do for a:b.
    """
    if typed in names:
        return [names.index(typed)]
    wanted = _without_form(typed)
    return [place for place, name in enumerate(names) if _without_form(name) == wanted]


def _without_form(name: str) -> list[str]:
    return sorted("".join(name.split()).replace("`", "").replace("'", '"').split(":"))
