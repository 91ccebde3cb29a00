"""What a kind of model supplies: a `ModelKind` that solves, and the `Solution` that it finds.

A new kind defines the abstract members. The others have defaults that suit a plain likelihood, or say that
the model lacks the part. Nothing outside a model's folder asks which kind it has.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from math import inf
from typing import ClassVar, NamedTuple

from rglm.arrays import Floats
from rglm.caching import cached_property
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.design.source import Source
from rglm.engine.matrix.parameter_map import ParameterMap
from rglm.engine.optimise.control import Control
from rglm.engine.optimise.likelihood import Likelihood
from rglm.engine.optimise.maximum import Maximum
from rglm.engine.rows.outcome import Outcome
from rglm.engine.rows.rows import Rows
from rglm.errors import RglmError
from rglm.fit.cluster_effects import ClusterEffects
from rglm.fit.fitted_rows import FittedRows
from rglm.fit.means import Means
from rglm.fit.supply import Lacks
from rglm.formula.terms import Terms, refuse_random_effects
from rglm.variance.choice import default_errors, empirical_variance
from rglm.variance.estimates import Estimates
from rglm.variance.scores import Scores
from rglm.variance.variance import Errors, Variance


class Scale(Enum):
    """What a difference of linear predictors is: the logarithm of a ratio, or a difference of means."""

    ODDS_RATIO = "odds ratio"
    RISK_RATIO = "risk ratio"
    RATE_RATIO = "rate ratio"
    MEAN_RATIO = "ratio of means"
    RISK_DIFFERENCE = "risk difference"
    MEAN_DIFFERENCE = "mean difference"

    @property
    def is_ratio(self) -> bool:
        return self not in (Scale.RISK_DIFFERENCE, Scale.MEAN_DIFFERENCE)


class Problem(NamedTuple):
    """Rows to fit. `start` holds plain parameters (see `ParameterMap`), and may be ignored."""

    design: Design
    source: Source
    outcome: Outcome
    control: Control
    start: Floats | None = None


class ModelKind(ABC):
    """A model's settings, without any data. Subclasses are frozen dataclasses, and compare by value."""

    # Whether groups of rows must stay whole, which a Dask table's partitions do not promise.
    needs_whole_groups: ClassVar[bool] = False

    @property
    @abstractmethod
    def distribution(self) -> str:
        """Its name in messages and headings, such as "binomial"."""

    @property
    def link(self) -> str:
        return "logit"

    @abstractmethod
    def read_outcome(self, design: Design, source: Source, like: Outcome | None) -> Outcome:
        """Refuse what the model cannot fit. In a refit, `like` is the outcome as read from more rows."""

    @abstractmethod
    def solve(self, problem: Problem) -> "Solution":
        """Find the maximum. The caller refuses one that did not converge, and gives any warnings."""

    def check_formula(self, formula: Terms) -> None:
        """Refuse terms that this model has no use for, or the lack of those that it needs."""
        if formula.strata:
            raise RglmError(
                "strata() marks matched sets, which this model cannot condition on. Use clogit() with the "
                "same formula, or adjust for a few large strata with factor()."
            )

    def check_random_effects(self, formula: Terms) -> None:
        """The same for terms such as (1 | id). It is asked before any column is read."""
        refuse_random_effects(formula)

    def choose_errors(self, vcov: str | None, frame: Frame, outcome: Outcome) -> Errors:
        return Errors(vcov) if vcov else default_errors(frame, outcome, counts_people=True)

    def contains(self, smaller: "ModelKind") -> bool:
        """Whether a fit of that kind, with fewer terms, is a special case of one of this kind."""
        return self == smaller

    def in_each_level(self, factor: str) -> "ModelKind":
        """For terms that are all crossed with this factor: with any other parameters crossed too."""
        return self

    def why_unsolved(self, problem: Problem) -> str:
        """The end of the error for a search that did not converge."""
        return "the likelihood seems to have no maximum for these data. Look for extreme offsets."


@dataclass(frozen=True, eq=False)
class Solution(ABC):
    """A kind of model at its maximum. `rows` are those of the problem, in working coordinates."""

    kind: ModelKind
    design: Design
    rows: Rows
    maximum: Maximum

    # Its parameters, and what they mean.

    @cached_property
    def parameters(self) -> ParameterMap:
        return ParameterMap(self.rows.encoder.column_map, self.design.names)

    @property
    def scale(self) -> Scale | None:
        return Scale.ODDS_RATIO

    def method(self, scale: Scale, variance: Variance) -> str | None:
        """A table's sentence on the model, perhaps empty. None if the coefficients are not on `scale`."""
        return "" if scale is self.scale else None

    @property
    def observations(self) -> int:
        """R's nobs."""
        return self.rows.outcome.count

    @property
    def size_for_correction(self) -> float | None:
        """The rows of a linear model whose likelihood ratios are as much too large, for small subgroups.

        None if they are near enough right, and R's numbers are kept.
        """
        return None

    @property
    def effective_events(self) -> float:
        """The events of a logistic model with as much information. With few, tests do not keep their size."""
        outcome = self.rows.outcome
        if outcome.nature == "proportion":
            return min(outcome.total, outcome.weight - outcome.total)
        return outcome.total if outcome.nature == "count" else inf

    def seen(self, rows: Rows) -> Rows:
        """The rows as the likelihood uses them. A conditional one ignores sets without a case or control."""
        return rows

    # Its likelihood.

    @property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.maximum)

    @property
    def goodness(self) -> "Solution | Lacks":
        """Where to read the deviance, log-likelihood and AIC: here, unless they mean nothing for it."""
        return self

    @property
    def deviance(self) -> float:
        return max(float(self.maximum.deviance), 0.0)

    @cached_property
    def null_deviance(self) -> float:
        """Without any term but the intercept and the offset."""
        return self.deviance + self._rise_without_terms(self.maximum)

    @property
    def log_likelihood(self) -> float:
        return -self.deviance / 2

    @property
    def dispersion(self) -> float:
        return 1.0

    @property
    def parameter_count(self) -> int:
        """How many parameters the AIC counts."""
        return self.parameters.size + len(self.nuisance)

    @property
    def aic(self) -> float:
        return -2 * self.log_likelihood + 2 * self.parameter_count

    @property
    def df_residual(self) -> int:
        return self.observations - self.parameters.size

    @property
    def df_null(self) -> int:
        return self.df_residual + len(self.parameters.equations) * (
            self.parameters.columns.rank - self.design.intercept
        )

    @property
    def nuisance(self) -> Mapping[str, float]:
        """Parameters that were estimated outside θ. Sub-models hold them, and deviances depend on them."""
        return {}

    @property
    def holding_nuisance(self) -> ModelKind:
        """The kind of model with the `nuisance` parameters fixed at their estimates."""
        return self.kind

    def comparable(self, smaller: ModelKind) -> ModelKind:
        """The kind that a smaller model must be fitted as, for its deviance to compare with this one's."""
        return smaller

    def log_likelihood_falls(self, rises: Floats) -> Floats:
        """How far −2 log-likelihood moves in neighbouring models whose deviances are higher by `rises`."""
        return self.likelihood.scaled(rises)

    def with_dispersion(self, dispersion: float) -> "Solution | None":
        """With a dispersion that is taken as known, if the model has one."""
        return None

    # Its variance.

    def variance(self, errors: Errors) -> Variance:
        if errors is not Errors.MODEL:
            return empirical_variance(self.rows, self.required_scores(), errors)
        likelihood = self.likelihood
        return Variance(covariance=self.maximum.covariance * likelihood.dispersion, df=likelihood.df)

    @property
    def scores(self) -> Scores | Lacks:
        """For robust, clustered and survey errors."""
        return Lacks("This model has only its own standard errors.")

    @property
    def unit_scores(self) -> Scores:
        """Those behind its robust or survey errors. They may mean something only when summed by cluster."""
        return self.required_scores()

    def required_scores(self) -> Scores:
        if isinstance(scores := self.scores, Lacks):
            raise RglmError(scores.reason)
        return scores

    @property
    def overdispersion(self) -> str | None:
        """What to tell the user, if the outcome clearly varies more than the model's own errors assume."""
        return None

    def overdispersion_in(self, columns: Sequence[int]) -> str | None:
        """The same, if it harms the coefficients of these columns."""
        return self.overdispersion

    @property
    def refuses_overdispersion(self) -> bool:
        """Whether a table is then refused, and not only warned of."""
        return True

    # Its rows.

    @property
    def means(self) -> Means | Lacks:
        """For predictions and standardisation."""
        return Lacks("It has no fitted means.")

    @property
    def fitted_rows(self) -> FittedRows | Lacks:
        """For residuals."""
        return Lacks("Its outcome has no single mean and variance, so its rows have no residuals.")

    @property
    def independent_rows(self) -> FittedRows | Lacks:
        """For leverages, and the measures of influence that rest on them."""
        return self.fitted_rows

    @property
    def cluster_effects(self) -> ClusterEffects | Lacks:
        return Lacks("It has no random effects. glmer() fits those.")

    # Its words.

    @abstractmethod
    def describe(self, estimates: Estimates, missing: list[str], *, brief: bool) -> list[str]:
        """The lines under the coefficients: of its summary or, if `brief`, of the printed fit.

        `missing` are the lines that count incomplete rows.
        """

    @property
    def remarks(self) -> tuple[str, ...]:
        """Warnings of its own, beside those of aliasing, separation and boundaries."""
        return ()

    @property
    def footnotes(self) -> tuple[str, ...]:
        """How this fit departs from its `method`, for a table of subgroups."""
        return ()

    @property
    def separation_remedy(self) -> str:
        """The end of the warning of separation, after "Merge sparse levels, or"."""
        return "drop the term"

    def field(self, name: str, estimates: Estimates) -> object:
        """The public field of this name, such as `theta`. None if this kind has no such field."""
        return None

    def _rise_without_terms(self, maximum: Maximum) -> float:
        terms = self.parameters.omitting(range(self.design.intercept, len(self.design.names)))
        return float(Likelihood(maximum).under(terms, maximum.neutral).rise)
