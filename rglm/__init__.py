"""R's glm for epidemiologists who work in Python."""

from rglm.datasets.examples import load_data
from rglm.errors import RglmError, RglmWarning

__all__ = ["RglmError", "RglmWarning", "load_data"]
