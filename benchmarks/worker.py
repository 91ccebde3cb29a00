"""One Python entrant's process. worker.R is the same for R, and race.py describes what they exchange."""

import gc
import json
import sys
import time
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.cases import CASES
from benchmarks.entrants import Measured, Python


def reply(**message: Any) -> None:
    print("\n@" + json.dumps(message), flush=True)


def digest(answer: Any) -> list[float]:
    """Up to 2,000 order statistics, since tools name and order their coefficients in their own ways."""
    parts = answer if isinstance(answer, list) else [answer]
    numbers = np.concatenate([[], *(np.asarray(part, float).ravel() for part in parts)])
    numbers = np.sort(numbers[np.isfinite(numbers)])
    return numbers[:: len(numbers) // 2000 + 1].tolist()


def measure(entrant: Python | Measured, data: pd.DataFrame, runs: int, check: bool) -> None:
    figures, result = [], None
    if isinstance(entrant, Python):
        import_module(entrant.module)
    gc.collect()
    reply(started=True)
    for _ in range(runs):
        if isinstance(entrant, Measured):
            figures.append(entrant.figure(data))
            continue
        prepared, result = entrant.prepare(data), None
        start = time.perf_counter()
        result = entrant.call(prepared)
        figures.append(time.perf_counter() - start)
    reply(figure=min(figures))
    reply(answer=digest(entrant.answer(result)) if check and isinstance(entrant, Python) else [])


if __name__ == "__main__":
    data = None
    for line in sys.stdin:
        request = json.loads(line)
        case = CASES[request["case"]]
        data = case.workload.simulate(request["scale"]) if data is None else data
        try:
            measure(case.entrants[request["entrant"]], data, request["runs"], request["check"])
        except Exception as error:  # a peer that is missing or fails must not end the other races
            reply(error=f"{type(error).__name__}: {error}")
