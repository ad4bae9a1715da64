"""How each public call's time grows with ten times the rows, columns, classes or batch.

    python -m tests.benchmarks.growth [case ...] [call ...]

The draws are made up, so nothing is sampled. A call should take at most about ten times as long.
"""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import hybridbayes as hb
from tests.helpers import many_classes, with_made_up_draws


class Size(NamedTuple):
    rows: int = 1000
    columns: int = 10
    classes: int = 8
    batch: int = 100


CASES = {
    "usual": Size(),
    "rows": Size(rows=10_000),
    "columns": Size(columns=100),
    "classes": Size(classes=77),
    "batch": Size(rows=10_000, batch=1000),
}


def calls(fit: Any, X: pd.DataFrame, truth: np.ndarray, batch: int, path: Path) -> dict[str, Any]:
    costs = pd.DataFrame(1 - np.eye(len(fit.classes_)), fit.classes_, fit.classes_)

    def drawn(plot: Callable[..., Any], *given: Any) -> Callable[[], None]:
        def draw() -> None:
            figure = Figure(layout="constrained")
            plot(fit, *given, ax=figure.subplots())
            figure.savefig(path.with_suffix(".png"))

        return draw

    return {
        "predict_proba": lambda: fit.predict_proba(X),
        "predict_proba_draws": lambda: fit.predict_proba_draws(X[:batch], 400),
        "predict_interval": lambda: fit.predict_interval(X[:batch]),
        "predict_set": lambda: fit.predict_set(X),
        "decide": lambda: fit.decide(X[:batch], costs),
        "prevalence": lambda: fit.prevalence(X),
        "shift": lambda: fit.prevalence(X[: len(X) // 2] + 0.01, shift=True),
        "loo_proba": lambda: fit.loo_proba(0),
        "evaluate": lambda: fit.evaluate(max_refits=0),
        "evaluate_on": lambda: fit.evaluate(X=X, y=truth),
        "review_labels": lambda: fit.review_labels(max_refits=0),
        "effect": lambda: fit.effect("x0", [0, 1]),
        "explain": lambda: fit.explain(X[:batch]),
        "summary": fit.summary,
        "novelty": lambda: fit.novelty(X),
        "suggest_labels": lambda: fit.suggest_labels(X, batch),
        "save": lambda: fit.save(path),
        "load": lambda: hb.load(path),
        "diagnose": fit.diagnose,
        "plot_effects": drawn(hb.plot_effects),
        "plot_effect_curve": drawn(hb.plot_effect_curve, "x0"),
        "plot_explanation": drawn(hb.plot_explanation, X),
        "plot_boundary": drawn(hb.plot_boundary),
    }


def seconds(size: Size, wanted: set[str]) -> dict[str, float]:
    X, y, truth = many_classes(size.classes, size.rows, size.columns)
    fit, found = with_made_up_draws(X, y, truth, n_draws=4000), {}
    with tempfile.TemporaryDirectory() as folder:
        for name, call in calls(fit, X, truth, size.batch, Path(folder, "fit.nc")).items():
            if name in wanted or not wanted:
                start = time.process_time()
                call()
                found[name] = time.process_time() - start
                print(f"{size} {name} {found[name]:.2f}", file=sys.stderr)
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cases = [name for name in sys.argv[1:] if name in CASES] or list(CASES)
    times = {case: seconds(CASES[case], set(sys.argv[1:]) - set(CASES)) for case in cases}
    print(pd.DataFrame(times).round(2).to_string())
