"""`ipw`: weights that balance an exposure's groups, from a model of that exposure."""

from typing import Literal

import numpy as np
import pandas as pd

from rglm.arrays import Floats, Ints
from rglm.engine.rows.rows import Block
from rglm.errors import RglmError, listing, plural, require_choice, warn
from rglm.fit.fit import Fit
from rglm.fit.means import Predictors
from rglm.fit.require import means_of, own_frame_of

# A fit on a boundary stops a little short of 0 or 1.
_CERTAIN = 1e-8
# A weight is extreme at this many times the mean of its group.
_EXTREME = 10


def ipw(model: Fit, estimand: Literal["ATE", "ATT", "overlap"] = "ATE") -> "pd.Series[float]":
    """Inverse-probability weights, for `weights=` in a model of the outcome or in `table_one`.

    It warns of weights over 10 times their group's mean, and refuses a propensity of 0 or 1.

    Parameters
    ----------
    model
        A fit whose outcome is the exposure: two groups, or the categories of `multinom` or `polr`.
    estimand
        Whom the weighted groups resemble. "ATE": everyone, with stabilised weights. "ATT": the exposed.
        "overlap": those who could well have been in any group.

    Returns
    -------
    Series
        With the data's index, and NaN for rows that the model left out. `attrs["effective_size"]` has
        each group's effective sample size.

    Examples
    --------
    >>> df = load_data("birthwt")
    >>> w = ipw(glm("smoke ~ age + lwt + factor(race)", binomial, df))
    >>> round(float(exp(coef(glm("low ~ smoke", binomial, df, weights=w)))["smoke"]), 2)
    2.05
    """
    frame = own_frame_of(model, "ipw").in_memory()
    require_choice("estimand", estimand, ("ATE", "ATT", "overlap"))
    names, groups, chances = _propensities(model)
    if (certain := np.flatnonzero(~(chances > _CERTAIN).all(axis=0))).size:
        raise RglmError(
            f"The propensity of {model.rows.outcome.name} is 0 or 1 in {plural(len(certain), 'row')} "
            f"({listing(frame.index[certain], 10)}): nobody like them is in another group, so no weights can "
            "balance them. Leave them out with subset=, or merge the sparse levels that single them out."
        )
    people = model.rows.per_row(lambda block: block.weighted(np.ones(block.frame.size)))
    if estimand == "ATE":
        targets = (np.bincount(groups, people) / people.sum())[groups]
    elif estimand == "overlap":
        targets = 1 / (1 / chances).sum(axis=0)
    elif len(names) == 2:
        targets = chances[1]
    else:
        raise RglmError(
            f'"ATT" needs one exposed group, and {model.rows.outcome.name} has {listing(names)}. Use "ATE" '
            'or "overlap", or fit two of the groups with subset=.'
        )
    weights = targets / chances[groups, np.arange(len(groups))]
    sizes = _effective_sizes(model, weights, groups, people)
    totals = np.bincount(groups, people * weights) / np.bincount(groups, people)
    if (extreme := np.flatnonzero((relative := weights / totals[groups]) > _EXTREME)).size:
        counts = np.bincount(groups, frame.contents.freq)
        effective = [
            f"{size:,.0f} of {count:,.0f} ({name})"
            for size, count, name in zip(sizes, counts, names, strict=True)
        ]
        warn(
            f"The weights are extreme in {plural(len(extreme), 'row')} "
            f"({listing(frame.index[extreme[np.argsort(-relative[extreme])]], 5)}): up to "
            f"{relative.max():,.0f} times their group's mean. The effective sample size is "
            f"{listing(effective)}. Check the overlap of the groups, restrict the study, or use "
            'estimand="overlap".'
        )
    padded = np.full(len(frame.table_index), np.nan)
    padded[frame.positions] = weights
    result = pd.Series(padded, index=frame.table_index, name="ipw")
    result.attrs["effective_size"] = dict(zip(names, sizes.tolist(), strict=True))
    return result


def _propensities(model: Fit) -> tuple[list[str], Ints, Floats]:
    """The groups' names, each row's group, and a row of chances for each group."""
    outcome, means = model.rows.outcome, means_of(model, "ipw")
    categories = outcome.categories
    if categories is None and not (outcome.binary and outcome.nature == "proportion"):
        raise RglmError(
            f"ipw() needs a model of the exposure with a row for each person, as in "
            f'glm("exposed ~ age + sex", binomial, df). This one is a {model.kind.distribution} model of '
            f"{outcome.name}. For counted rows use freq=, and for several groups multinom()."
        )

    def of_block(block: Block) -> Floats:
        predictors = Predictors(block.x, block.frame, model.estimates)
        if categories is not None:
            return np.vstack([block.y, means.of_categories(predictors, len(categories.labels))])
        chance = means(predictors, 0).value
        return np.array([block.y, 1 - chance, chance])

    found = model.rows.per_row(of_block)
    names = ["unexposed", "exposed"] if categories is None else list(categories.labels)
    return names, found[0].astype(np.intp), found[1:]


def _effective_sizes(model: Fit, weights: Floats, groups: Ints, people: Floats) -> Floats:
    """Kish's, for each group. `people` are the model's own weights, times `freq`."""
    freq, combined = model.rows.frame.freq, weights * people
    squares = combined**2 if freq is None else combined**2 / freq
    return np.asarray(np.bincount(groups, combined) ** 2 / np.bincount(groups, squares))
