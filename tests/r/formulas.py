"""Compare rglm with R on random formulas: printing, terms, update, and the model matrix.

python tests/r/formulas.py --count 3000     # prints each difference
python tests/r/formulas.py --record         # writes the sample that the tests use
"""

import argparse
import json
import random
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import rglm
from rglm.formula.parser import parse_formula
from rglm.formula.terms import expand
from rglm.formula.update import update_formula

HERE = Path(__file__).parent
ROWS = 90
NO_BRACKETS = str.maketrans("", "", "()")
LEVELS = {"a": ["lo", "mid", "unused", "hi"], "b": ["no", "yes"], "gap": ["q", "p", "r"]}
CONTRASTS = ["contr.treatment", "contr.SAS", "contr.sum", "contr.helmert", "contr.poly"]
NUMBERS = ["x", "z", "k", "bmi.base", "`pack years`", "年齢"]
FACTORS = ["a", "b", "gap", "site", "flag"]
# {x} is any numeric column, {whole} one without missing values, {f} a factor and {n} a small number.
# C() gets no factor with an unused level, because R then discards the contrasts that it was asked for.
CALLS = """
    log({x}); log({x}+{n}); log({x}, base={n}); log2({x}); log10({x}); log1p({x}); sqrt({x}); exp({x}/100)
    abs({x} - 5); round({x}); round({x}, 1); round({x}, -1); floor({x}/{n}); ceiling({x}); pmin({x}, {x})
    pmax({x}, {n}, na.rm=TRUE); scale({x}); scale({x}, scale=FALSE); scale({x}, center={n}, scale={n})
    scale({x}, center=FALSE); I({x} - mean({x}, na.rm=TRUE)); I({whole}/sd({whole}))
    I({whole} > median({whole})); I({whole} - min({whole})); I({x}/max({x}, na.rm=TRUE)); is.na(z)
    as.numeric({f}); as.integer({x}); as.numeric(flag); factor(k); as.factor(k); ordered(k)
    factor(k, levels=c(5, 3, 2, 1)); factor(flag); factor(k, labels=c('p', 'q', 'r', 's'))
    factor(k, labels='g'); factor(k/4); factor({f}); relevel(a, ref='hi'); relevel(factor(k), '5')
    relevel(factor(site), ref=2); C(gap, {contrast}); C(factor(k), {contrast}); C(gap, base=2)
    interaction(b, site); interaction(b, flag, sep='_'); interaction({f}, b, drop=TRUE); cut({x}, {n})
    cut({x}, c(-Inf, 2.5, Inf)); cut(x, c(0, 40, 60, 100), right=FALSE)
    cut(x, quantile(x, 0:4/4), include.lowest=TRUE); cut({x}, {n}, labels=FALSE)
    cut(x, seq(0, 100, by=25), dig.lab=2); cut(x, seq(20, 80, length.out=3), labels=c('young', 'old'))
    poly({whole}, {n}); poly({whole}, 1); poly({x}, degree={n}, raw=TRUE); ns({whole}, {n}); ns(z, df={n})
    ns(x, knots=c(40, 60)); ns(x, knots=50, Boundary.knots=c(30, 70)); ns({x}, 1); ns(x, 3, intercept=TRUE)
    bs({whole}); bs(z, df=5); bs(x, degree={n}, knots=50); bs(x, df=4, degree=1); cbind({x}, {x}^2, u=k + 1)
    I({number}); I({number}); I({number}); I({number}); I({test}); I({test}); I({test}); ({x} > 2.5)
    ifelse({test}, {number}, {number}); ifelse({test}, 'big', 'small')
"""
PARTS = {
    "x": NUMBERS,
    "whole": ["x", "bmi.base", "年齢"],
    "f": FACTORS[:3],
    "n": ["2", "3", "4"],
    "contrast": CONTRASTS,
    "atom": [*NUMBERS, *NUMBERS, "2", "0.5", "1e-3", "1e5", "3L", "1234.5678", ".25", "flag", "TRUE"],
    "number": [
        *("{atom}+{x}", "{x} - {atom}*{atom}", "-{x}^2", "2^-k", "({number})/{n}", "{x}%%{n}", "{x} %/% 2"),
        *("({x} - 5)^{n}", "{x}*({test})", "-({number})", "{x}/{x}/{n}", "k^0.5^2", "+{x} - -{atom}"),
    ],
    "test": [
        *("{x}>2.5", "x <= 50", "k==2", "k != 3", "k %in% 1:2", "k %in% c(1, 5)", "site == 'west'", "!flag"),
        *('gap != "p"', "gap %in% c('p', 'r')", "{test} & {test}", "{test} | {test}", "!({test})"),
        *("!z > 2", "is.na(z) | z < 2", "gap == 'q'"),
    ],
}


def simulate_data():
    rng = np.random.default_rng(1)
    data = {
        "y": rng.normal(size=ROWS).round(2),
        "x": rng.uniform(21, 79, ROWS).round(1),
        "z": rng.uniform(0.2, 6, ROWS).round(2),
        "k": rng.choice([1, 2, 3, 5], ROWS),
        "bmi.base": rng.uniform(1, 40, ROWS).round(1),
        "pack years": rng.integers(1, 30, ROWS),
        "年齢": rng.uniform(1, 9, ROWS).round(2),
        "site": rng.choice(["north", "south", "west"], ROWS),
        "flag": rng.random(ROWS) < 0.5,
        **{name: rng.choice([v for v in levels if v != "unused"], ROWS) for name, levels in LEVELS.items()},
    }
    data = {name: column.tolist() for name, column in data.items()}
    for name in ("z", "gap", "pack years"):
        for row in rng.choice(ROWS, 4):
            data[name][row] = None
    return data


class Writer:
    """Writes random formulas."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.calls = [call.strip() for line in CALLS.strip().splitlines() for call in line.split(";")]

    def fill(self, template):
        while "{" in template:
            start, end = template.index("{"), template.index("}")
            part = self.random.choice(PARTS[template[start + 1 : end]])
            template = template[:start] + part + template[end + 1 :]
        return template

    def variable(self):
        return self.fill(self.random.choice(self.random.choice([self.calls, self.calls, NUMBERS, FACTORS])))

    def terms(self, variables, depth):
        if depth == 0 or self.random.random() < 0.2:
            return self.random.choice(variables)
        left, right = self.terms(variables, depth - 1), self.terms(variables, depth - 1)
        operator = self.random.choice(["+", "+", "+", "*", ":", "/", " %in% "])
        shape = self.random.choices(["{}", "({})", "({})^2"], [8, 8, 1])[0]
        return shape.format(left + operator + right)

    def case(self):
        variables = [self.variable() for _ in range(self.random.randint(3, 5))]
        right = self.terms(variables, self.random.choice([1, 2, 2, 3]))
        shapes = ["{}"] * 8 + ["{} - 1", "0 + {}", "-1 + {}", "{} + 0 + 1", "{} - {}", "{} - {}:{}"]
        shapes += ["{} + offset(log(z))", "offset(k) + {} + offset(x)", "{} + . - site - x", "{} + (b - 1)"]
        # R takes two mentions of a call that holds NA for different variables, so this one comes once.
        shapes += ["{} + ifelse(x > 30, z, NA)"]
        right = self.random.choice(shapes).format(right, *self.random.sample(variables, 2))
        changes = [
            ". ~ . + {}",
            "~ . - {}",
            ". ~ {} + .",
            "exp(.) ~ . - 1",
            ". ~ . + {}:{}",
            "~ . - {}:{} + 1",
        ]
        changes += [". ~ {}"] if "offset" in right else [". ~ .*{}", ". ~ .:{} + {}"]
        change = self.random.choice(changes).format(*self.random.choices([*variables, "k"], k=2))
        formula = f"{self.random.choice(['y', 'y', 'y', 'abs(y)', ''])} ~ {right}"
        used = expand(parse_formula(formula), ["k"]).variables
        # R's update loses the brackets round a bare comparison, and makes nothing of (a - a) * b.
        if (
            any(v.startswith("(") for v in variables)
            or not used
            or formula.startswith(" ~")
            or "NA)" in right
        ):
            change = None
        chosen = [name for name in FACTORS if name in used and self.random.random() < 0.4]
        contrasts = {name: self.random.choice(CONTRASTS) for name in chosen}
        return {"formula": formula, "change": change, "contrasts": contrasts}


def ask_r(cases, data):
    with tempfile.TemporaryDirectory() as folder:
        asked, answered = Path(folder, "cases.json"), Path(folder, "answers.json")
        asked.write_text(json.dumps({"data": data, "levels": LEVELS, "cases": cases}), "utf-8")
        subprocess.run(["Rscript", HERE / "formulas.R", asked, answered], check=True)
        return [case | answer for case, answer in zip(cases, json.loads(answered.read_bytes()), strict=True)]


def differences(case, frame):
    formula = parse_formula(case["formula"])
    terms = expand(formula, list(frame))
    ours = {"printed": str(formula), "labels": list(terms.labels), "intercept": terms.intercept}
    if case["change"]:
        # R puts needless brackets round an updated term that holds a |.
        updated = str(update_formula(terms.formula, case["change"]))
        if updated.translate(NO_BRACKETS) != case["updated"].translate(NO_BRACKETS):
            ours["updated"] = updated
    try:
        matrix = rglm.model_matrix(case["formula"], data=frame, contrasts=case["contrasts"])
    except rglm.RglmError as error:
        yield f"refused: {error}"
    else:
        ours |= {"columns": list(matrix), "rows": len(matrix)}
        if (ours["columns"], ours["rows"]) == (case["columns"], case["rows"]):
            weights = 2 + np.sin(np.arange(1, len(matrix) + 1))
            gaps = abs(weights @ matrix.to_numpy() - case["checksums"])
            wrong = ~(gaps <= 1e-9 * (1 + weights @ abs(matrix.to_numpy())))
            if wrong.any():
                yield f"values of {list(matrix.columns[wrong][:3])}"
    yield from (f"{key}: {value}\n    in R: {case[key]}" for key, value in ours.items() if value != case[key])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    writer, data = Writer(options.seed), simulate_data()
    answers = ask_r([writer.case() for _ in range(200 if options.record else options.count)], data)
    cases = [case for case in answers if "error" not in case]
    if options.record:
        sample = {
            "data": data,
            "levels": LEVELS,
            "cases": [c for c in cases if len(c["columns"]) <= 12][:120],
        }
        text = json.dumps(sample, ensure_ascii=False).replace('{"formula"', '\n{"formula"')
        (HERE / "recorded" / "formulas.json").write_text(text + "\n", "utf-8")
        return
    frame = pd.DataFrame(data).astype({name: pd.CategoricalDtype(order) for name, order in LEVELS.items()})
    warnings.simplefilter("ignore", rglm.RglmWarning)
    differing = 0
    for case in cases:
        if found := list(differences(case, frame)):
            differing += 1
            print(case["formula"], case["change"], case["contrasts"], *found, sep="\n  ")
    print(f"{differing} of {len(cases)} formulas differ; R refused {len(answers) - len(cases)} more.")


if __name__ == "__main__":
    main()
