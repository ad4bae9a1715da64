"""Log loss, health and time on the public tables, beside the peers.

Each fit is kept as it ends, so a run that is stopped resumes. For example:

    python -m tests.benchmarks.accuracy
    python -m tests.benchmarks.accuracy first --seeds 1 --run straight --set smooth=False \
        --against default
"""

import argparse
import ast
import time
from functools import partial

import pandas as pd

from . import runs
from .common import SHORT, conclude, fit, quietly, score
from .peers import peer_losses
from .reference import unit_of_time
from .tables import BROAD, FURTHER, YARDSTICK, log_loss, split

SETS = {"first": YARDSTICK, "broad": BROAD, "further": FURTHER}
SET_OF = {table: name for name, tables in SETS.items() for table in tables}
TUNED = ["first", "broad"]


def examine(clf, seconds):
    start = time.perf_counter()
    notes = dict(clf.diagnose().notes)
    return {"diagnose / fit": (time.perf_counter() - start) / seconds, "notes": list(notes)}


def measure(table, n, seed, **options):
    data, unit = split(table, n, seed), unit_of_time()
    clf, seconds = fit(data.X, data.y, random_state=seed, **options)
    checks, bounds = clf._diagnosis, quietly(clf.predict_interval, data.X_test[:300])
    upper, lower = (bounds.xs(end, axis=1, level=1) for end in ("upper", "lower"))
    examined = {} if seed or options else examine(clf, seconds)
    return examined | {
        "loss": score(clf, data.X_test, data.y_test),
        "width": float((upper - lower).mean(axis=None)),
        "route": checks.inference,
        "ok": checks.ok,
        "rhat": checks.max_rhat,
        "ess": checks.min_ess,
        "divergences": checks.divergences,
        "error": checks.approximation_error,
        "stride": clf.idata_["sample_stats"].attrs["stride"],
        "time in B": seconds / unit,
    }


def floors(table, n, seed):
    """What the defaults should never fall far behind."""
    data = split(table, n, seed)
    shares = pd.Series(data.y).value_counts(normalize=True)
    guesses = shares.to_numpy()[None].repeat(len(data.y_test), axis=0)
    clf = fit(data.X, data.y, coupling=0, random_state=seed, **SHORT)[0]
    return {
        "class shares": log_loss(guesses, shares.index, data.y_test),
        "coupling=0": score(clf, data.X_test, data.y_test),
    }


def expert(peers):
    """For each case, the loss of the peer that did best on that table's other seeds."""
    others = peers.groupby(["table", "n"]).transform("sum") - peers
    return pd.Series([peers.at[case] for case in others.idxmin(axis=1).items()], peers.index)


def summarize(by_table, peers):
    """Means over the tables, with the one peer that is best on them all."""
    best = peers.loc[by_table.index].mean()
    return {**by_table.mean(), "best peer": best.min(), "which is": best.idxmin()}


def loss_claims(n, by_table):
    claims, tuned = {}, by_table[by_table.index.map(SET_OF).isin(TUNED)]
    if len(tuned) == len(YARDSTICK | BROAD):
        limit, mean = {20: 0.425, 100: 0.335}[n], tuned.loss.mean()
        claims[f"{n}: the first and broad tables are at most {limit} ({mean:.4f})"] = mean <= limit
    for floor, margin in ("class shares", 0.04), ("coupling=0", 0.04):
        behind = by_table.loss - by_table[floor]
        worst = f"{behind.idxmax()} {behind.max():+.3f}"
        claims[f"{n}: no table is {margin} behind {floor} ({worst})"] = behind.max() <= margin
    return claims


def run_claims(found):
    sets, times = found.index.get_level_values("table").map(SET_OF), found["time in B"]
    return {
        **{
            f"98% of fits to the {name} tables pass ({ok.sum()} of {len(ok)})": ok.mean() >= 0.98
            for name, ok in found.ok.groupby(sets)
        },
        f"the median fit takes at most 0.8 B ({times.median():.2f})": times.median() <= 0.8,
        f"the slowest at most 5 B ({times.max():.1f}, {times.idxmax()[0]})": times.max() <= 5,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=list(SETS), help="tables, or sets of them")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--run", default="default", help="the name under which fits are kept")
    parser.add_argument("--against", help="an earlier run to compare with")
    parser.add_argument("--set", nargs="*", default=[], help="options, such as coupling=0")
    given = parser.parse_args()
    options = {k: ast.literal_eval(v) for k, v in (item.split("=") for item in given.set)}
    tables = [table for name in given.tables for table in SETS.get(name, [name])]

    def cases(n_seeds):
        return [(t, n, seed) for seed in range(n_seeds) for t in tables for n in (20, 100)]

    found = runs.resume(given.run, partial(measure, **options), cases(given.seeds))
    peers = runs.resume("peers", lambda *case: peer_losses(split(*case)), cases(3))
    losses = found[["loss"]].join(runs.resume("floors", floors, cases(given.seeds)))
    losses["expert"], claims = expert(peers), {}
    for n in 20, 100:
        by_table, of_peers = (
            part.loc[found.index].xs(n, level="n").groupby("table", sort=False).mean()
            for part in (losses, peers)
        )
        sets = by_table.index.map(SET_OF)
        parts = dict(list(by_table.groupby(sets, sort=False)))
        parts |= {"first and broad": by_table[sets.isin(TUNED)], "all": by_table}
        means = {name: summarize(part, of_peers) for name, part in parts.items() if len(part)}
        print(f"\n{n} labels", by_table.round(3).to_string(), sep="\n")
        print(pd.DataFrame.from_dict(means, orient="index").round(4).to_string())
        claims |= loss_claims(n, by_table)
    print("\nminus the expert", runs.paired(losses.loss - losses.expert).round(4), sep="\n")
    if given.against:
        difference = found.loss - runs.earlier(given.against).loss
        print(f"\nminus {given.against}", runs.paired(difference).round(4), sep="\n")
    print(pd.crosstab(found.route, found.stride), found[~found.ok].round(3).to_string(), sep="\n")
    if "notes" in found:
        print("notes with seed 0", found.notes.explode().value_counts().to_string(), sep="\n")
        ratios = found["diagnose / fit"]
        claims[f"diagnose() takes at most the fit's time ({ratios.max():.2f})"] = ratios.max() <= 1
    conclude(claims | run_claims(found))


if __name__ == "__main__":
    main()
