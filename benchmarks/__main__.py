"""Race rglm against the installed peers, and print the times, ratios and targets as Markdown.

The peers are glum, rustystats, gpboost and statsmodels (with Polars and pyarrow), and R, found as Rscript on
PATH, with jsonlite, fastglm, car, broom, logistf, sandwich, marginaleffects, pROC, survival, geepack, survey
and mice. Each figure is the best of at least three runs, or the only run of a call that takes over four
seconds. A fit is timed to its estimates and standard errors, and rglm's also on to a printed summary.
Figures are saved in benchmarks/results/ as they arrive; those that are not measured again come from
there. The exit status is 1 if rglm fails or any answers differ.
"""

import argparse
import json
import sys
from dataclasses import asdict

from benchmarks import report
from benchmarks.cases import GROUPS, PRINTED, Case
from benchmarks.entrants import SETTINGS, Measured
from benchmarks.race import HERE, Result, race


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", help="only the cases whose names hold one of these")
    parser.add_argument(
        "-g", "--group", nargs="+", choices=GROUPS, default=list(GROUPS), help="only these groups"
    )
    parser.add_argument(
        "--run",
        choices=["all", "rglm", "peers", "missing", "none"],
        default="all",
        help="what to measure (default: all)",
    )
    parser.add_argument("--scale", type=float, default=1, help="this fraction of each workload's rows")
    parser.add_argument(
        "--cap", type=float, help="stop a peer after this many seconds, not at the case's own limit"
    )
    parser.add_argument("--chart", action="store_true", help="draw docs/images/speed.png")
    return parser.parse_args()


def main() -> int:
    options = _options()
    path = HERE / "results" / f"scale-{options.scale:g}.json"
    path.parent.mkdir(exist_ok=True)
    saved = json.loads(path.read_text()) if path.exists() else {}
    results = {
        case.name: {
            name: Result(**fields)
            for name, fields in saved.get(case.name, {}).items()
            if name in case.entrants
        }
        for cases in GROUPS.values()
        for case in cases
    }
    groups = {
        group: [case for case in GROUPS[group] if any(part in case.name for part in options.names or [""])]
        for group in options.group
    }
    chosen = [case for cases in groups.values() for case in cases]
    if not chosen:
        sys.exit(f"No case matches {options.names}. `python -m benchmarks --run none` lists them.")

    def is_wanted(case: Case, name: str) -> bool:
        # Budgets such as "three fits" move with rglm, so they are measured with it.
        ours = name in ("rglm", PRINTED) or isinstance(case.entrants[name], Measured)
        missing = results[case.name].get(name, Result()).figure is None
        return {"all": True, "rglm": ours, "peers": not ours, "missing": missing, "none": False}[options.run]

    jobs = [(case, name) for case in chosen for name in case.entrants if is_wanted(case, name)]
    for done, (case, name, result) in enumerate(race(jobs, options.scale, options.cap), 1):
        print(f"[{done}/{len(jobs)}] {case.name}: {name} {report.shown(result, case.unit)}", file=sys.stderr)
        results[case.name][name] = result
        saved.setdefault(case.name, {})[name] = asdict(result)
        draft = path.with_suffix(".part")
        draft.write_text(json.dumps(saved))
        draft.replace(path)

    for group, cases in groups.items():
        if cases:
            print(f"### {group.capitalize()}\n\n{report.table(cases, results, options.scale)}\n")
    print(f"{SETTINGS}\n\n{report.hardware()}")
    if options.chart:
        report.chart(
            GROUPS["fits"][:6], results, options.scale, HERE.parent / "docs" / "images" / "speed.png"
        )
    outcomes = [results[case.name] for case in chosen]
    return any(report.disagreements(outcome) or outcome.get("rglm", Result()).error for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main())
