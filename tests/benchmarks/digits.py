"""Ten classes: scikit-learn's digits with 100 labels, beside the peers."""

import pandas as pd

from .common import fit, score
from .peers import peer_losses
from .tables import split


def run(seed):
    data, line = split("digits", 100, seed), {}
    for coupling in ("learn", 0):
        clf, seconds = fit(data.X, data.y, coupling=coupling, random_state=seed)
        line[f"coupling={coupling}"] = loss = score(clf, data.X_test, data.y_test)
        checks = clf._diagnosis
        print(
            f"seed {seed}, coupling={coupling}: log loss {loss:.3f}, {seconds:.0f} s,",
            f"R-hat {checks.max_rhat:.3f}, ESS {checks.min_ess:.0f},",
            f"{checks.divergences} divergences",
            flush=True,
        )
    return line | peer_losses(data)


if __name__ == "__main__":
    print(pd.DataFrame(map(run, range(2))).mean().sort_values().round(3).to_string())
