"""What holds for every plot that rglm makes."""

import gc
import io
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib import pyplot

import rglm

BIRTHS = rglm.load_data("birthwt").rename(index=lambda row: f"row\x02{row}")
BIRTHS["the\x07age"] = BIRTHS.age
BIRTHS.attrs["variable_labels"] = {"lwt": "Weight\x0b\x01(lb)", "low": "Low\x08"}
MODEL = rglm.glm("low ~ `the\x07age` + poly(lwt, 2) + smoke", rglm.binomial, BIRTHS)
PLOTS = {
    "forest": lambda: rglm.forest(
        rglm.odds_ratios(MODEL, MODEL, names=["A\x01", "B"], ci="wald", title="T\x0c2")
    ),
    "plot": lambda: rglm.plot(MODEL, [1, 5]),
    "roc": lambda: rglm.roc(MODEL).plot(),
    "calibration": lambda: rglm.hosmer_lemeshow(MODEL).plot(),
    "boundary": lambda: rglm.decision_boundary(MODEL, "the\x07age", "lwt"),
    "dose_response": lambda: rglm.dose_response(MODEL, "lwt").plot(),
}
every_plot = pytest.mark.parametrize("draw", PLOTS.values(), ids=PLOTS)


@pytest.fixture(autouse=True)
def _no_open_figures():
    pyplot.close("all")


def pixels(save):
    image = io.BytesIO()
    save(image, format="rgba", dpi=30)
    return image.getvalue()


@every_plot
def test_pyplot_saves_it_and_a_dark_style_leaves_it_as_it_is(draw):
    usual = pixels(draw().savefig)
    with pyplot.style.context("dark_background"):
        figure = draw()
        assert pyplot.gcf() is figure
        assert pixels(pyplot.savefig) == usual


@every_plot
def test_control_characters_leave_valid_svg(draw):
    image = io.BytesIO()
    draw().savefig(image, format="svg")
    assert ElementTree.fromstring(image.getvalue()).findall(".//{*}text")


def test_show_goes_through_pyplot_even_after_a_close(monkeypatch):
    shown = []
    monkeypatch.setattr(pyplot, "show", lambda: shown.append((len(pyplot.get_fignums()), pyplot.gcf())))
    figure = PLOTS["roc"]()
    figure.show()
    pyplot.close(figure)
    figure.show()
    assert shown == [(1, figure), (1, figure)]


def test_a_loop_frees_its_figures_and_closes_none_of_the_users(monkeypatch):
    monkeypatch.setitem(matplotlib.rcParams, "figure.max_open_warning", 4)
    own, kept = pyplot.figure(), PLOTS["roc"]()
    made = [weakref.ref(PLOTS["roc"]()) for _ in range(8)]
    gc.collect()
    assert [figure() is not None for figure in made] == 5 * [False] + 3 * [True]
    assert pyplot.figure(1) is own
    assert pixels(kept.savefig) == pixels(made[-1]().savefig)


def test_what_a_notebook_has_shown_is_not_left_for_the_end_of_the_cell(monkeypatch):
    first, second = PLOTS["roc"](), PLOTS["roc"]()
    monkeypatch.setattr(matplotlib, "get_backend", lambda: "module://matplotlib_inline.backend_inline")
    notebook = SimpleNamespace(display=lambda figure: figure._repr_mimebundle_(include=None, exclude=None))
    monkeypatch.setitem(sys.modules, "IPython.display", notebook)
    first.show()
    assert pyplot.get_fignums() == [second.number]


def test_another_thread_draws_without_pyplot():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(PLOTS["roc"]).result().axes
    assert not pyplot.get_fignums()
