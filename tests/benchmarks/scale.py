"""Time and memory as simulated tables with 100 labels grow.

Memory is read as Linux reports it.
"""

import resource
import time
import tracemalloc

from ..helpers import blobs
from .common import SHORT, conclude, fit, score


def timed(n, d):
    X, y, _ = blobs(n, d, 100)
    fit(X[:200], y[:200], **SHORT)  # compile
    clf, seconds = fit(X, y)
    X, _, truth = blobs(2000, d, seed=1)
    stats = clf.idata_["sample_stats"]
    steps, stride = float(stats["n_steps"].mean()), stats.attrs["stride"]
    print(
        f"{n} x {d}: {seconds:.1f} s, stride {stride}, {steps:.0f} steps,",
        f"loss {score(clf, X, truth):.3f},",
        "healthy" if clf._diagnosis.ok else "warned",
        flush=True,
    )
    return clf, seconds


def main():
    (_, short), (clf, long) = timed(10_100, 10), timed(100_100, 10)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    (_, narrow), (_, wide) = timed(2000, 20), timed(2000, 200)

    X = blobs(1_000_000, 10, seed=2)[0]
    tracemalloc.start()
    start = time.perf_counter()
    output = clf.predict_proba(X)
    extra = (tracemalloc.get_traced_memory()[1] - output.nbytes) / 1e6
    print(f"a million predictions, with allocations traced: {time.perf_counter() - start:.0f} s")
    conclude(
        {
            f"10 times the rows take at most 11 times as long ({long / short:.1f})": long
            <= 11 * short,
            f"the process stays under 2 GB ({gigabytes:.2f})": gigabytes < 2,
            f"10 times the columns take at most 10 times as long ({wide / narrow:.1f})": wide
            <= 10 * narrow,
            f"a million predictions need at most 500 MB more ({extra:.0f})": extra <= 500,
        }
    )


if __name__ == "__main__":
    main()
