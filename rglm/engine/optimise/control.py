"""The settings of the search for the maximum."""

from dataclasses import dataclass
from numbers import Integral, Real

from rglm.errors import RglmError


@dataclass(frozen=True)
class Control:
    epsilon: float = 1e-16
    maxit: int | None = None
    trace: bool = False

    @property
    def most_iterations(self) -> int:
        return self.maxit or 200


def glm_control(epsilon: float = Control.epsilon, maxit: int | None = None, trace: bool = False) -> Control:
    """Settings for `glm(..., control=)`. The defaults reach the maximum; they rarely need changing.

    Parameters
    ----------
    epsilon
        Stop once a further step would lower the scaled deviance by less than this.
    maxit
        Stop after this many iterations. If you set it, a fit that has not converged is returned with a
        warning; otherwise it is an error.
    trace
        Print the deviance after each iteration.

    Examples
    --------
    >>> m = glm("y ~ smoking", binomial, load_data("ihd"), control=glm_control(trace=True))
    Deviance = ... Iterations - 1
    ...
    """
    if not isinstance(epsilon, Real) or not float(epsilon) > 0:
        raise RglmError(f"epsilon must be a positive number, not {epsilon!r}.")
    if maxit is not None and (not isinstance(maxit, Integral) or maxit < 1):
        raise RglmError(f"maxit must be a whole number from 1 up, not {maxit!r}.")
    return Control(epsilon, maxit, trace)


def find_control(control: object) -> Control:
    """The settings that a `control=` argument gives."""
    if control is None or isinstance(control, Control):
        return control or Control()
    if isinstance(control, dict) and control.keys() <= {"epsilon", "maxit", "trace"}:
        return glm_control(**control)
    raise RglmError(f"control={control!r} is not understood. Use glm_control(epsilon=, maxit=, trace=).")
