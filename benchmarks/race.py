"""Run each entrant in a process of its own, one at a time.

A worker holds one workload. It reads a request as a line of JSON, and replies with three lines that begin
with "@": that it has started, the best figure of its runs, and its answer. An error ends the replies early.
"""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.cases import Case
from benchmarks.entrants import R

HERE = Path(__file__).parent
# These would hold OpenBLAS to the kernels of an older processor.
ENVIRONMENT = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
UNTIMED_LIMIT = 300
SLOW = 4  # seconds; a peer that takes longer runs once


@dataclass
class Result:
    figure: float | None = None
    capped: bool = False  # the true figure is higher
    answer: list[float] = field(default_factory=list)
    error: str | None = None


class EntrantError(Exception):
    pass


class Worker:
    """A process that starts when first asked, and again after it is stopped for taking too long."""

    def __init__(self, command: list[str]) -> None:
        self.command = command
        self.process: subprocess.Popen[str] | None = None

    def run(self, request: dict[str, Any], cap: float) -> tuple[Result, float]:
        """The result, and how long the runs kept us waiting."""
        if self.process is None:
            self._start()
        print(json.dumps(request), file=self.process.stdin, flush=True)
        self._reply(UNTIMED_LIMIT)
        start = time.perf_counter()
        try:
            figure = self._reply(cap)["figure"]
        except queue.Empty:
            self.stop()
            return Result(cap, capped=True), cap
        waited = time.perf_counter() - start
        return Result(figure, answer=self._reply(UNTIMED_LIMIT)["answer"]), waited

    def stop(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.wait()
            self.process = None

    def _start(self) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            self.command,
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.STDOUT,
            text=True,
            env=ENVIRONMENT,
            cwd=HERE.parent,
        )
        self.replies: queue.Queue[dict[str, Any]] = queue.Queue()
        threading.Thread(target=_listen, args=(self.process.stdout, self.replies), daemon=True).start()

    def _reply(self, timeout: float) -> dict[str, Any]:
        reply = self.replies.get(timeout=timeout)
        if "error" in reply:
            raise EntrantError(reply["error"])
        return reply


def _listen(lines: Iterator[str], replies: queue.Queue[dict[str, Any]]) -> None:
    last = ""
    for line in lines:
        if line.startswith("@"):
            replies.put(json.loads(line[1:]))
        last = line.strip() or last
    replies.put({"error": f"the process ended: {last}"})


def _write_for_r(data: pd.DataFrame, folder: Path) -> None:
    """As raw doubles, which R reads exactly and at once."""
    columns = {}
    with (folder / "values").open("wb") as file:
        for name, column in data.items():
            is_factor = isinstance(column.dtype, pd.CategoricalDtype)
            values = column.cat.codes if is_factor else column
            columns[name] = {
                "levels": list(column.cat.categories) if is_factor else [],
                "whole": values.dtype.kind == "i",
            }
            values.to_numpy(float).tofile(file)
    (folder / "layout.json").write_text(json.dumps({"rows": len(data), "columns": columns}))


def _best(worker: Worker, case: Case, name: str, scale: float, cap: float) -> Result:
    """The first run warms the entrant up, gives its answer, and says how many more runs we can afford."""
    entrant = case.entrants[name]
    request = (
        asdict(entrant) if isinstance(entrant, R) else {"case": case.name, "entrant": name, "scale": scale}
    )
    try:
        result, waited = worker.run({**request, "runs": 1, "check": True}, cap)
        if not result.capped and waited < SLOW:
            # The first run's time includes imports, so the second one sets the count.
            second, waited = worker.run({**request, "runs": 1, "check": False}, UNTIMED_LIMIT)
            runs = max(1, min(100, int(0.4 / waited)))
            rest, _ = worker.run({**request, "runs": runs, "check": False}, UNTIMED_LIMIT)
            result.figure = min(result.figure, second.figure, rest.figure)
    except (EntrantError, OSError, queue.Empty) as error:
        worker.stop()
        return Result(error=str(error).strip() or "no reply")
    return result


def race(jobs: list[tuple[Case, str]], scale: float, cap: float | None) -> Iterator[tuple[Case, str, Result]]:
    """Run each named entrant of each case. A tool's cases on one workload share a process and its data."""
    batches: dict[Any, dict[tuple[str, bool], list[tuple[Case, str]]]] = {}
    for case, name in jobs:
        in_r = isinstance(case.entrants[name], R)
        # R's packages work on the model that R has fitted; fitting it again for each would take minutes.
        tool = "R" if in_r and case.entrants[name].model else name
        batches.setdefault(case.workload, {}).setdefault((tool, in_r), []).append((case, name))
    for workload, tools in batches.items():
        with tempfile.TemporaryDirectory() as folder:
            if any(in_r for _, in_r in tools):
                _write_for_r(workload.simulate(scale), Path(folder))
            for (_, in_r), batch in tools.items():
                worker = Worker(
                    ["Rscript", str(HERE / "worker.R"), folder]
                    if in_r
                    else [sys.executable, "-m", "benchmarks.worker"]
                )
                try:
                    for case, name in batch:
                        limit = UNTIMED_LIMIT if name == "rglm" else cap or case.cap
                        yield case, name, _best(worker, case, name, scale, limit)
                finally:
                    worker.stop()
