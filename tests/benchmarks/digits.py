"""Ten classes: scikit-learn's digits with 100 labels, beside the peers."""

from .common import SHORT, fit, gather, score
from .peers import peer_losses
from .tables import split


def run(seed):
    data, line = split("digits", 100, seed), {}
    for coupling in ("learn", 0):
        clf, seconds = fit(data.X, data.y, coupling=coupling, **SHORT)
        line[f"coupling={coupling}"] = score(clf, data.X_test, data.y_test)
        print(f"seed {seed}, coupling={coupling}: {seconds:.0f} s", flush=True)
    return line | peer_losses(data)


if __name__ == "__main__":
    print(gather(run, zip(range(2))).mean().sort_values().round(3).to_string())
