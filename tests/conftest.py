import functools
import json
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def recorded():
    """recorded("glm") is what tests/r/glm.R wrote."""

    @functools.cache
    def read(name):
        return json.loads((Path(__file__).parent / "r" / "recorded" / f"{name}.json").read_text("utf-8"))

    return read
