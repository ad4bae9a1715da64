"""Results kept on disk as each ends, so that a run resumes and can be compared with another."""

import json
import sys
from pathlib import Path

import pandas as pd

FOLDER = Path(__file__).parents[2] / ".benchmarks"
CASE = ["table", "n", "seed"]


def read(name):
    path = FOLDER / f"{name}.jsonl"
    lines = path.read_text().splitlines() if path.exists() else []
    return {tuple(line[key] for key in CASE): line for line in map(json.loads, lines)}


def resume(name, function, cases):
    """`function(table, n, seed)` for each case that the run of this name lacks; then them all."""
    FOLDER.mkdir(exist_ok=True)
    done = read(name)
    for case in cases:
        if case not in done:
            done[case] = dict(zip(CASE, case, strict=True)) | function(*case)
            with (FOLDER / f"{name}.jsonl").open("a") as file:
                print(json.dumps(done[case]), file=file)
            print(name, *case, file=sys.stderr)
    return pd.DataFrame([done[case] for case in cases]).set_index(CASE)


def paired(difference):
    """The mean difference for each number of labels, with its standard error across tables."""
    by_table = difference.dropna().groupby(["n", "table"]).mean().groupby("n")
    return pd.DataFrame(
        {"difference": by_table.mean(), "se": by_table.sem(), "tables": by_table.size()}
    )


def earlier(name):
    lines = list(read(name).values())
    if not lines:
        raise SystemExit(f"There is no run named {name!r} in {FOLDER}.")
    return pd.DataFrame(lines).set_index(CASE)
