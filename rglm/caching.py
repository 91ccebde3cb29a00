"""`cached_property` without a lock.

Python 3.11's holds one lock for all instances while it computes. A job that waits there for a shared pass
over a Dask table would block the jobs that the pass is waiting for.
"""

import functools
from contextlib import nullcontext
from typing import TYPE_CHECKING

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        def __init__(self, function):
            super().__init__(function)
            self.lock = nullcontext()
