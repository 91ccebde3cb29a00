"""Which standard errors a fit gets. They are chosen once, and every refit inherits the choice."""

from rglm.design.frame import Frame
from rglm.engine.rows.outcome import Outcome
from rglm.engine.rows.rows import Rows
from rglm.errors import RglmError, require_choice
from rglm.variance.robust.clusters import is_clustered
from rglm.variance.robust.hc2 import robust_variance
from rglm.variance.robust.sandwich import TYPES, sandwich_variance
from rglm.variance.scores import Scores
from rglm.variance.variance import Errors, Variance


def check_vcov(vcov: object) -> None:
    require_choice("vcov", vcov, (None, "model", "robust", *TYPES))


def default_errors(frame: Frame, outcome: Outcome, *, counts_people: bool) -> Errors:
    """The model's own errors, unless something known of the data defeats them.

    `frame` shows which arguments were given, and need have no rows. With `counts_people` the model's own
    errors would take a unit of weight for a person.
    """
    if outcome.weights == "whole" and counts_people and frame.freq is None:
        raise RglmError(
            f"The weights are whole numbers, which can mean two things with very different errors for "
            f"{outcome.name}. If each is a number of identical people, write freq= in place of weights=. "
            'If they are sampling or inverse-probability weights, add vcov="robust". '
            '(vcov="model" gives R\'s errors, which take them as people or as denominators.)'
        )
    # No variance but the binomial's is that of a 0/1 outcome, unless it ends a length of follow-up.
    wrong_variance = outcome.binary and outcome.nature != "proportion" and frame.offset is None
    if "cluster" in frame.groups or outcome.weights in ("whole", "fractional") or wrong_variance:
        return Errors.ROBUST
    return Errors.MODEL


def empirical_variance(rows: Rows, scores: Scores, errors: Errors) -> Variance:
    """From the spread of the scores, by cluster if the rows have clusters."""
    if errors is Errors.ROBUST:
        return robust_variance(rows, scores)
    return sandwich_variance(rows, scores, errors, by_cluster=is_clustered(rows))
