"""R's glm for epidemiologists who work in Python."""

from rglm.errors import RglmError, RglmWarning

__all__ = ["RglmError", "RglmWarning"]
