"""The columns that an imputation uses, and those that it must leave out."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from rglm.arrays import Floats, Ints
from rglm.caching import cached_property
from rglm.data.checks.text import looks_like_identifiers
from rglm.data.factors import observed_levels, without_unused
from rglm.data.imputed import Method
from rglm.data.values import Columns, Factor, Value, infinite_rows, missing_rows
from rglm.errors import RglmError, plural

# For each row of each incomplete variable, the row whose value it holds.
Sources: TypeAlias = Mapping[str, Ints]

MOST_CATEGORIES = 50
_FEWEST_SERIAL_NUMBERS = 20
# A measurement that should repeat this often has no repeat in under 1% of tables.
_REPEATS_EXPECTED = 5


class Unusable(Enum):
    EMPTY = "nothing observed"
    CONSTANT = "only one value"
    IDENTIFIER = "an identifier or free text"
    MANY_CATEGORIES = f"gaps among more than {MOST_CATEGORIES} categories"
    PART_OF_OUTCOME = "part of an outcome that is made of several columns"


class Categories(NamedTuple):
    """A variable's `levels`, and the number or code that its column has for each."""

    levels: tuple[str, ...]
    numbers: Floats

    def codes(self, numbers: Floats) -> Floats:
        return np.asarray(pd.Index(self.numbers).get_indexer(pd.Index(numbers)), dtype=float)


@dataclass(frozen=True, eq=False)
class Variable:
    """`column` is as a formula reads it, and `value` as the imputation models do: numbers or categories."""

    name: str
    column: Value
    value: Floats | Factor

    @classmethod
    def of(cls, name: str, column: Value, meaning: Value) -> "Variable":
        """`meaning` is the column itself, or the factor that a formula makes of it."""
        assert not isinstance(meaning, Columns)
        if infinite := np.count_nonzero(infinite_rows(column)):
            raise RglmError(
                f"{name} is infinite in {plural(int(infinite), 'row')}. Correct that, or make it NaN."
            )
        return cls(name, column, as_modelled(meaning))

    @cached_property
    def gaps(self) -> Ints:
        return np.flatnonzero(missing_rows(self.value))

    @cached_property
    def observed(self) -> Ints:
        return np.flatnonzero(~missing_rows(self.value))

    def changes_in(self, rows: Ints) -> bool:
        """Whether a chain gives any of these rows new values."""
        return bool(np.isin(self.gaps, rows).any())

    def at(self, rows: Ints, sources: Sources) -> "Variable":
        """Some rows, as a chain now has them."""
        held = sources[self.name][rows] if self.name in sources else rows
        return Variable(self.name, self.column[held], self.value[held])

    @property
    def method(self) -> Method:
        return method_for(self.value)

    @cached_property
    def examples(self) -> Ints:
        """A row that has each category, or each distinct number from the least up."""
        value = self.value[self.observed]
        return self.observed[np.unique(as_numbers(value), return_index=True)[1]]

    @property
    def categories(self) -> Categories | None:
        if not isinstance(self.value, Factor):
            return None
        return Categories(self.value.levels, as_numbers(self.column[self.examples]))


def as_modelled(column: Floats | Factor) -> Floats | Factor:
    """Without levels that never occur. Numbers are categories if there are no more than two."""
    if isinstance(column, Factor):
        factor = without_unused(column)
        # A file's codes put even regions in an order, so that one says nothing.
        return Factor(factor.codes, factor.levels, ordered=factor.ordered and not factor.file_codes)
    numbers = np.asarray(column)
    known = ~np.isnan(numbers)
    distinct = np.unique(numbers[known])
    if len(distinct) > 2:
        return numbers
    codes = np.where(known, np.searchsorted(distinct, numbers), -1).astype(np.int8)
    return Factor(codes, tuple(f"{number:.15g}" for number in distinct))


def as_numbers(value: Value) -> Floats:
    assert not isinstance(value, Columns)
    return value.codes.astype(float) if isinstance(value, Factor) else np.asarray(value)


def method_for(value: Floats | Factor) -> Method:
    if not isinstance(value, Factor):
        return Method.MATCHING
    if len(value.levels) == 2:
        return Method.LOGISTIC
    return Method.ORDINAL if value.ordered else Method.MULTINOMIAL


def why_unusable(variable: Variable, *, named: bool) -> Unusable | None:
    """A column that the user has `named` is not suspected of being an identifier here, but by its formula."""
    value, observed = variable.value, len(variable.observed)
    if not observed:
        return Unusable.EMPTY
    if not isinstance(value, Factor):
        return Unusable.IDENTIFIER if not named and _is_serial(variable) else None
    count = len(observed_levels(value))
    if count == 1:
        # A box that is either ticked or blank would be imputed as always ticked.
        return Unusable.CONSTANT if len(variable.gaps) or not named else None
    if not named and looks_like_identifiers(count, observed):
        return Unusable.IDENTIFIER
    return Unusable.MANY_CATEGORIES if count > MOST_CATEGORIES and len(variable.gaps) else None


def _is_serial(variable: Variable) -> bool:
    """Whole numbers that never repeat, and either rise with the rows or would have repeated by chance."""
    numbers = variable.column
    if type(numbers) is not np.ndarray or len(variable.gaps) or len(numbers) < _FEWEST_SERIAL_NUMBERS:
        return False
    if len(variable.examples) < len(numbers) or (numbers != np.rint(numbers)).any():
        return False
    repeats_by_chance = len(numbers) ** 2 / (2 * np.ptp(numbers))
    return bool(repeats_by_chance > _REPEATS_EXPECTED or (np.diff(numbers) > 0).all())


def refuse_unusable(variable: Variable) -> None:
    """For one that the user has named."""
    remedies = {
        Unusable.CONSTANT: "If a blank means no, fill the blanks in; otherwise leave it out",
        Unusable.MANY_CATEGORIES: "Merge categories, or leave it out",
    }
    if reason := why_unusable(variable, named=True):
        remedy = remedies.get(reason, "Leave it out")
        raise RglmError(
            f"{variable.name} cannot be imputed: it has {reason.value}. {remedy} of formula= and auxiliary=."
        )
