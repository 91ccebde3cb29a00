"""Reads the unit at the end of a label, so that a step can be stated in it: "Age, per 10 years"."""

import re

# Plural and singular. A bracket that holds anything else, as "Age (baseline)" does, is part of the name.
_REGULAR = (
    "year month week day hour minute second decade pack-year pack cigarette drink serving cup unit point "
    "beat breath step cell pound ounce gram kilogram metre meter centimetre centimeter kilometre kilometer "
    "mile litre liter calorie degree dollar euro lb yr wk hr"
)
_WORDS = {"inches": "inch", "feet": "foot"} | {f"{word}s": word for word in _REGULAR.split()}
_SYMBOLS = (
    r"[kmµμunp]?g|mcg|[kcm]?m|[dmµμuf]?[lL]|[mµμunp]?mol|mEq|[mk]?I?U|oz|in|ft|y|mo|d|h|min|m?s|"
    r"mm ?Hg|kPa|kcal|kJ|bpm|dB|°[CF]|pp[mb]|m?Gy|m?Sv"
)
_ONE_UNIT = rf"(?:(?i:{'|'.join([*_WORDS, *_WORDS.values()])})|(?:{_SYMBOLS})(?:[²³]|\^?[23])?)"
_UNIT = rf"%|{_ONE_UNIT}(?:(?:/| per )(?:[\d.]+ ?)?{_ONE_UNIT}){{0,2}}"
# A name with a bracket of its own may be an expression, whose unit is not that of its last column.
_WITH_UNIT = re.compile(
    rf"(?P<name>[^()\[\]]*[^()\[\], ])(?:, (?:in )?({_UNIT})|,? [(\[](?:in )?({_UNIT})[)\]])"
)


def split_unit(label: str) -> tuple[str, str]:
    """'Age' and 'years' for 'Age (years)' or 'Age, years'. Without a plain unit, the label and ''."""
    found = _WITH_UNIT.fullmatch(label)
    return (found["name"], found[2] or found[3]) if found else (label, "")


def counted(size: str, unit: str) -> str:
    """'5 years', '1 year' or '10 mg/dL'. A step of 5% would read as a relative one."""
    if unit == "%":
        return "1 percentage point" if size == "1" else f"{size} percentage points"
    first, *rest = re.split("([/ ])", unit)
    for plural, singular in _WORDS.items():
        if first.lower() in (plural, singular):
            # An abbreviation is plural only if it was typed so.
            is_plural = size != "1" and (len(singular) > 2 or first.lower() == plural)
            first = plural if is_plural else singular
    return f"{size} {first}{''.join(rest)}"
