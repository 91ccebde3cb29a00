"""One random fit for each family and link, as tests/r/fits.R recorded them."""

import runpy
from pathlib import Path

import pytest

differences = runpy.run_path(str(Path(__file__).parents[1] / "r" / "fits.py"))["differences"]


@pytest.mark.filterwarnings("ignore:The counts of .* are overdispersed")
def test_random_fits_give_the_numbers_of_r(recorded):
    found = {(case["family"], case["options"]["link"]): differences(case) for case in recorded("fits")}
    assert len(found) >= 20
    assert {pair: difference for pair, difference in found.items() if difference} == {}
