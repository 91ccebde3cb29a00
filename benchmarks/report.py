"""The results as Markdown tables and as a chart."""

import os
import platform
import re
from importlib.metadata import distributions
from pathlib import Path

import numpy as np

from benchmarks.cases import PRINTED, Case
from benchmarks.race import Result

Results = dict[str, dict[str, Result]]

# Peers stop iterating sooner than rglm, and R's profile limits are interpolated.
TOLERANCE = 2e-3


def disagreements(results: dict[str, Result]) -> list[str]:
    """The entrants whose answer is not that of the first to give one, which is rglm if it ran."""
    answers = {name: np.array(result.answer) for name, result in results.items() if result.answer}
    first = answers.get("rglm", next(iter(answers.values()), None))
    return [
        name
        for name, answer in answers.items()
        if len(answer) != len(first)
        or not np.allclose(answer, first, rtol=TOLERANCE, atol=TOLERANCE * np.abs(first).mean() / 10)
    ]


def rounded(number: float) -> str:
    return f"{float(f'{number:.2g}'):,g}"


def shown(result: Result, unit: str) -> str:
    if result.figure is None:
        return "failed"
    figure, unit = (
        (result.figure * 1000, "ms") if unit == "s" and result.figure < 1 else (result.figure, unit)
    )
    return f"{'over ' * result.capped}{rounded(figure)} {unit}"


def _row(case: Case, results: dict[str, Result], scale: float) -> list[str]:
    ours = results.get("rglm", Result())
    peers = {name: results[name] for name in case.peers if name in results and results[name].figure}
    peers = dict(sorted(peers.items(), key=lambda item: item[1].figure))
    rival = next(iter(peers.values()), None)
    ratio = verdict = ""
    if rival and ours.figure:
        times = rival.figure / ours.figure
        ratio = f"{'at least ' * rival.capped}{rounded(times)}×"
        verdict = "yes" if times >= case.target else "unknown" if rival.capped else "**no**"
    printed = f"{shown(results[PRINTED], case.unit)} with a printed summary" if PRINTED in results else ""
    differ = disagreements(results)
    compared = sum(bool(result.answer) for result in results.values()) > 1
    return [
        case.name,
        f"{case.workload.scaled_rows(scale):,}",
        ", ".join(filter(None, [shown(ours, case.unit) if "rglm" in results else "", printed])),
        ", ".join(f"{name} {shown(result, case.unit)}" for name, result in peers.items()),
        ratio,
        f"{case.target:g}×",
        verdict,
        f"**differ: {', '.join(differ)}**" if differ else "agree" if compared else "",
    ]


def table(cases: list[Case], results: Results, scale: float) -> str:
    rows = [
        ["Case", "Rows", "rglm", "Peers, best first", "Ratio", "Target", "Met", "Answers"],
        ["---", "---:", "---:", "---", "---:", "---:", "---", "---"],
        *(_row(case, results[case.name], scale) for case in cases),
    ]
    failures = [
        f"- {case.name}: {name} did not run ({result.error.splitlines()[0][:150]})"
        for case in cases
        for name, result in results[case.name].items()
        if result.error
    ]
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), "", *failures]).strip()


def hardware() -> str:
    described = Path("/proc/cpuinfo")
    named = described.exists() and re.search(r"model name\s*: (.*)", described.read_text())
    packages = {"numpy", "pandas", "glum", "rustystats", "statsmodels", "gpboost"}
    versions = sorted(
        {f"{found.name} {found.version}" for found in distributions() if found.name in packages}
    )
    threads = [f"{name}={value}" for name, value in os.environ.items() if name.endswith("_NUM_THREADS")]
    machine = f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores, {platform.system()}"
    return f"{machine}. {', '.join([f'Python {platform.python_version()}', *versions, *threads])}."


def chart(cases: list[Case], results: Results, scale: float, path: Path) -> None:
    """A panel of bars for each case, on a linear scale."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 1.9 * -(-len(cases) // 2) + 0.4), layout="constrained")
    figure.suptitle(
        "Time from a table to estimates and standard errors (shorter is better)", fontweight="bold"
    )
    for position, case in enumerate(cases, 1):
        timed = {
            name: result for name, result in results[case.name].items() if result.figure and name != PRINTED
        }
        names = sorted(timed, key=lambda name: -timed[name].figure)
        axes = figure.add_subplot(-(-len(cases) // 2), 2, position)
        colours = ["#c2410c" if name == "rglm" else "#94a3b8" for name in names]
        bars = axes.barh(names, [timed[name].figure for name in names], color=colours)
        labels = axes.bar_label(bars, [shown(timed[name], case.unit) for name in names], padding=4)
        for text in (*labels, *axes.get_yticklabels()):
            if "rglm" in timed and text.get_text() in ("rglm", shown(timed["rglm"], case.unit)):
                text.set(color="#c2410c", fontweight="bold")
        axes.set_title(f"{case.name}: {case.workload.scaled_rows(scale):,} rows", loc="left", fontsize=11)
        axes.set(xticks=[], xmargin=0.25)
        axes.tick_params(length=0)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
