"""What a model can offer. Inference, diagnostics and reports are written against these, once."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self, TypeAlias, runtime_checkable

from numpy import ndarray
from pandas import Series

from rglm.arrays import Bools, Floats, Ints
from rglm.design.design import Design
from rglm.design.exclusions import Exclusions
from rglm.design.model_frame.in_memory import MemoryModelFrame, Where
from rglm.engine.optimise.likelihood import Likelihood
from rglm.engine.rows.rows import Rows
from rglm.errors import RglmError
from rglm.families.family import Family
from rglm.formula.syntax import Formula
from rglm.models.glm.objective import Predictor
from rglm.variance.estimates import Estimates

# "deviance": a deviance, log-likelihood and AIC. "rows": a fitted mean for each row, and so predictions
# and risks. "influence": leverages and what rests on them. "own rows": one set of rows to give
# results for, which a pooled fit lacks though it can predict new ones.
Offer: TypeAlias = Literal["deviance", "rows", "influence", "own rows"]


@dataclass(frozen=True)
class Call:
    """The function that made a model, and its keyword arguments other than the formula and the data."""

    function: Callable[..., Any]
    arguments: Mapping[str, Any]

    def __post_init__(self) -> None:
        # Later edits to the user's arrays must not reach update().
        copies = {
            k: copy(v) for k, v in self.arguments.items() if isinstance(v, ndarray | Series | list | dict)
        }
        object.__setattr__(self, "arguments", {**self.arguments, **copies})

    def __getstate__(self) -> dict[str, Any]:
        # The design keeps what it needs of `env`, which may hold anything else besides.
        return {
            "function": self.function,
            "arguments": {k: v for k, v in self.arguments.items() if k != "env"},
        }


class ModelFrame(Protocol):
    """What became of the user's table in a fit: a `MemoryModelFrame`, or its counterpart for a Dask table."""

    @property
    def design(self) -> Design: ...

    @property
    def exclusions(self) -> Exclusions: ...

    @property
    def labels(self) -> Mapping[str, str]: ...

    @property
    def data(self) -> Any: ...

    def column_names(self, data: Any = None) -> Sequence[str]: ...

    def derive(self, formula: Formula, *, data: Any = None, where: Where | None = None) -> Self: ...

    def in_memory(self) -> MemoryModelFrame:
        """The way to anything that concerns single rows. It is refused for a Dask table."""


class Model(Protocol):
    """Every kind of fit."""

    @property
    def sample(self) -> ModelFrame: ...

    @property
    def design(self) -> Design: ...

    @property
    def family(self) -> Family: ...

    @property
    def rows(self) -> Rows:
        """The rows used, in the working coordinates of `estimates`. `rows.outcome` describes the outcome."""

    @property
    def estimates(self) -> Estimates: ...

    @property
    def predictor(self) -> Predictor:
        """The linear predictor of a block of `rows`."""

    @property
    def likelihood(self) -> Likelihood | None:
        """What intervals and tests come from; None where they must be Wald's."""

    @property
    def df_residual(self) -> float: ...

    @property
    def df_null(self) -> int: ...

    @property
    def converged(self) -> bool: ...

    @property
    def iter(self) -> int: ...

    @property
    def default_residuals(self) -> str: ...

    @property
    def refusals(self) -> Mapping[Offer, str]:
        """What this model cannot honestly give, each with the reason as a sentence."""

    @property
    def call(self) -> Call: ...

    @property
    def remarks(self) -> tuple[str, ...]:
        """What a reader must know of this fit: aliasing, separation, a boundary."""

    def describe(self) -> list[str]:
        """The lines of its summary that follow the coefficients."""

    def refit(self, formula: Formula, *, data: Any = None, where: Where | None = None) -> Self:
        """The same kind of fit of another formula, without warnings; see `MemoryModelFrame.derive`."""

    def update(self, formula: Formula, **changes: Any) -> Self:
        """The call again with another formula, on all the rows of the table that it can use."""


class Fitted(Model, Protocol):
    """A model that offers "deviance"."""

    @property
    def deviance(self) -> float: ...

    @property
    def null_deviance(self) -> float: ...

    @property
    def log_likelihood(self) -> float: ...

    @property
    def dispersion(self) -> float: ...


@runtime_checkable
class Imputed(Protocol):
    """What a model has besides, if it pools fits to imputed data."""

    @property
    def imputations(self) -> tuple[Model, ...]: ...

    def map(self, change: Callable[[Any], Model]) -> Model:
        """The pool of each single fit, changed in the same way."""


@runtime_checkable
class Survey(Protocol):
    """A survey's design."""

    @property
    def data(self) -> Any: ...

    @property
    def weights(self) -> Floats:
        """One for each row of the data."""

    @property
    def units(self) -> Ints:
        """A code for each row's primary sampling unit."""

    @property
    def strata(self) -> Ints:
        """Each sampling unit's stratum."""

    def covariance_of_units(self, totals: Floats) -> Floats:
        """Of the column sums of `totals`, which have a row for each sampling unit."""

    def covariance_of_totals(self, values: Floats) -> Floats:
        """Of the column sums of `values`, which are already weighted, with a row for each of the data."""

    def degrees_of_freedom(self, rows: Bools) -> float:
        """Sampling units less strata, among these rows."""


@runtime_checkable
class Surveyed(Protocol):
    """What a model has besides, if it is fitted to a survey."""

    @property
    def survey(self) -> Survey: ...

    @property
    def df_design(self) -> int: ...


def single_fits(model: Model) -> Sequence[Model]:
    """A pooled model's fit to each imputed data set; any other model itself."""
    return model.imputations if isinstance(model, Imputed) else [model]


def weights_are_people(model: Model) -> bool:
    """Whether `weights` count people, as the trials of a proportion do. Others only weigh them."""
    weights, family = model.rows.outcome.weights, model.family
    if weights == "denominators":
        return family.models_proportions
    return weights == "whole" and family.variance.closed and model.estimates.variance.is_model_based


def is_model(value: object) -> bool:
    return hasattr(value, "refusals")


def require(model: Any, offer: Offer | None, function: str) -> Any:
    """The model, once it is known to be one and to have what `function` needs."""
    if not is_model(model):
        raise RglmError(f"{function}() needs a fitted model, as from glm(), not a {type(model).__name__}.")
    if offer in model.refusals:
        raise RglmError(f"{function}() is not available for this model. {model.refusals[offer]}")
    return model
