"""How often rglm's default 95% intervals and 5% tests miss the truth, in seeded studies.

Prints a Markdown table, and exits with 1 if a cell misses in more than 7.5% beyond simulation error, or never
answers. A study that gives no answer, by an RglmError or a NaN, counts as no miss.
"""

import argparse
import sys
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.coverage.calls import Fitted
from benchmarks.coverage.grid import ROWS
from rglm import RglmError, RglmWarning

MOST_MISSES = 0.075
# A cell fails if one that just meets the limit would miss as often with less than this chance.
CHANCE = 0.01


def verdicts(place: int, seed: int) -> dict[int, dict[str, float]]:
    """Of one study in this row of the grid, for each of its calls that was not refused."""
    row, found = ROWS[place], {}
    rng = np.random.default_rng([zlib.crc32(row.name.encode()), seed])
    data = row.study.draw(rng)
    with warnings.catch_warnings(action="ignore", category=RglmWarning), suppress(RglmError):
        fitted = Fitted(row.study, data, row.fit(data, rng))
        for number, call in enumerate(row.calls):
            with suppress(RglmError):
                found[number] = dict(call(fitted))
    return found


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("-k", default="", metavar="TEXT", help="only the rows whose name has this text")
    parser.add_argument("--studies", type=int, default=1000, metavar="N", help="for each row (default: 1000)")
    parser.add_argument("--processes", type=int, metavar="N", help="(default: one for each core)")
    options = parser.parse_args()
    places = [place for place, row in enumerate(ROWS) if options.k in row.name]
    if not places or options.studies < 1:
        parser.error("That leaves no study to run. The rows are in benchmarks/coverage/grid.py.")

    failures, allowed = 0, stats.binom.isf(CHANCE, options.studies, MOST_MISSES)
    print("| Study and fit | Call | Missed, % | Answered, % | |\n| --- | --- | --- | --- | --- |")
    with ProcessPoolExecutor(options.processes) as workers:
        for place in places:
            row = ROWS[place]
            studies = list(workers.map(partial(verdicts, place), range(options.studies), chunksize=10))
            for number, call in enumerate(row.calls):
                found = pd.DataFrame([study.get(number, {}) for study in studies])
                if found.empty:
                    found[call.__qualname__] = np.nan
                for name, missed in found.items():
                    fails = missed.sum() > allowed or missed.isna().all()
                    failures += fails
                    shares = f"{100 * missed.sum() / len(missed):.1f} | {100 * missed.notna().mean():.0f}"
                    print(f"| {row.name} | {name} | {shares} | {'FAIL' if fails else ''} |", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
