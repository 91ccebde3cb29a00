"""Which of an outcome's two labels is the event. It is read from the labels or the order, never guessed."""

from rglm.errors import RglmError, listing

_EVENT_BY_OTHER = {
    "no": "yes",
    "n": "y",
    "0": "1",
    "false": "true",
    "control": "case",
    "negative": "positive",
    "absent": "present",
}


def choose_event(name: str, levels: tuple[str, ...], *, declared: bool, ordered: bool) -> str:
    """The event among the observed `levels`, whose order was chosen by the user if `declared`."""
    shown = listing([repr(level) for level in levels])
    if len(levels) < 2:
        raise RglmError(
            f"The outcome {name} has only one value, {shown}, in the rows used, so there is nothing to "
            "model. Check its coding, `subset` and the rows lost to missing values."
        )
    if len(levels) > 2:
        raise RglmError(
            f"The outcome {name} has {len(levels):,} values ({shown}), and this model needs two. Leave the "
            "others out with subset=, make them missing, or name the event: "
            f'{name} == "{levels[-1]}" ~ ...'
        )
    first, second = (level.casefold() for level in levels)
    remedy = f'Name the event in the formula: {name} == "{levels[0]}" ~ ... or {name} == "{levels[1]}" ~ ...'
    if _EVENT_BY_OTHER.get(first) == second:
        return levels[1]
    # astype("category") sorts by code point, and rglm without regard to case: neither is a choice.
    alphabetical = first <= second or levels[0] <= levels[1]
    chosen_order = declared and (ordered or not alphabetical)
    if _EVENT_BY_OTHER.get(second) == first:
        if not chosen_order:
            return levels[0]
        raise RglmError(
            f"The order of the outcome {name} makes {levels[1]!r} the event, but its labels say that "
            f"{levels[0]!r} is. {remedy}"
        )
    if not chosen_order:
        raise RglmError(f"The outcome {name} has the values {shown}, and either could be the event. {remedy}")
    return levels[1]
