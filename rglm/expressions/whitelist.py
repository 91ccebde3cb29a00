"""The functions that a formula may call, and R's rules for matching arguments to their parameters."""

from collections.abc import Sequence
from functools import lru_cache

from rglm.errors import RglmError, listing, suggestion
from rglm.expressions.functions import categories, curves, numbers
from rglm.formula.syntax import Call, deparse

FUNCTIONS = numbers.FUNCTIONS | categories.FUNCTIONS | curves.FUNCTIONS
REST = "..."


def unknown_function(call: Call, columns: Sequence[str]) -> RglmError:
    name = call.function
    column, _, method = name.rpartition(".")
    if headers := [header for header in columns if _is_spelt_as_call(header, name)]:
        hint = f"For the column {headers[0]!r}, write its name in backticks: `{headers[0]}`."
    elif name == "Surv":
        hint = "rglm has no survival models. For rates, fit event ~ x + offset(log(time)) as poisson."
    elif column in columns and method in FUNCTIONS:
        hint = f"Write {method}({column})."
    else:
        hint = (
            f"{suggestion(name, FUNCTIONS)} Make a column of its result, "
            f"or pass a function of your own: env={{{name!r}: function}}."
        )
    return RglmError(f"A formula cannot call {name}(). {hint.strip()}")


def _is_spelt_as_call(header: str, function: str) -> bool:
    """As the header "weight (kg)" is of a function called weight."""
    return header != function and header.partition("(")[0].strip() == function


@lru_cache(maxsize=1024)
def parameters_of(call: Call) -> tuple[str, ...]:
    """The parameter that each argument fills: by its full name, then a unique prefix, then its position."""
    declared = FUNCTIONS[call.function].parameters.split()
    leading = declared[: declared.index(REST)] if REST in declared else declared
    matched: dict[int, str] = {}
    for place, argument in enumerate(call.arguments):
        if argument.name is None:
            continue
        options = [name for name in declared if name == argument.name.replace("_", ".")]
        # In ifelse, y = 1 is a mistake for y == 1, and not short for yes.
        if not options and call.function != "ifelse":
            options = [name for name in leading if name.startswith(argument.name)]
        if len(options) != 1 and (REST not in declared or not FUNCTIONS[call.function].named_rest):
            named = listing([name for name in declared if name != REST], 12)
            raise RglmError(
                f"In {deparse(call)}, {call.function} has no argument {argument.name!r}. "
                f"It takes {named}. To compare two values, write ==."
            )
        if options and options[0] in matched.values():
            raise RglmError(f"In {deparse(call)}, the argument {options[0]} is given twice.")
        matched[place] = options[0] if options else REST
    free = iter([name for name in leading if name not in matched.values()])
    filled = tuple(matched.get(place) or next(free, REST) for place in range(len(call.arguments)))
    if REST in filled and REST not in declared:
        raise RglmError(
            f"In {deparse(call)}, there are too many arguments. It takes {listing(declared, 12)}."
        )
    return filled
