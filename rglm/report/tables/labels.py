"""Reads a variable's label: the unit at its end, and how it stands in a sentence."""

import re
from collections import Counter
from collections.abc import Sequence

# Plural and singular. A bracket that holds anything else, as "Age (baseline)" does, is part of the name.
_WORDS = {"inches": "inch", "feet": "foot", "lbs": "lb", "yrs": "yr", "wks": "wk", "hrs": "hr"} | {
    f"{word}s": word
    for word in re.findall(
        r"[\w-]+",
        "year month week day hour minute second decade pack-year pack cigarette drink serving cup unit "
        "point beat breath step cell pound ounce gram kilogram metre meter centimetre centimeter "
        "kilometre kilometer mile litre liter calorie degree dollar euro",
    )
}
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
_STEP = re.compile(r"(, per \d[^,]*| \(per \d[^,]*\))$")
# Three letters or more, since Hb and Na are symbols; not the start of a name such as Glasgow Coma Scale.
_FIRST_WORD = re.compile(r"[^\W\d_]{3,}(?![\w.(]| [A-Z][a-z]{2})")
_PROPER_NAME = re.compile(
    r"(Addison|African|Agatston|Alzheimer|American|Apgar|Asian|Barrett|Barthel|Beck|Bishop|Black|Braden|"
    r"Breslow|Carstairs|Caucasian|Chagas|Charlson|Child-Pugh|Chinese|Cobb|Covid|Crohn|Cushing|Down|Dukes|"
    r"Elixhauser|English|Epstein|Epworth|European|Fitzpatrick|Framingham|Glasgow|Gleason|Gram|Graves|"
    r"Hamilton|Helicobacter|Hgb|Hispanic|Hodgkin|Indigenous|Karnofsky|Killip|Latin[aox]|Lyme|Mallampati|"
    r"Medicaid|Medicare|Mediterranean|Parkinson|Rankin|Raynaud|Spanish|Tanner|Townsend|Western|"
    r"White(?! (blood|cell|matter)))\b"
)


def split_unit(label: str) -> tuple[str, str]:
    """'Age' and 'years' for 'Age (years)' or 'Age, years'. Without a plain unit, the label and ''."""
    found = _WITH_UNIT.fullmatch(label)
    return (found["name"], found[2] or found[3]) if found else (label, "")


def counted(size: str, unit: str) -> str:
    """'5 years', '1 year' or '10 mg/dL'. A step of 5% would read as a relative one."""
    if unit == "%":
        return f"{size} percentage point{'s' * (size != '1')}"
    first, *rest = re.split("([/ ])", unit)
    for plural, singular in _WORDS.items():
        if first.lower() in (plural, singular):
            # An abbreviation is plural only if it was typed so.
            is_plural = size != "1" and (len(singular) > 2 or first.lower() == plural)
            first = plural if is_plural else singular
    return f"{size} {first}{''.join(rest)}"


def in_prose(labels: Sequence[str]) -> list[str]:
    """'age' for 'Age (years)' or 'Age, per 10 years'. Labels that would become alike keep their units."""
    names = [_lowered(split_unit(_STEP.sub("", label))[0]) for label in labels]
    uses = Counter(names)
    return [name if uses[name] == 1 else _lowered(label) for name, label in zip(names, labels, strict=True)]


def _lowered(name: str) -> str:
    """Without the capital of an ordinary first word: not that of BMI, HbA1c, C-reactive or Apgar."""
    word = _FIRST_WORD.match(name)
    is_ordinary = word and word[0].istitle() and not _PROPER_NAME.match(name)
    return name[0].lower() + name[1:] if is_ordinary else name
