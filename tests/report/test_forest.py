from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from rglm import (
    RglmError,
    RglmWarning,
    binomial,
    forest,
    gaussian,
    glm,
    load_data,
    mean_differences,
    odds_ratios,
    table_one,
)

BIRTHS = load_data("birthwt")
MODEL = glm("low ~ smoke + factor(race) + lwt", binomial, BIRTHS)


def many_rows():
    generator = np.random.default_rng(2)
    data = pd.DataFrame({"y": generator.integers(0, 2, 2000), "site": generator.integers(0, 40, 2000)})
    return odds_ratios(glm("y ~ factor(site)", binomial, data), ci="wald")


@pytest.mark.parametrize(
    "table",
    [
        lambda: odds_ratios(MODEL, include="smoke"),
        lambda: odds_ratios(MODEL, crude=True, title="A title " * 20, labels={"lwt": "A $long$ label " * 9}),
        lambda: odds_ratios(MODEL, include="smoke", by=["ui", "race"], crude=True),
        lambda: mean_differences(glm("bwt ~ smoke * ui", gaussian, BIRTHS)),
        many_rows,
    ],
)
def test_no_text_overlaps_or_leaves_the_figure(table):
    figure = forest(table())
    FigureCanvasAgg(figure).draw()
    (axes,) = figure.axes
    texts = [*figure.texts, *axes.get_xticklabels(), axes.xaxis.label, *figure.legends]
    boxes = [text.get_window_extent().padded(-0.5) for text in texts] + [axes.bbox.padded(-0.5)]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1) for box in boxes)


def test_the_marks_stand_at_the_tables_numbers_on_a_log_axis():
    table = odds_ratios(MODEL, include="smoke")
    (axes,) = forest(table).axes
    drawn = [list(line.get_xdata()) for line in axes.lines]
    estimate, low, high = table.to_frame().loc[1, ["estimate", "conf_low", "conf_high"]]
    assert axes.get_xscale() == "log"
    assert drawn == [[1, 1], [1], [low, high], [estimate]]


def test_an_infinite_limit_is_an_arrow():
    with pytest.warns(RglmWarning, match="Separation"):
        model = glm("low ~ I(bwt < 1500)", binomial, BIRTHS)
    (axes,) = forest(odds_ratios(model)).axes
    assert [line.get_xdata()[0] for line in axes.lines if line.get_marker() == ">"] == [axes.get_xlim()[1]]


def test_text_stays_editable(tmp_path):
    figure = forest(odds_ratios(MODEL, labels={"smoke": "$50%_a$"}))
    figure.savefig(tmp_path / "a.svg")
    figure.savefig(tmp_path / "a.pdf")
    assert ">$50%_a$</text>" in (tmp_path / "a.svg").read_text("utf-8")
    assert b"/Type3" not in (tmp_path / "a.pdf").read_bytes()


@pytest.mark.parametrize("given", [MODEL, table_one("~ age", BIRTHS)])
def test_only_a_table_of_estimates_is_drawn(given):
    with pytest.raises(RglmError, match="odds_ratios"):
        forest(given)


def test_xlim_sets_the_ends_of_the_axis():
    table = odds_ratios(MODEL)
    (axes,) = forest(table, xlim=(0.25, 4)).axes
    assert axes.get_xlim() == (0.25, 4)
    assert 1 in axes.get_xticks()
    for ends in [(0, 4), (4, 0.25), (2, 4), 3, ("a", "b")]:
        with pytest.raises(RglmError, match="xlim must be"):
            forest(table, xlim=ends)


def test_a_figure_may_have_a_title_of_its_own():
    texts = {text.get_text() for text in forest(odds_ratios(MODEL, title="Table 2"), title="Figure 1").texts}
    assert texts & {"Table 2", "Figure 1"} == {"Figure 1"}


def test_balance_is_drawn_from_zero_against_a_tenth():
    (axes,) = forest(table_one("low ~ age + factor(race)", BIRTHS, weights="lwt")).axes
    assert axes.get_xlim()[0] == 0
    assert list(axes.lines[0].get_xdata()) == [0.1, 0.1]
