import pandas as pd
import pytest


@pytest.fixture
def villages(recorded):
    """The simulated table of tests/r/multilevel.R: villages within districts, crossed with nurses."""
    return pd.DataFrame(recorded("multilevel")["data"])
