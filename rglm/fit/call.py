"""The call that made a fit, kept for `update` and for printing."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rglm.errors import RglmError
from rglm.families.family import Family
from rglm.formula.syntax import Formula
from rglm.variance.survey.design import SurveyDesign

# These shape the model frame, whatever the kind of model.
ROW_ARGUMENTS = ("weights", "freq", "offset", "subset", "cluster", "na_action", "contrasts", "env")


@dataclass(frozen=True)
class UserCall:
    """A model's function, and its arguments other than the formula, the data and starting values.

    `cluster_argument` is that function's name for the clusters.
    """

    function: Callable[..., object]
    arguments: Mapping[str, Any]
    cluster_argument: str = "cluster"

    @classmethod
    def of(
        cls, function: Callable[..., object], given: Mapping[str, object], cluster_argument: str = "cluster"
    ) -> "UserCall":
        """`given` is the function's `locals()`, of which only its parameters are kept."""
        if not isinstance(formula := given["formula"], str | Formula):
            name = function.__name__
            raise RglmError(
                f"{name}'s first argument is the formula, as text, not a {type(formula).__name__}. "
                f'Write {name}("y ~ a + b", ..., data=df).'
            )
        # inspect.signature would give the same names, but is slow beside a small fit.
        code = function.__code__
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        kept = {name: given[name] for name in names if name not in ("formula", "data", "start", "init_theta")}
        # Later edits to the user's arrays must not reach update().
        mutable = (np.ndarray, pd.Series, list, dict)
        copies = {name: copy.copy(value) for name, value in kept.items() if isinstance(value, mutable)}
        return cls(function, kept | copies, cluster_argument)

    def with_family(self, family: Family) -> "UserCall":
        """With the family that its argument turned out to mean."""
        return replace(self, arguments={**self.arguments, "family": family})

    def with_survey(self, survey: SurveyDesign) -> "UserCall":
        return replace(self, arguments={**self.arguments, "design": survey})

    @property
    def row_arguments(self) -> dict[str, Any]:
        given = {**self.arguments, "cluster": self.arguments.get(self.cluster_argument)}
        return {name: given[name] for name in ROW_ARGUMENTS if given.get(name) is not None}

    @property
    def survey(self) -> SurveyDesign | None:
        return self.arguments.get("design")

    def __getstate__(self) -> dict[str, object]:
        # The design keeps what it needs of `env`, which may hold anything else besides.
        arguments = {name: value for name, value in self.arguments.items() if name != "env"}
        if self.survey is not None:
            arguments["design"] = replace(self.survey, data=None)
        return vars(self) | {"arguments": arguments}
