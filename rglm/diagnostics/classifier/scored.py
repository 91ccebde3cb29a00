"""The people whom a model classifies: their predicted risks, and how many at each risk were cases."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from rglm.arrays import Bools, Floats, Ints
from rglm.data.values import Columns
from rglm.design.frame import Frame, incomplete
from rglm.engine.rows.outcome import Outcome, multiply
from rglm.errors import RglmError, listing, warn
from rglm.fit.fit import Fit
from rglm.fit.require import means_of, own_frame_of
from rglm.prediction.forecast import Forecast
from rglm.prediction.predict import check_newdata, require_classes
from rglm.variance.robust.clusters import is_clustered
from rglm.variance.survey.design import SurveyDesign

# Equal rows can get risks that differ by rounding, and must still tie.
_SAME_RISK = 1e-12


@dataclass(frozen=True)
class Dependence:
    """How rows depend on each other: the variance of a sum over them, and its degrees of freedom."""

    name: str
    df: float
    variance_of_sum: Callable[[Floats], float]


@dataclass(frozen=True)
class Scored:
    """`cases` and `controls` are what each row of `frame` stands for, with its trials, weights and freq.

    `sampling` is the part of that which is a sampling weight, not a number of people. `dependence` is
    None for independent rows. `notes` are what a reader must know of how new data were used.
    """

    frame: Frame
    risk: Floats
    cases: Floats
    controls: Floats
    sampling: Floats | None
    dependence: Dependence | None
    notes: tuple[str, ...]

    def ranked(self) -> "Ranked":
        order = np.argsort(self.risk)
        risk = self.risk[order]
        is_first = np.r_[True, np.diff(risk) > _SAME_RISK * np.abs(risk[1:])]
        cases, controls = self.cases[order], self.controls[order]
        if not is_first.all():
            firsts = np.flatnonzero(is_first)
            risk = risk[firsts]
            cases, controls = np.add.reduceat(cases, firsts), np.add.reduceat(controls, firsts)
        return Ranked(risk, cases, controls, order, is_first)


@dataclass(frozen=True)
class Ranked:
    """The distinct risks in rising order, with the cases and controls at each."""

    risk: Floats
    cases: Floats
    controls: Floats
    order: Ints
    is_first: Bools

    def places(self) -> Ints:
        """Where each row's risk is in `risk`."""
        places = np.empty_like(self.order)
        places[self.order] = self.is_first.cumsum() - 1
        return places


def score(model: Fit, newdata: object, function: str) -> Scored:
    """The rows of the fit, or the usable rows of `newdata`, which must hold the outcome."""
    means_of(model, function)
    require_classes(model, f"{function}()")
    outcome, forecast = model.rows.outcome, Forecast.of(model, response=True)
    if newdata is None:
        own_frame_of(model, function)
        frame, risk, omitted = model.rows.frame, forecast.of_fit(model)[0], 0
    else:
        frame, risk, omitted = _new_rows(model, forecast, newdata)
    share, trials = outcome.values(frame)
    sampled = frame.weights is not None and not model.weights_are_people
    people = trials if sampled else multiply(trials, frame.weights)
    if not (newdata is None and outcome.binary):
        _check_outcome(outcome, frame, share, people, function)
    size = multiply(multiply(trials, frame.weights), frame.freq)
    cases, controls = (share, 1 - share) if size is None else (share * size, (1 - share) * size)
    if not outcome.binary and not sampled:
        cases, controls = np.rint(cases), np.rint(controls)
    sampling = frame.weights if sampled else None
    if newdata is None:
        return Scored(frame, risk, cases, controls, sampling, _dependence(model, cases + controls), ())
    notes = [f"Incomplete or undetermined rows left out: {omitted:,}."] if omitted else []
    if is_clustered(model.rows):
        notes.append("The model has clusters, but the new rows are taken as independent.")
    return Scored(frame, risk, cases, controls, sampling, None, tuple(notes))


def _dependence(model: Fit, sizes: Floats) -> Dependence | None:
    if model.survey is not None:
        return Dependence(
            "the survey's design",
            model.df_residual,
            partial(_over_design, model.survey, model.frame.in_memory().positions),
        )
    if (clusters := model.rows.frame.groups.get("cluster")) is None:
        return None
    # HC2 and Satterthwaite's df for a mean. With G equal clusters they come to G / (G − 1) and G − 1.
    shares = np.bincount(clusters, sizes) / sizes.sum()
    growth = 1 / (1 - shares).clip(1e-6)
    pulls = shares**2 * growth
    df = float(1 / (shares @ shares + pulls.sum() ** 2 - pulls @ pulls))
    name = f"{np.count_nonzero(shares):,} clusters"
    return Dependence(name, df, partial(_over_clusters, clusters, growth))


def _over_design(survey: SurveyDesign, positions: Ints, values: Floats) -> float:
    return float(survey.covariance_within(positions, values[:, None])[0, 0])


def _over_clusters(clusters: Ints, growth: Floats, values: Floats) -> float:
    return float(np.bincount(clusters, values) ** 2 @ growth)


def _new_rows(model: Fit, forecast: Forecast, newdata: object) -> tuple[Frame, Floats, int]:
    if model.survey is not None:
        raise RglmError(
            "A survey model's weights and design are not known for new rows. Leave newdata out, or use "
            'predict(m, newdata, type="response").'
        )
    check_newdata(newdata)
    unknown = {role for role, node in model.design.arguments.items() if node is None}
    if "freq" in unknown:
        raise RglmError(
            "The model's freq= was given as an array, so it is not known for new rows. Make it a column of "
            'both tables, and fit with its name, as in freq="n".'
        )
    frame = model.design.frame(newdata, response=True)
    if "weights" in unknown:
        warn(
            "The model's weights= was given as an array, so the rows of newdata are not weighted. To weight "
            'them, make it a column of both tables, and fit with its name, as in weights="w".'
        )
    for role, values in (("weights", frame.weights), ("freq", frame.freq)):
        if values is not None and (values < 0).any():
            raise RglmError(
                f"{role} is negative in newdata ({_shown(values[values < 0])}). Correct those rows."
            )
    risk, missing = forecast(frame)[0], incomplete(frame)
    usable = np.flatnonzero(~missing & ~np.isnan(risk))
    if not len(usable):
        raise RglmError("No row of newdata has both an outcome and a prediction. Look for missing values.")
    if undetermined := np.count_nonzero(~missing) - len(usable):
        warn(
            f"The model does not determine the risk in {undetermined:,} complete rows of newdata, which are "
            f"left out; predict() shows them as NaN. {' '.join(model.remarks)}"
        )
    omitted = frame.size - len(usable)
    return (frame[usable], risk[usable], omitted) if omitted else (frame, risk, 0)


def _check_outcome(
    outcome: Outcome, frame: Frame, share: Floats, people: Floats | None, function: str
) -> None:
    counts = frame.response.values if isinstance(frame.response, Columns) else share
    if (counts < 0).any() or (share > 1).any():
        odd = counts[counts < 0] if (counts < 0).any() else share[share > 1]
        raise RglmError(
            f"The outcome {outcome.name} has values in newdata that no count of cases gives ({_shown(odd)}). "
            "Code it as in the fit, and make codes for missing values missing."
        )
    cases = share if people is None else share * people
    if (fractional := np.abs(cases - np.rint(cases)) > 1e-3).any():
        raise RglmError(
            f"{function}() counts cases, and {outcome.name} gives numbers of cases that are not whole "
            f"({_shown(cases[fractional])}). Give the denominators as "
            "weights=, or write cbind(events, others) ~ ..."
        )


def _shown(values: Floats) -> str:
    return listing([f"{value:g}" for value in np.unique(values)], 4)
