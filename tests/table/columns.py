"""A small table, and notes that tell its classes."""

import numpy as np
import pandas as pd

from hybridbayes.shapes.text.kinds import TEXT_KINDS
from hybridbayes.table.table import Table

from ..helpers import blobs

X, Y, TRUTH = blobs(200, 2, 30, gap=1)
TOPICS = {
    "no": "refund invoice charge card billing fee",
    "yes": "crash error freeze reboot bug screen",
}


def notes(classes, seed=0, join=" ", spell=str):
    rng, common = np.random.default_rng(seed), [f"word{i}" for i in range(60)]
    return [
        join.join(
            map(spell, rng.permutation([*rng.choice(TOPICS[k].split(), 3), *rng.choice(common, 6)]))
        )
        for k in classes
    ]


def encoder_of(cells, **options):
    return Table(pd.DataFrame({"a": cells}), text_kinds=TEXT_KINDS, **options).schema.encoders[0]
