"""The cohort workload from Parquet through Dask: peak memory, passes, and time against a fit in memory.

    python -m benchmarks.dask_scale --millions 100

The rows are drawn with replacement from one simulation of two million.

It writes about 55 MB for each million rows to a temporary folder, and deletes it afterwards. Each
measurement has a process of its own. Processor time adds up all threads. Linux only.
"""

import argparse
import multiprocessing
import resource
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.callbacks import Callback

from benchmarks.workloads import COHORT
from rglm import binomial, glm

_BYTES_PER_MILLION = 55e6
_MILLIONS_IN_MEMORY = 5


@dataclass(frozen=True)
class Cost:
    wall: float
    processor: float
    peak_bytes: int
    passes: int = 0

    def __str__(self) -> str:
        memory = f"{self.peak_bytes / 1e9:.2f} GB at the peak"
        return f"{self.wall:7.1f} s, {self.processor:7.1f} s of processor time, {memory}"


def write(folder: Path, millions: int) -> None:
    """One population, since each file resamples the rows of the same simulation."""
    population = COHORT.simulate(2)
    for number in range(millions):
        chosen = np.random.default_rng(number).integers(len(population), size=1_000_000)
        part = population.take(chosen).reset_index(drop=True)
        part.to_parquet(
            folder / f"part.{number}.parquet", use_dictionary=list(part.select_dtypes("category"))
        )


def measure(work: Callable[[], object]) -> Cost:
    passes = []
    wall, processor = time.perf_counter(), time.process_time()
    with Callback(start=lambda graph: passes.append(1)):
        work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return Cost(time.perf_counter() - wall, time.process_time() - processor, peak, len(passes))


def fit(data: object) -> object:
    return glm(COHORT.formula, binomial, data).vcov()


def on_dask(folder: Path) -> Cost:
    return measure(lambda: fit(dd.read_parquet(folder)))


def read_once(folder: Path) -> Cost:
    parts = dd.read_parquet(folder)[COHORT.columns].to_delayed()
    return measure(lambda: dask.compute(*map(dask.delayed(len), parts)))


def in_memory(folder: Path, millions: int) -> Cost:
    """The best of three fits to the first few files, scaled to all rows."""
    files = sorted(folder.iterdir())[:_MILLIONS_IN_MEMORY]
    data = pd.concat([pd.read_parquet(file, columns=COHORT.columns) for file in files], ignore_index=True)
    best, scale = (
        min((measure(lambda: fit(data)) for _ in range(3)), key=lambda cost: cost.wall),
        millions / len(files),
    )
    return replace(best, wall=best.wall * scale, processor=best.processor * scale)


def apart(work: Callable[..., Cost | None], *arguments: object) -> Cost:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--millions", type=int, default=100, help="millions of rows")
    millions = parser.parse_args().millions
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if shutil.disk_usage(folder).free < 2 * _BYTES_PER_MILLION * millions:
            parser.error(f"{folder.parent} has too little room. Set TMPDIR to another folder.")
        apart(write, folder, millions)
        size = sum(file.stat().st_size for file in folder.iterdir())
        print(f"{millions} million rows, {size / 1e9:.1f} GB of Parquet")
        memory, read, found = (
            apart(in_memory, folder, millions),
            apart(read_once, folder),
            apart(on_dask, folder),
        )
    print(f"In memory, scaled up  {memory.wall:7.1f} s, {memory.processor:7.1f} s of processor time")
    print(f"One read              {read}")
    print(f"On Dask               {found}, {found.passes} passes")
    for clock in ("wall", "processor"):
        fitting, reading, taken = (getattr(cost, clock) for cost in (memory, read, found))
        print(
            f"{clock:>9} time: {taken / (3 * fitting + reading):.2f} of (3 x in memory + one read), "
            f"{taken / (3 * fitting + found.passes * reading):.2f} of (3 x in memory + a read for each pass)"
        )


if __name__ == "__main__":
    main()
