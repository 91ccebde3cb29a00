"""Reads a model's formula as the exposures that a table shows."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import isclose

import numpy as np

from rglm.data.dates import Dates, Days, as_dates, date_labels, short_date_labels
from rglm.data.factors import label_number, number_label
from rglm.data.typed_numbers import read_numbers
from rglm.data.values import Columns, Factor, Value
from rglm.design.frame import Frame
from rglm.effects.distribution import Extent, extents, quantiles
from rglm.effects.exposures.exposure import Exposure, Point, ShownAs
from rglm.effects.exposures.request import Request
from rglm.effects.quantile_groups import quantile_groups, scope_without_rows
from rglm.effects.variables import Variable, repeated_row
from rglm.errors import RglmError, listing, warn
from rglm.fit.fit import Fit
from rglm.formula.syntax import Argument, Call, Name, Node, walk
from rglm.text import numbers
from rglm.text.intervals import reading_order
from rglm.text.units import counted, split_unit
from rglm.text.wording import keys_of, look_up, plain_name, reference_level

_PROBES = 41


@dataclass(frozen=True)
class _Shown:
    """The expression that a table shows. The model's `variable` is `origin` + `slope` times that."""

    node: Node
    variable: Variable
    origin: float = 0.0
    slope: float = 1.0

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*keys_of(self.node), *self.variable.labels]))

    def read(self, frame: Frame) -> Value:
        node = self.node
        return frame.columns[node.name] if isinstance(node, Name) else frame.variables[self.variable.name]


class ExposureReader:
    """`quartiles` is shared by a table's models, so that they are all shown at the first one's."""

    def __init__(self, model: Fit, request: Request, quartiles: dict[str, list[float]]) -> None:
        self.model, self.request, self.quartiles = model, request, quartiles
        self._column_extents, self._variable_extents = extents(model.rows.source)

    def exposures(self) -> list[Exposure]:
        """In the formula's order. A column that several variables use is one exposure."""
        design = self.model.design
        uses = Counter(column for columns in design.sources.values() for column in columns)
        found: dict[str, Exposure] = {}
        for label, node in design.formula.variables.items():
            columns = design.sources[label]
            if all(uses[column] == 1 for column in columns) and (alone := self._alone(label, node)):
                found[label] = alone
                continue
            for column in columns:
                users = tuple(user for user, used in design.sources.items() if column in used)
                if column not in found:
                    found[column] = self._of_column(Variable(design, column, users, direct=False))
        return list(found.values())

    def _alone(self, label: str, node: Node) -> Exposure | None:
        """A variable that shares its columns with no other, unless it is a curve in them."""
        value, columns = self.model.rows.source.empty.variables[label], self.model.design.sources[label]
        variable = Variable(self.model.design, label, (label,), direct=True)
        shown = _Shown(node, variable)
        if isinstance(value, Columns):
            return None
        if isinstance(value, Factor):
            return replace(self._levels(shown, value.levels), graded=self._is_graded(node, value))
        if self._variable_extents[label].binary:
            return self._levels(shown, ("0", "1"))
        if isinstance(node, Name) or len(columns) != 1 or columns[0] not in self._column_extents:
            return self._numeric(shown, self._variable_extents[label], linear=True)
        if self._is_per_doubling(node, label):
            return self._per_doubling(shown, Name(columns[0]))
        extent = self._column_extents[columns[0]]
        if extent.binary or (line := self._line(label, columns[0], extent)) is None:
            return None
        return self._numeric(_Shown(Name(columns[0]), variable, *line), extent, linear=True)

    def _is_per_doubling(self, node: Node, label: str) -> bool:
        """Whether it is log2 of a column, for which the user has chosen no values or step."""
        match node:
            case Call("log2", (Argument(_, Name(column)),)):
                chosen = (self.request.at, self.request.per, self.request.reference)
                return all(look_up(given, (column, label)) is None for given in chosen)
        return False

    def _per_doubling(self, shown: _Shown, column: Name) -> Exposure:
        """Where it modifies another exposure, it is held at values of the column."""
        wording = self.request.wording
        exposure = self._numeric(shown, self._variable_extents[shown.variable.name], linear=True)
        name = (
            exposure.heading
            if wording.names(shown.node)
            else wording.heading(column, self.model.frame.labels)
        )
        held = [float(point.value) for point in exposure.strata]
        texts = self._texts(shown, [2**value for value in held], exact=False)
        return replace(
            exposure,
            heading=name,
            points=(exposure.points[0], Point(1.0, "per doubling")),
            strata=tuple(map(Point, held, texts)),
            with_step=name if "doubling" in name else f"{name}, per doubling",
        )

    def _is_graded(self, node: Node, factor: Factor) -> bool:
        """Whether there are three or more levels, in an order that means something."""
        is_cut = any(isinstance(part, Call) and part.function == "cut" for part in walk(node))
        are_numbers = np.isfinite([label_number(level) for level in factor.levels]).all()
        column = self.model.rows.source.empty.columns.get(plain_name(node))
        is_ordered = factor.ordered or (isinstance(column, Factor) and column.ordered)
        return len(factor.levels) > 2 and bool(is_ordered or is_cut or are_numbers)

    def _line(self, label: str, column: str, extent: Extent) -> tuple[float, float] | None:
        """The intercept and slope of a variable such as I(age / 10), if it is a straight line."""
        grid = np.linspace(extent.low, extent.high, _PROBES)
        rows = repeated_row(self.model, _PROBES)
        values = np.asarray(self.model.design.assign(rows, {column: grid}).variables[label])
        rise = values[-1] - values[0]
        if not rise or np.abs(values - np.linspace(values[0], values[-1], _PROBES)).max() > 1e-9 * abs(rise):
            return None
        slope = rise / (extent.high - extent.low)
        return float(values[0] - slope * extent.low), float(slope)

    def _of_column(self, variable: Variable) -> Exposure:
        shown, value = _Shown(Name(variable.name), variable), variable.read(self.model.rows.source.empty)
        if isinstance(value, Factor):
            return self._levels(shown, value.levels)
        extent, factors = self._column_extents[variable.name], self.model.design.levels
        # Codes that the formula reads as categories, as in I(race == 2) + I(race == 3), have no quartiles.
        if all(label in factors for label in variable.labels) and (codes := variable.levels(self.model)):
            return self._levels(shown, [number_label(code) for code in codes])
        return (
            self._levels(shown, ("0", "1")) if extent.binary else self._numeric(shown, extent, linear=False)
        )

    def _exposure(
        self,
        shown: _Shown,
        kind: ShownAs,
        points: tuple[Point, ...],
        reference: int,
        strata: tuple[Point, ...],
        probes: tuple[str | float, ...],
    ) -> Exposure:
        wording = self.request.wording
        heading = look_up(
            wording.labels, shown.variable.labels, wording.heading(shown.node, self.model.frame.labels)
        )
        name = plain_name(shown.node)
        return Exposure(
            name, str(heading), shown.keys, shown.variable, kind, points, reference, strata, probes
        )

    def _levels(self, shown: _Shown, levels: Sequence[str]) -> Exposure:
        name = plain_name(shown.node)
        for argument, given in (("per", self.request.per), ("at", self.request.at)):
            if look_up(given, shown.keys) is not None:
                raise RglmError(
                    f"{argument} is for numeric variables, and {name} is shown by its levels "
                    f"({listing(levels)}). To compare with another level, use reference."
                )
        asked, levels = look_up(self.request.reference, shown.keys, levels[0]), reading_order(levels)
        texts = self.request.wording.level_names(shown.node, levels)
        reference, points = reference_level(asked, name, levels, texts), tuple(map(Point, levels, texts))
        exposure = self._exposure(shown, "levels", points, reference, points, tuple(levels))
        groups = quantile_groups(shown.node, scope_without_rows(self.model.frame))
        words = self.request.wording.words(shown.node, levels, self.request.style, groups)
        return replace(exposure, words=words)

    def _numeric(self, shown: _Shown, extent: Extent, *, linear: bool) -> Exposure:
        name, request = plain_name(shown.node), self.request
        step, asked = look_up(request.per, shown.keys), self._given("at", request.at, shown)
        references = self._given("reference", request.reference, shown)
        reference = references[0] if references else None
        if step is not None and not linear:
            raise RglmError(
                f"{name} enters the model as {listing(shown.variable.labels)}, so its effect is not the same "
                f"for every {step:g} units. Show it at chosen values with at={{{name!r}: [...]}}."
            )
        if references and references[1:]:
            raise RglmError(f"reference[{name!r}] must be one value. To compare several, use at.")
        if linear and reference is not None and asked is None:
            raise RglmError(
                f"{name} is numeric, so it has no reference level. Write factor({name}) in the formula for a "
                f"row for each value, or compare values with at={{{name!r}: [...]}}, the reference first."
            )
        if request.wording.names_levels(shown.node):
            warn(
                f"levels names values of {name}, but the model takes it as a number, so they are not shown. "
                f"For a row for each, refit with factor({name})."
            )
        is_slope = linear and (step is not None or asked is None or len(asked) == 1)
        needs_values = not is_slope or any(
            len(term) > 1 and shown.variable.name in term for term in self.model.design.formula.terms
        )
        values = list(asked or (self._default_values(shown, extent) if needs_values else ()))
        strata = self._points(shown, values, extent, exact=asked is not None)
        if is_slope:
            return self._slope(shown, 1 / shown.slope if step is None else step, strata)
        if reference is None:
            reference = values[0] if asked else values[(len(values) - 1) // 2]
        elif reference not in values:
            values = [reference, *values] if asked else sorted([reference, *values])
        if len(values) < 2:
            raise RglmError(
                f"at[{name!r}] needs the reference and at least one more value, as in [22, 18, 30]."
            )
        return self._exposure(
            shown,
            kind="values",
            points=self._points(shown, values, extent, exact=asked is not None),
            reference=values.index(reference),
            strata=strata,
            probes=(0.0, 1.0) if linear else self._probes(shown, extent),
        )

    def _given(self, argument: str, entries: Mapping[str, object], shown: _Shown) -> list[float] | None:
        """The distinct values that an argument gives for a variable, if it names it."""
        if (given := look_up(entries, shown.keys)) is None:
            return None
        example = shown.read(self.model.rows.source.empty)
        return list(dict.fromkeys(read_numbers(f"{argument}[{plain_name(shown.node)!r}]", given, example)))

    def _quantiles(self, shown: _Shown, shares: Sequence[float]) -> list[float]:
        return quantiles(self.model, lambda frame: np.asarray(shown.read(frame)), shares)

    def _default_values(self, shown: _Shown, extent: Extent) -> list[float]:
        """The quartiles; where ties join them, as with many zeros, values further out."""
        name = plain_name(shown.node)
        if name not in self.quartiles:
            found = self._quantiles(shown, (0.25, 0.5, 0.75, 0.9, 0.1))
            distinct = list(dict.fromkeys([*found, extent.high, extent.low]))
            self.quartiles[name] = sorted(distinct[:3]) if len(distinct) > 1 else [extent.low, extent.low + 1]
        return self.quartiles[name]

    def _probes(self, shown: _Shown, extent: Extent) -> tuple[float, ...]:
        """Values between every pair of knots, whether those were set at quantiles or by hand."""
        spread = np.linspace(extent.low, extent.high, _PROBES).tolist()
        return tuple(sorted({*self._quantiles(shown, np.linspace(0, 1, _PROBES).tolist()), *spread}))

    def _points(
        self, shown: _Shown, values: list[float], extent: Extent, *, exact: bool
    ) -> tuple[Point, ...]:
        return tuple(
            Point(shown.origin + shown.slope * value, text, exact and value not in extent)
            for value, text in zip(values, self._texts(shown, values, exact=exact), strict=True)
        )

    def _texts(self, shown: _Shown, values: list[float], *, exact: bool) -> Sequence[str]:
        example = shown.read(self.model.rows.source.empty)
        if isinstance(example, Dates):
            zone = example.zone
            return date_labels(as_dates(np.array(values), zone)) if exact else short_date_labels(values, zone)
        digits = (
            15 if exact else max((numbers.decimals_for(value, 3) for value in values if value), default=0)
        )
        while len({round(value, digits) for value in values}) < len(values):
            digits += 1
        texts = [numbers.quantity(round(value, digits), self.request.style) for value in values]
        return [counted(text, "days") for text in texts] if isinstance(example, Days) else texts

    def _slope(self, shown: _Shown, step: float, strata: tuple[Point, ...]) -> Exposure:
        """Its heading states the step, unless the user's label does, as in "Age, per 10 years"."""
        text = self._step_text(shown, step, "")
        points = (Point(0.0, ""), Point(step * shown.slope, text))
        exposure = self._exposure(shown, "slope", points, 0, strata, (0.0, 1.0))
        if re.search(rf"\bper {re.escape(text.split()[1])}(?![\d.,])", exposure.heading):
            return replace(exposure, with_step=exposure.heading)
        name, unit = self._name_and_unit(shown, exposure.heading)
        stated = re.sub(r"^per 1 (day|week|month|year)$", r"per \1", self._step_text(shown, step, unit))
        return replace(exposure, with_step=name if name.endswith(f", {stated}") else f"{name}, {stated}")

    def _name_and_unit(self, shown: _Shown, heading: str) -> tuple[str, str]:
        """A label's unit is that of the step only if the label is of the very thing that steps."""
        label, is_column = shown.variable.name, isinstance(shown.node, Name)
        name, unit = split_unit(heading)
        if isinstance(shown.read(self.model.rows.source.empty), Days):
            return name, "days"
        if look_up(self.request.wording.labels, [label]) is None:
            return (name, unit) if is_column else (heading, "")
        if unit and shown.slope != 1:  # "Weight (kg)" for I(lwt / 2.2), whose step is in pounds.
            return heading, f"units of {plain_name(shown.node)}"
        return name, unit

    def _step_text(self, shown: _Shown, step: float, unit: str) -> str:
        node, style = self.model.design.formula.variables[shown.variable.name], self.request.style
        if (
            isinstance(node, Call)
            and node.function == "scale"
            and len(node.arguments) == 1
            and isclose(step * shown.slope, 1)
        ):
            size = numbers.fixed(step, numbers.decimals_for(step, 3), style)
            return f"per SD ({counted(size, unit or 'units')})"
        size = numbers.quantity(float(f"{abs(step):.6g}"), style)
        if step < 0:
            return f"per decrease of {counted(size, unit)}" if unit else f"per {size}-unit decrease"
        return f"per {counted(size, unit or 'units')}"
