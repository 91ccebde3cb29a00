"""The arguments that all tables of estimates share, checked once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isfinite
from numbers import Real
from typing import Any, Literal

from rglm.effects.screening import Screen
from rglm.effects.trend import LevelScores
from rglm.errors import RglmError, require_choice
from rglm.fit.fit import Fit
from rglm.inference.intervals.contrasts import Method, check_level
from rglm.text.style import Style, chosen_style
from rglm.text.wording import Wording, mapping_argument, names_argument


@dataclass(frozen=True)
class Request:
    """`trend` has the scores of each variable, None being the default ones.

    With `trend_where_graded` its variables were not named for it, so those that can have none are passed by.
    Each of the `models` may be the one to which one of the `screens` adds its terms.
    """

    models: tuple[Fit, ...]
    screens: tuple[Screen | None, ...]
    crude: bool
    include: tuple[str, ...]
    wording: Wording
    reference: Mapping[str, Any]
    per: Mapping[str, float]
    at: Mapping[str, object]
    by: tuple[str, ...]
    trend: Mapping[str, LevelScores | Literal["median"] | None]
    trend_where_graded: bool
    rows: Literal["common", "own"]
    names: tuple[str, ...]
    title: str
    ci: Method | None
    level: float
    style: Style
    data: Any


def read_request(
    *models: Fit | Screen,
    crude: bool = False,
    include: str | Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    levels: Mapping[str, Mapping[Any, str]] | None = None,
    reference: Mapping[str, Any] | None = None,
    per: Mapping[str, float] | None = None,
    at: Mapping[str, Sequence[object]] | None = None,
    by: str | Sequence[str] | None = None,
    trend: bool | str | Sequence[str] | Mapping[str, LevelScores | Literal["median"] | None] = False,
    rows: Literal["common", "own"] = "common",
    names: str | Sequence[str] | None = None,
    title: str | None = None,
    ci: Method | None = None,
    level: float = 0.95,
    style: str | Style | None = None,
    data: Any = None,
) -> Request:
    if not models:
        raise RglmError("A table needs at least one fitted model, as in odds_ratios(model).")
    if isinstance(models[0], list | tuple):
        raise RglmError("Give the models one by one, as in odds_ratios(m1, m2) or odds_ratios(*models).")
    if ci is not None:
        require_choice("ci", ci, ("profile", "wald"))
    require_choice("crude", crude, (False, True))
    require_choice("rows", rows, ("common", "own"))
    included = names_argument("include", include)
    if trend is True and not included:
        raise RglmError(
            "trend=True tests the variables in include, and none was given. Codes such as those of race have "
            'no trend, so name the variables that do, as in trend=["dose"].'
        )
    if isinstance(trend, bool):
        scores = dict.fromkeys(included if trend else ())
    else:
        scores = dict(trend) if isinstance(trend, Mapping) else dict.fromkeys(names_argument("trend", trend))
    headings = names_argument("names", names)
    if headings and not len(headings) == len(set(headings)) == len(models):
        raise RglmError(
            f"names must give its own heading to each of {len(models)} models, not {list(headings)}. "
            "The crude column names itself."
        )
    if crude and "Crude" in headings:
        raise RglmError(
            "crude=True adds a column named Crude. Give the model another name, or leave crude out."
        )
    steps = mapping_argument("per", per, '{"age": 10}')
    for name, step in steps.items():
        if not isinstance(step, Real) or not isfinite(step) or step == 0:
            raise RglmError(f"per[{name!r}] must be a number other than 0, such as 10, not {step!r}.")
    return Request(
        models=tuple(each.model if isinstance(each, Screen) else each for each in models),
        screens=tuple(each if isinstance(each, Screen) else None for each in models),
        crude=crude,
        include=included,
        wording=Wording.given(labels, levels),
        reference=mapping_argument("reference", reference, '{"race": 2}'),
        per={name: float(step) for name, step in steps.items()},
        at=mapping_argument("at", at, '{"bmi": [22, 18, 30]}'),
        by=tuple(dict.fromkeys(names_argument("by", by))),
        trend=scores,
        trend_where_graded=trend is True,
        rows=rows,
        names=headings,
        title="" if title is None else str(title),
        ci=ci,
        level=check_level(level),
        style=chosen_style(style),
        data=data,
    )
