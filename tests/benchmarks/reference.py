"""B, the unit of time: Bambi's default logistic regression on pima's 20 labeled rows."""

import os
import time
from functools import cache

import numpy as np
import pandas as pd

from .common import fit, quietly
from .tables import split

PIMA = ("pima", 20, 0)


def bambi_seconds():
    import bambi

    data = split(*PIMA)
    rows = data.X.assign(y=data.y)[pd.notna(data.y)]
    formula = "y['Yes'] ~ " + " + ".join(data.X)
    start = time.perf_counter()
    model = bambi.Model(formula, rows, family="bernoulli")
    quietly(model.fit, chains=4, cores=os.cpu_count(), random_seed=0, progressbar=False)
    return time.perf_counter() - start


@cache
def unit_of_time():
    """The median of three later fits in this process. Ours is compiled here too."""
    fit(*split(*PIMA)[:2], draws=10, tune=10)
    seconds = float(np.median([bambi_seconds() for _ in range(4)][1:]))
    print(f"B is {seconds:.1f} s")
    return seconds
