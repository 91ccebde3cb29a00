"""Columns for curved effects: `poly`, `bs`, `ns` and `rcs`."""

import math
from typing import Any

import numpy as np

from rglm.arrays import Floats
from rglm.capacity import require_room
from rglm.data.values import Value, length
from rglm.errors import RglmError, warn
from rglm.expressions import summaries
from rglm.expressions.functions.numbers import side_by_side
from rglm.expressions.invocation import Function, Invocation
from rglm.expressions.operands import Operand
from rglm.formula.syntax import deparse

_DEGREES = range(1, 101)
_WIDTHS = range(1, 1001)
_MOST_KNOTS = 1000


def _require_room(call: Invocation, columns: int) -> None:
    """The columns are held twice while they are made."""
    rows = length(call["x"].value)
    require_room(2 * columns * rows, f"{deparse(call.node)} on {rows:,} rows", "Give it fewer columns.")


def _poly(call: Invocation) -> Value:
    """Of several variables, the products of their polynomials up to that degree in all."""
    variables = [call["x"], *call.rest]
    if len(call.rest) == 1 and not call.rest[0].per_row:
        call.given = {**call.given, "degree": variables.pop()}
    degree = call.whole("degree", _DEGREES, 1)
    if len(variables) == 1:
        return call.defined(side_by_side(_polynomials(call, call["x"], degree)), call["x"])
    if not all(variable.per_row for variable in variables):
        raise call.error("with several variables the degree must be named, as in poly(x, z, degree = 2).")
    if (width := math.comb(len(variables) + degree, degree) - 1) > _WIDTHS[-1]:
        raise call.error(f"there would be more than {_WIDTHS[-1]:,} columns. Lower the degree.")
    _require_room(call, width)
    products: dict[tuple[int, ...], Floats] = {(): np.ones(1)}
    for variable in variables:
        own = [np.ones(1), *_polynomials(call, variable, degree)]
        products = {
            (*powers, power): product * column
            for power, column in enumerate(own)
            for powers, product in products.items()
            if sum(powers) + power <= degree
        }
    del products[(0,) * len(variables)]
    suffixes = tuple(".".join(map(str, powers)) for powers in products)
    return call.defined(side_by_side(np.array(list(products.values())), suffixes), *variables)


def _polynomials(call: Invocation, variable: Operand, degree: int) -> Floats:
    numbers = variable.numbers(call.node)
    _require_room(call, degree)
    columns = np.empty((degree, len(numbers)))
    if call.flag("raw"):
        columns[0] = numbers
        for power in range(1, degree):
            columns[power] = columns[power - 1] * numbers
        return columns
    steps = call.state.summary(summaries.recurrence, variable._replace(value=numbers), degree)
    previous, current = np.zeros(1), np.full(1, 1 / steps[0][0])
    for place, (norm, centre) in enumerate(steps[:-1]):
        columns[place] = ((numbers - centre) * current - norm * previous) / steps[place + 1][0]
        previous, current = current, columns[place]
    return columns


def _boundary(call: Invocation) -> tuple[float, float]:
    if "Boundary.knots" in call:
        limits = sorted(call.constants("Boundary.knots").tolist())
        if len(limits) != 2 or not np.isfinite(limits).all() or limits[0] == limits[1]:
            raise call.error("Boundary.knots must be two different finite numbers.")
    else:
        limits = list(call.state.summary(summaries.extremes, call.numeric("x")))
        if limits[0] == limits[1]:
            raise call.error(f"{call['x'].text} has one value only, so no curve can be fitted to it.")
    return limits[0], limits[1]


def _inner_knots(call: Invocation, boundary: tuple[float, float], fewest_columns: int) -> Floats:
    """The knots as given, or one at a quantile for each column beyond the fewest."""
    low, high = boundary
    if "knots" in call:
        knots = np.sort(call.constants("knots"))
        if len(knots) > _MOST_KNOTS:
            raise RglmError(
                f"The curve of {call['x'].text} has {len(knots):,} knots, and the limit is {_MOST_KNOTS:,}. "
                "Three to five are usually enough."
            )
        if len(knots) and (knots[0] < low or knots[-1] > high):
            raise call.error(f"the knots must lie between {low:g} and {high:g}. Move them or Boundary.knots.")
        return knots
    count = call.whole("df", _WIDTHS[fewest_columns - 1 :], fewest_columns) - fewest_columns
    if not count:
        return np.empty(0)
    shares = tuple(np.linspace(0, 1, count + 2)[1:-1].tolist())
    knots = np.array(call.state.summary(summaries.quantiles, call.numeric("x"), shares, boundary))
    # Ties (pack-years of never-smokers) can put quantiles on the boundary. As in R, those move an eighth
    # of the way to the next knot.
    if (knots == low).all() or (knots == high).all():
        raise call.error(
            f"so many values of {call['x'].text} are {knots[0]:g} that every knot falls there. "
            "Place them yourself with knots = c(...)."
        )
    knots[knots == low] += (knots[knots > low].min() - low) / 8
    knots[knots == high] -= (high - knots[knots < high].max()) / 8
    return knots


def _b_splines(call: Invocation, degree: int, fewest_columns: int) -> tuple[Any, tuple[float, float]]:
    """The B-splines as one function with a value for each, and their boundary."""
    from scipy.interpolate import BSpline

    intercept = call.flag("intercept")
    low, high = boundary = _boundary(call)
    inner = _inner_knots(call, boundary, fewest_columns + intercept)
    _require_room(call, len(inner) + degree)
    knots = np.concatenate([[low] * (degree + 1), inner, [high] * (degree + 1)])
    return BSpline(knots, np.eye(len(inner) + degree + 1)[:, 0 if intercept else 1 :], degree), boundary


def _bs(call: Invocation) -> Value:
    degree, numbers = call.whole("degree", _DEGREES, 3), call.numbers("x")
    splines, (low, high) = _b_splines(call, degree, degree)
    if (beyond := np.isfinite(numbers) & ((numbers < low) | (numbers > high))).any():
        warn(
            f"{deparse(call.node)} is extrapolated where {call['x'].text} is {call['x'].shown(beyond)}, "
            f"outside {low:g} to {high:g}, and can swing wildly there. ns() continues as a straight line."
        )
    columns = np.ascontiguousarray(splines(numbers).T)
    return call.defined(side_by_side(columns), call["x"])


def _ns(call: Invocation) -> Value:
    """Cubic B-splines, combined so that they do not bend at the boundary, and straight beyond it."""
    numbers = call.numbers("x")
    splines, boundary = _b_splines(call, 3, 1)
    unbent = np.linalg.qr(splines(boundary, nu=2).T + 0.0, mode="complete").Q[:, 2:]
    natural = type(splines)(splines.t, splines.c @ unbent, 3)
    columns = np.ascontiguousarray(natural(numbers.clip(*boundary)).T)
    for end, beyond in zip(boundary, (numbers < boundary[0], numbers > boundary[1]), strict=True):
        columns[:, beyond] += np.outer(natural(end, nu=1), numbers[beyond] - end)
    return call.defined(side_by_side(columns), call["x"])


def _rcs_knots(call: Invocation) -> Floats:
    if "parms" in call and len(given := call.constants("parms")) != 1:
        knots = np.unique(given)
        if not (3 <= len(knots) == len(given) <= _MOST_KNOTS and np.isfinite(knots).all()):
            raise call.error(
                f"give the number of knots, or from 3 to {_MOST_KNOTS:,} different finite knots."
            )
        return knots
    count, name = call.whole("parms", range(3, _MOST_KNOTS + 1), 5), call["x"].text
    knots = np.array(call.state.summary(summaries.harrell_knots, call.numeric("x"), count))
    if len(knots) < 3:
        raise call.error(
            f"{name} has too few distinct values for three knots. Use factor({name}), or place the knots "
            f"yourself, as in rcs({name}, c(...))."
        )
    return knots


def _rcs(call: Invocation) -> Value:
    """Harrell's restricted cubic spline: x, then truncated cubes that cancel beyond the last knot."""
    numbers, knots = call.numbers("x"), _rcs_knots(call)
    *inner, last_but_one, last = knots
    # This puts every column on the scale of x.
    scale = (last - knots[0]) ** 2

    def cube(knot: float) -> Floats:
        beyond = np.maximum(numbers - knot, 0)
        return np.asarray(beyond * beyond * beyond / scale)

    near, far = (cube(knot) / (last - last_but_one) for knot in (last_but_one, last))
    bends = [cube(knot) - near * (last - knot) + far * (last_but_one - knot) for knot in inner]
    suffixes = tuple(call["x"].text + "'" * primes for primes in range(len(knots) - 1))
    return call.defined(side_by_side(np.array([numbers, *bends]), suffixes), call["x"])


FUNCTIONS = {
    "poly": Function(_poly, "x ... degree raw"),
    "bs": Function(_bs, "x df knots degree intercept Boundary.knots"),
    "ns": Function(_ns, "x df knots intercept Boundary.knots"),
    "rcs": Function(_rcs, "x parms"),
}
