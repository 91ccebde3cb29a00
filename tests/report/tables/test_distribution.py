import numpy as np
from numpy.testing import assert_allclose

from rglm.design.frame import Frame
from rglm.fitting.source import MemorySource
from rglm.report.tables.distribution import quantiles


def test_quantiles_from_sums_are_those_of_the_expanded_rows():
    generator = np.random.default_rng(5)
    shares = np.linspace(0, 1, 9)
    for centre in (0, -3, 2e4):
        values, freq = generator.normal(centre, 1, 500), generator.integers(1, 4, 500)
        source = MemorySource(Frame(500, {"x": values}, freq=freq.astype(float)))
        found = quantiles(source, lambda frame: frame.variables["x"], shares)
        assert_allclose(found, np.quantile(np.repeat(values, freq), shares), rtol=1e-12)
