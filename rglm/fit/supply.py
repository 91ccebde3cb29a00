"""What a fit can do follows from what its kind of model supplies."""

from dataclasses import dataclass
from typing import TypeVar

from rglm.errors import RglmError

Part = TypeVar("Part")


@dataclass(frozen=True)
class Lacks:
    """Stands in for a part that a model cannot honestly have. `reason` is shown to whoever asks for it."""

    reason: str


def supplied(part: Part | Lacks, function: str) -> Part:
    """The part, or an error for the public `function` that needs it."""
    if isinstance(part, Lacks):
        raise RglmError(f"{function}() is not available for this model. {part.reason}")
    return part
