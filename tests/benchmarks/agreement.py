"""The defaults beside full NUTS, on the first and broad tables.

Arguments: the number of seeds (1), and the name of `accuracy`'s run ("default"). Fits for which
"auto" chose NUTS are not repeated.
"""

import sys
from functools import partial

import pandas as pd

from . import runs
from .accuracy import measure
from .common import conclude
from .tables import BROAD, YARDSTICK


def main(n_seeds=1, name="default"):
    cases = [(t, n, s) for s in range(int(n_seeds)) for t in YARDSTICK | BROAD for n in (20, 100)]
    auto = runs.resume(name, measure, cases)
    fast = auto[auto.route == "fast"]
    nuts = runs.resume(f"{name}-nuts", partial(measure, inference="nuts"), list(fast.index))
    both = pd.DataFrame(
        {
            "loss over NUTS": fast.loss - nuts.loss,
            "width ratio": fast.width / nuts.width,
            "time ratio": fast["time in B"] / nuts["time in B"],
            "error": fast.error,
            "fast ok": fast.ok,
            "NUTS ok": nuts.ok,
        }
    )
    print(both.round(3).to_string(), both.iloc[:, :3].median().round(3).to_string(), sep="\n")
    gaps = both["loss over NUTS"].reindex(auto.index, fill_value=0)
    print(runs.paired(gaps).round(4))
    sound = both[both["fast ok"] & both["NUTS ok"]]
    worst, ratios = sound["loss over NUTS"].max(), sound["width ratio"]
    conclude(
        {
            f"the mean loss is within .005 ({gaps.mean():+.4f})": abs(gaps.mean()) <= 0.005,
            f"none of {len(sound)} sound fits is .03 worse ({worst:+.3f})": worst <= 0.03,
            f"their widths are within a quarter ({ratios.min():.2f} to {ratios.max():.2f})": (
                ratios.between(0.75, 1.25).all()
            ),
        }
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
