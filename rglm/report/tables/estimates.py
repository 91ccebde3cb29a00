"""The tables of estimates: one function for each measure, all with the same arguments."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec

from rglm.effects.comparisons import measures
from rglm.effects.comparisons.measures import Measure
from rglm.effects.comparisons.results import as_frame
from rglm.effects.comparisons.series import find_series
from rglm.effects.exposures.request import Request, read_request
from rglm.inference.overdispersion import refuse_overdispersion
from rglm.report.tables.estimates_layout import EstimatesLayout, without_repeated_crude
from rglm.report.tables.table import ForestPlot, JournalTable

Arguments = ParamSpec("Arguments")


def _taking(
    read: Callable[Arguments, Request],
) -> Callable[[Callable[[Request], JournalTable]], Callable[Arguments, JournalTable]]:
    """Give a function of a request the arguments of `read`, for help(), editors and type checkers alike."""
    signature = inspect.signature(read).replace(return_annotation=JournalTable)

    def decorate(build: Callable[[Request], JournalTable]) -> Callable[Arguments, JournalTable]:
        @functools.wraps(build)
        def function(*models: Arguments.args, **options: Arguments.kwargs) -> JournalTable:
            try:
                signature.bind(*models, **options)
            except TypeError as error:
                raise TypeError(f"{build.__name__}() {error}") from None
            return build(read(*models, **options))

        vars(function)["__signature__"] = signature
        return function

    return decorate


def _table(measure: Measure, request: Request) -> JournalTable:
    analyses = [measure.analysis(model, request.ci) for model in request.models]
    for model, screen in zip(request.models, request.screens, strict=True):
        if screen is None:  # Otherwise the model is not shown, and each term's own fit is checked.
            refuse_overdispersion(model, request.include)
    series = find_series(analyses, request, measure.null)
    layout = EstimatesLayout(without_repeated_crude(series), measure, request)
    title = measure.heading(request.level, in_full=True)
    grid = layout.grid()
    plot = ForestPlot(
        grid, f"{title}\n{layout.comparison}".strip(), measure.heading(request.level), measure.null
    )
    return JournalTable(grid, as_frame(series, of_subgroups=bool(request.by)), request.style, plot)


@_taking(read_request)
def odds_ratios(request: Request) -> JournalTable:
    """A journal table of odds ratios from one or more logistic models.

    Each level is compared with its reference, whatever contrasts the fit used. A variable in an
    interaction is shown in each stratum of its modifier, and one that enters non-linearly at values.
    Clearly overdispersed counts are refused, until a quasi family, `glm_nb` or a `vcov` is chosen.

    Parameters
    ----------
    *models
        Fits with the logit link. Several stand side by side. The result of `add_each` may take a fit's
        place, and shows its added terms.
    crude : bool
        Add each variable's unadjusted estimate, fitted on the adjusted model's rows unless `rows="own"`.
    include : str or list of str
        The variables to show, in order. Here and below, "race" stands for `factor(race)`.
    labels, levels : dict
        Names for variables, `{"race": "Race"}`, and for levels, `{"race": {1: "White"}}`.
    reference : dict
        Another reference level, `{"race": 2}`.
    per : dict
        The step of a numeric variable, `{"age": 10}`. With the label "Age (years)", the row reads
        "Age, per 10 years".
    at : dict
        The values at which to show a numeric variable, the first being the reference, or to hold it
        where it is a modifier: `{"bmi": [22, 18, 30]}`. The default is the quartiles. A date is written
        as "2020-12-31".
    by : str or list of str
        Columns, or expressions such as "age >= 65", within whose levels the model is refitted, after
        a row for everyone. The p-value for interaction tests that the subgroups' estimates are equal.
    trend : str, list of str, dict or True
        The variables that get a p-value for trend across their levels. A dict gives each one's scores, or
        "median" for the medians within a `cut`: `{"dose": [0, 5, 20], "bmi": "median"}`. True stands for
        those in `include` that have three or more ordered levels.
    rows : "common" or "own"
        Models of the same people that lost different rows to missing values are refitted on the rows that
        they share. "own" keeps each model's rows, and gives each crude estimate all of its own.
    names : list of str
        The models' headings.
    title : str
        The caption.
    ci : "profile" or "wald"
        Profile-likelihood intervals with likelihood-ratio tests, or Wald intervals with Wald tests. The
        default is "profile" where the model has a likelihood with a known dispersion.
    level : float
        The confidence level.
    style : "jama", "nejm", "lancet" or Style
        The default is "jama".
    data : table
        Where to find the columns of `by`, if the model no longer has its table. For a pooled fit, a
        list of the imputed tables.

    Returns
    -------
    JournalTable
        It prints, renders in a notebook, and has `.save(path)` and `.to_frame()`.

    Notes
    -----
    In `to_frame()`, `p_value` is the line's and `p_term` the whole variable's. Under `by` it holds the
    subgroups alone. Steps of dates and durations are in days.

    The test for interaction leaves out, and names, a subgroup with no events or one value of the exposure;
    with an infinite estimate, if the test is Wald's; or with under 2 events or non-events for each slope,
    where the likelihood ratio would reject in 12% of studies or more. A subgroup with under 4 matched cases
    for each slope is left out too, and has no profile interval. A matched set that spans subgroups is split,
    and a curve is NE at values that a subgroup does not reach.

    Examples
    --------
    >>> m = glm("low ~ smoke + factor(race) + lwt", binomial, load_data("birthwt"))
    >>> table = odds_ratios(m, crude=True, per={"lwt": 10}, labels={"lwt": "Weight, lb"})
    >>> table.save("table2.docx")
    >>> table.to_frame().query("term == 'smoke' and not reference")[["model", "estimate"]].round(2)
          model  estimate
    1     Crude      2.02
    7  Adjusted      2.89
    """
    return _table(measures.ODDS_RATIO, request)


@_taking(read_request)
def risk_ratios(request: Request) -> JournalTable:
    """A journal table of risk ratios; the arguments are those of `odds_ratios`.

    They come from a log-binomial model, from a Poisson model of a 0/1 outcome with robust errors, or
    from a logistic model by standardisation. None applies to a case-control sample.

    Examples
    --------
    >>> m = glm("low ~ smoke + ui", binomial(link="log"), load_data("birthwt"))
    >>> risk_ratios(m, include="smoke").to_frame().estimate.round(2).tolist()
    [1.0, 1.53]
    """
    return _table(measures.RISK_RATIO, request)


@_taking(read_request)
def rate_ratios(request: Request) -> JournalTable:
    """A journal table of rate ratios from count models; the arguments are those of `odds_ratios`.

    The offset is the logarithm of person-time. One that seems to lack its log() is refused.

    Examples
    --------
    >>> counts = {"exposed": [0, 1], "events": [10, 30], "years": [1000, 1500]}
    >>> m = glm("events ~ exposed + offset(log(years))", poisson, counts)
    >>> rate_ratios(m).to_frame().estimate.round(2).tolist()
    [1.0, 2.0]
    """
    return _table(measures.RATE_RATIO, request)


@_taking(read_request)
def risk_differences(request: Request) -> JournalTable:
    """A journal table of risk differences; the arguments are those of `odds_ratios`.

    They come from a binomial model with the identity link, or from a logistic model by standardisation.
    The table shows percentage points, and `to_frame` gives proportions.

    Examples
    --------
    >>> m = glm("low ~ smoke", binomial(link="identity"), load_data("birthwt"))
    >>> risk_differences(m).to_frame().estimate.round(3).tolist()
    [0.0, 0.153]
    """
    return _table(measures.RISK_DIFFERENCE, request)


@_taking(read_request)
def mean_differences(request: Request) -> JournalTable:
    """A journal table of mean differences from linear models; the arguments are those of `odds_ratios`.

    Examples
    --------
    >>> m = glm("bwt ~ smoke", gaussian, load_data("birthwt"))
    >>> mean_differences(m).to_frame().estimate.round().tolist()
    [0.0, -284.0]
    """
    return _table(measures.MEAN_DIFFERENCE, request)


@_taking(read_request)
def mean_ratios(request: Request) -> JournalTable:
    """A journal table of ratios of means, from a log link on measurements such as costs.

    They are ratios of arithmetic means. The arguments are those of `odds_ratios`.

    Examples
    --------
    >>> m = glm("bwt ~ smoke", Gamma(link="log"), load_data("birthwt"))
    >>> mean_ratios(m).to_frame().estimate.round(2).tolist()
    [1.0, 0.91]
    """
    return _table(measures.MEAN_RATIO, request)
