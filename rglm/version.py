"""rglm's version, and the stamp that keeps a pickle from being read by another."""

from collections.abc import Callable

from rglm.errors import RglmError

VERSION = "0.2.0"


class VersionStamp:
    """Pickled ahead of a result's parts, it is checked before any class that may have moved is looked up."""

    def __reduce__(self) -> tuple[Callable[[str], None], tuple[str]]:
        return check_version, (VERSION,)


def check_version(written_by: str) -> None:
    """Pickles of every version call this, so it must keep its name and its place."""
    if written_by != VERSION:
        raise RglmError(
            f"This was pickled by rglm {written_by}, and this is rglm {VERSION}. A pickle is a cache for "
            "one version: fit the model again from its data, or impute them again."
        )
