"""Refusing work that the machine's memory cannot hold, before any of it is allocated."""

from pathlib import Path

from rglm.errors import RglmError

# Any machine has room for this, so small work does not ask.
_SURELY_FITS = 2**28
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def require_room(numbers: int, what: str, remedy: str) -> None:
    """For this many 8-byte numbers at once."""
    needed = 8 * numbers
    if needed > _SURELY_FITS and needed > (memory := _memory()):
        raise RglmError(
            f"{what} would take {needed / 1e9:,.1f} GB, and this machine has {memory / 1e9:,.1f} GB of "
            f"memory. {remedy}"
        )


def _memory() -> int:
    """The machine's, or less where a Linux container limits it."""
    import psutil

    limits = (path.read_text().strip() for path in _CONTAINER_LIMITS if path.exists())
    return min([int(psutil.virtual_memory().total), *(int(limit) for limit in limits if limit != "max")])
