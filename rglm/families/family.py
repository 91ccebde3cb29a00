"""A family is a record: a link, a variance, and what is known of the dispersion and the density."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf, isfinite
from numbers import Real

from rglm.arrays import Floats
from rglm.caching import cached_property
from rglm.errors import RglmError, require_choice
from rglm.families import densities
from rglm.families.links import LINKS, Link, find_link
from rglm.families.variances import VARIANCES, NegativeBinomialVariance, VarianceFunction


@dataclass(frozen=True, repr=False)
class Family:
    """An outcome's distribution. Call it to choose a link: `binomial(link="log")`.

    `density` is None for a quasi family. `extra_parameters` counts what AIC charges for beside the
    coefficients.
    """

    name: str
    link: Link
    variance: VarianceFunction
    fixed_dispersion: bool = False
    density: Callable[[densities.Observed], Floats] | None = field(default=None, compare=False)
    extra_parameters: int = 0

    def __call__(self, link: str | None = None) -> "Family":
        found = self.link if link is None else find_link(link)
        return self if found is self.link else replace(self, link=found)

    @property
    def models_proportions(self) -> bool:
        return self.variance.means == (0, 1)

    @property
    def models_counts(self) -> bool:
        return self.variance.closed and not self.models_proportions

    @property
    def allows_zero(self) -> bool:
        """Costs can be zero, and a quasi family with variance μ² takes them although a gamma does not."""
        return self.variance.closed or (self.density is None and self.variance == VARIANCES["mu^2"])

    @property
    def canonical(self) -> bool:
        """Whether the observed information is the expected information."""
        return self.link.name == self.variance.canonical_link

    @property
    def concave(self) -> bool:
        """Whether the log-likelihood is concave whatever the data, and so has no second maximum."""
        if self.link.power is None:
            return self.models_proportions and not self.link.heavy_tails
        low, high = self.variance.concave_powers
        return low <= self.link.power <= high

    @cached_property
    def means(self) -> tuple[float, float]:
        """The range of the fitted mean."""
        (low, high), (link_low, link_high) = self.variance.means, self.link.means
        return max(low, link_low), min(high, link_high)

    @cached_property
    def predictors(self) -> tuple[float, float]:
        """The range of the linear predictor."""
        if self.means == (-inf, inf):
            return self.means
        low, high = sorted(map(self.link.at, self.means))
        return low, high

    @cached_property
    def edges(self) -> tuple[tuple[float, float], ...]:
        """Each (mean, η) at an end of the range that an outcome can equal.

        A finite η there is a boundary that the maximum can lie on. An infinite η allows separation.
        """
        ends = [mean for mean in self.variance.means if isfinite(mean)] if self.variance.closed else []
        return tuple((mean, self.link.at(mean)) for mean in ends)

    def mean_and_rest(self, eta: Floats) -> tuple[Floats, Floats]:
        """μ and 1 − μ."""
        mean = self.link.mean(eta)
        return mean, self.rest(eta, mean)

    def rest(self, eta: Floats, mean: Floats) -> Floats:
        """1 − μ for proportions. No other variance reads it, so the rest get μ as a placeholder."""
        return self.link.complement(eta, mean) if self.models_proportions else mean

    def as_call(self) -> str:
        """As it would be written in a call, without what goes by default."""
        usual = _NAMED.get(self.name, self(link="log"))
        options = [] if self.link is usual.link else [f'link = "{self.link.name}"']
        if self.variance != usual.variance:
            options += [f'variance = "{name}"' for name, known in VARIANCES.items() if known == self.variance]
        return f"{self.name}({', '.join(options)})" if options else self.name

    def __repr__(self) -> str:
        return f"Family: {self.name}\nLink function: {self.link.name}"


binomial = Family("binomial", LINKS["logit"], VARIANCES["mu(1-mu)"], True, densities.binomial_density)
poisson = Family("poisson", LINKS["log"], VARIANCES["mu"], True, densities.poisson_density)
gaussian = Family("gaussian", LINKS["identity"], VARIANCES["constant"], False, densities.gaussian_density, 1)
Gamma = Family("Gamma", LINKS["inverse"], VARIANCES["mu^2"], False, densities.gamma_density, 1)
inverse_gaussian = Family(
    "inverse_gaussian", LINKS["1/mu^2"], VARIANCES["mu^3"], False, densities.inverse_gaussian_density, 1
)
quasibinomial = Family("quasibinomial", LINKS["logit"], VARIANCES["mu(1-mu)"])
quasipoisson = Family("quasipoisson", LINKS["log"], VARIANCES["mu"])


def _document(family: Family, docstring: str) -> None:
    """Give a family its own docstring for `help`, which would otherwise show the class's."""
    object.__setattr__(family, "__doc__", docstring)


_document(
    binomial,
    """Yes or no, `cbind(events, others)`, or a proportion with its trials as `weights`.

    The link is logit, unless you call it: `binomial(link="log")`.

    Examples
    --------
    >>> m = glm("low ~ smoke", binomial, load_data("birthwt"))
    >>> round(float(exp(coef(m))["smoke"]), 2)
    2.02
    """,
)
_document(
    poisson,
    """Counts, or rates with log person-time as the offset.

    The link is log, unless you call it: `poisson(link="identity")`.

    Examples
    --------
    >>> m = glm("ptl ~ smoke", poisson, load_data("birthwt"))
    >>> round(float(exp(coef(m))["smoke"]), 2)
    2.55
    """,
)
_document(
    gaussian,
    """Measurements with a constant variance: the linear model.

    The link is identity, unless you call it: `gaussian(link="log")`.

    Examples
    --------
    >>> m = glm("bwt ~ smoke", gaussian, load_data("birthwt"))
    >>> round(float(coef(m)["smoke"]), 1)
    -283.8
    """,
)
_document(
    Gamma,
    """Positive measurements whose variance is proportional to μ², such as costs.

    The link is inverse, unless you call it: `Gamma(link="log")`.

    Examples
    --------
    >>> m = glm("bwt ~ smoke", Gamma(link="log"), load_data("birthwt"))
    >>> round(float(exp(coef(m))["smoke"]), 2)
    0.91
    """,
)
_document(
    inverse_gaussian,
    """Positive measurements whose variance is proportional to μ³.

    The link is 1/mu^2, unless you call it: `inverse_gaussian(link="log")`.

    Examples
    --------
    >>> m = glm("bwt ~ smoke", inverse_gaussian(link="log"), load_data("birthwt"))
    >>> round(float(exp(coef(m))["smoke"]), 2)
    0.91
    """,
)
_document(
    quasibinomial,
    """As binomial, with the dispersion estimated; there is no AIC.

    The link is logit, unless you call it: `quasibinomial(link="log")`.

    Examples
    --------
    >>> m = glm("low ~ smoke", quasibinomial, load_data("birthwt"))
    >>> round(float(exp(coef(m))["smoke"]), 2)
    2.02
    """,
)
_document(
    quasipoisson,
    """As poisson, with the dispersion estimated; there is no AIC.

    The link is log, unless you call it: `quasipoisson(link="identity")`.

    Examples
    --------
    >>> m = glm("ptl ~ smoke", quasipoisson, load_data("birthwt"))
    >>> round(float(exp(coef(m))["smoke"]), 2)
    2.55
    """,
)


def quasi(link: str = "identity", variance: str = "constant") -> Family:
    """A family given by its link and its variance: "constant", "mu(1-mu)", "mu", "mu^2" or "mu^3".

    Examples
    --------
    >>> m = glm("bwt ~ smoke", quasi(link="log", variance="mu"), load_data("birthwt"))
    >>> round(float(exp(coef(m))["smoke"]), 3)
    0.907
    """
    require_choice("variance", variance, VARIANCES)
    return Family("quasi", find_link(link), VARIANCES[variance])


def negative_binomial(theta: float, link: str = "log") -> Family:
    """Counts with variance μ + μ²/theta, for a known `theta`. `glm_nb` estimates it.

    Examples
    --------
    >>> glm("ftv ~ age", negative_binomial(2), load_data("birthwt")).family
    Family: Negative Binomial(2)
    Link function: log
    """
    if not isinstance(theta, Real) or not 0 < float(theta) < inf:
        raise RglmError(f"theta must be a positive number, not {theta!r}. To estimate it, use glm_nb().")
    return Family(
        f"Negative Binomial({round(float(theta), 4):.10g})",
        find_link(link),
        NegativeBinomialVariance(float(theta)),
        density=partial(densities.negative_binomial_density, float(theta)),
    )


_NAMED = {
    family.name: family
    for family in (binomial, poisson, gaussian, Gamma, inverse_gaussian, quasibinomial, quasipoisson, quasi())
}


def find_family(family: object) -> Family:
    """The family that a `family=` argument names."""
    if isinstance(family, Family):
        return family
    if isinstance(family, str):
        name = family.replace(".", "_")
        require_choice("family", name, _NAMED)
        return _NAMED[name]
    if family is quasi:
        return quasi()
    if family is negative_binomial:
        raise RglmError("negative_binomial needs its theta, as in negative_binomial(2). Or use glm_nb().")
    if isinstance(family, dict) or hasattr(family, "columns"):
        raise RglmError(
            "glm's second argument is the family, but it was given a table. "
            "Name the table with data=, as in glm(formula, family=binomial, data=df)."
        )
    raise RglmError(f"family={family!r} is not one of rglm's families. Use one of {', '.join(_NAMED)}.")
