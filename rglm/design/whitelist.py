"""The functions that a formula may call, and R's rules for matching arguments to their parameters."""

from functools import lru_cache

from rglm.design import categories, curves, functions
from rglm.errors import RglmError, listing, suggestion
from rglm.formula.printing import deparse
from rglm.formula.syntax import Call

FUNCTIONS = functions.FUNCTIONS | categories.FUNCTIONS | curves.FUNCTIONS
REST = "..."


@lru_cache(maxsize=1024)
def parameters_of(call: Call) -> tuple[str, ...]:
    """The parameter that each argument fills: by its full name, then a unique prefix, then its position."""
    if call.function not in FUNCTIONS:
        raise RglmError(
            f"A formula cannot call {call.function}().{suggestion(call.function, FUNCTIONS)} Make a column of "
            f"its result, or pass a function of your own: env={{{call.function!r}: function}}."
        )
    declared = FUNCTIONS[call.function].parameters.split()
    leading = declared[: declared.index(REST)] if REST in declared else declared
    matched: dict[int, str] = {}
    for place, argument in enumerate(call.arguments):
        if argument.name is None:
            continue
        options = [name for name in declared if name == argument.name.replace("_", ".")]
        options = options or [name for name in leading if name.startswith(argument.name)]
        if len(options) != 1 and (REST not in declared or not FUNCTIONS[call.function].named_rest):
            raise RglmError(
                f"In {deparse(call)}, {call.function} has no argument {argument.name!r}. "
                f"It takes {listing([name for name in declared if name != REST], 12) or 'no named arguments'}."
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
