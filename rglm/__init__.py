"""R's glm for epidemiologists who work in Python."""

from rglm.datasets.examples import load_data
from rglm.datasets.labelled import read_labelled
from rglm.errors import RglmError, RglmWarning
from rglm.report.forest import forest
from rglm.report.tables.style import Style

__all__ = ["RglmError", "RglmWarning", "Style", "forest", "load_data", "read_labelled"]
