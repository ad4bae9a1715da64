"""Which rows to label next."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ..backend.blas import serial_blas
from ..labels.rows import row_keys, too_empty
from ..model.families.family import Arrays
from ..posterior.posterior import MANY_CLASSES, Posterior, softmax
from ..shapes.geometry import Geometry, kmeans, squared_distances
from ..table.schema import Schema
from .doubt import Doubt

_CANDIDATES, _TARGETS = 1500, 300
_PROBABILITIES = 800_000  # a small pool affords more draws, and surer scores
_N_LIKELIEST = 5
_NO_GAIN = 1e-6
_MOST_RESTARTED = 500  # centres; one search for more is as good as the best of several
_NEAR = 0.1  # rows this close, in standard deviations for each coordinate, are near copies


class Pool:
    """Some of a table's rows to pick from, and which of them are no longer worth a pick.

    Each row has a `penalty`, which rises if it is nearly empty, a copy of a pick, or taken.
    """

    def __init__(
        self, schema: Schema, raw: np.ndarray, taken: np.ndarray, n: int, seed: Any = 0
    ) -> None:
        keys, rng = row_keys(schema, raw), np.random.default_rng(seed)
        penalty = too_empty(schema, raw) * (n + 1.0) + pd.Series(keys).duplicated().to_numpy()
        penalty += np.isin(keys, row_keys(schema, taken)) * 3 * (n + 1.0)
        self.rows = np.lexsort([rng.random(len(raw)), penalty])[: max(_CANDIDATES, 5 * n)]
        self.schema, self.raw, self.penalty = schema, raw[self.rows], penalty[self.rows]
        self._geometry, self._picks = Geometry.plain(schema), list[int]()
        self._points = self._geometry.points(schema, self.raw)
        self._norms = np.vecdot(self._points, self._points)

    def avoid(self, raw: np.ndarray) -> None:
        """Send near copies of these rows to the back."""
        distances = squared_distances(self._points, self._geometry.points(self.schema, raw))
        self.penalty += distances.min(axis=1, initial=np.inf) < _NEAR**2 * self._points.shape[1]

    def pick(self, scores: np.ndarray) -> int:
        """Take the row with the highest score among those with the least penalty."""
        eligible = np.flatnonzero(self.penalty == self.penalty.min())
        best = int(eligible[scores[eligible].argmax()])
        distances = self._norms - 2 * (self._points @ self._points[best]) + self._norms[best]
        self.penalty += distances < _NEAR**2 * self._points.shape[1]
        self.penalty[best] = np.inf
        self._picks.append(best)
        return best

    @property
    def picks(self) -> np.ndarray:
        """Their positions in the table, in the order in which they were taken."""
        return self.rows[self._picks]


def pick_spread(pool: Pool, taken: np.ndarray, n: int) -> None:
    """Typical rows of the clusters that the `taken` rows leave uncovered. It needs no label."""
    geometry = Geometry.learn(pool.schema, pool.raw).with_tails()  # a rare class may lie far out
    points, seen = geometry.points(pool.schema, pool.raw), geometry.points(pool.schema, taken)
    n_centres = min(len(seen) + n, max(2 * n, 200))
    search = kmeans(points, n_centres, n_init=3 if n_centres <= _MOST_RESTARTED else 1)
    centres = search.cluster_centers_
    sizes = np.bincount(search.labels_, minlength=len(centres))
    among = squared_distances(centres, centres)
    n_taken = np.bincount(squared_distances(seen, centres).argmin(axis=1), minlength=len(centres))
    gaps = among[n_taken > 0].min(axis=0, initial=2 * among.max() + 1)
    gains, norms = np.maximum(gaps - among, 0) @ sizes, np.vecdot(points, points)
    for _ in range(n):
        best = -1
        while best != gains.argmax():  # gains only fall, so only the best needs to be up to date
            best = int(gains.argmax())
            gains[best] = np.maximum(gaps - among[best], 0) @ sizes
        if gains[best] <= _NO_GAIN:  # none is uncovered, so take the most thinly covered
            best = int((sizes / (1 + n_taken)).argmax())
        n_taken[best] += 1
        pool.pick(2 * (points @ centres[best]) - norms)
        gaps = np.minimum(gaps, among[best])


def pick_informative(pool: Pool, p: np.ndarray, n: int, place: Arrays | None = None) -> None:
    """The rows whose labels would most shrink the doubt about all the others' labels.

    `p` is (draw, class, row), and each pick allows for the earlier ones. The model may be sure of
    an unlabeled cluster just because no label shows it. So every other pick goes to its `place`,
    from the first, until it has its share of the batch.
    """
    p = _likeliest(p)
    mean = p.mean(axis=0)
    # In these units, a squared covariance is about twice the mutual information of two labels.
    # It would overstate that for rare outcomes, which a few draws decide.
    spread = (p - mean) / np.sqrt(len(p) * (mean + 0.03))
    remoteness, quota = np.full(len(pool.raw), np.inf), 0.0
    if place:
        points = Geometry.among(place).points(pool.schema, pool.raw)
        remoteness = np.linalg.norm(points - place["middle"], axis=1) / (place["radius"] + 1e-9)
        quota = n * float(place["share"])
    if len(p) > p.shape[1] * p.shape[2]:  # so few rows' deviations span fewer dimensions
        spread = np.linalg.qr(spread.reshape(len(p), -1), "r").reshape(-1, *p.shape[1:])
    doubt, n_runs = Doubt(spread[:, :, :_TARGETS]), math.ceil(len(pool.raw) / _CANDIDATES)
    # A large batch takes its picks from one share of the pool after another, so that each costs
    # no more than in a small one.
    for run, turns in enumerate(np.array_split(np.arange(n), n_runs)):
        doubt.consider(spread[:, :, run::n_runs])
        scores = np.full(len(pool.raw), -np.inf)
        for turn in turns:
            scores[run::n_runs] = doubt.scores
            due = turn % 2 == 0 and turn < 2 * quota and (remoteness[pool.penalty == 0] <= 1).any()
            doubt.shrink(spread[:, :, pool.pick(-remoteness if due else scores)])


def probabilities_for_picking(posterior: Posterior, raw: np.ndarray) -> np.ndarray:
    """What `pick_informative` uses of the rows' probabilities, which of many classes is a few."""
    dtype = np.float32 if posterior.has_many_classes else float
    return posterior.reduce(lambda odds: _likeliest(softmax(odds)), raw, dtype=dtype).astype(float)


def _likeliest(p: np.ndarray) -> np.ndarray:
    """Of many classes, each row's likeliest. The others' probabilities hardly vary."""
    if p.shape[1] < MANY_CLASSES:
        return p
    classes = np.argsort(-p.mean(axis=0), axis=0)[:_N_LIKELIEST]
    return p[:, classes, np.arange(p.shape[2])]


@serial_blas()
def suggest_labels(posterior: Posterior, raw: np.ndarray, n: int, place: Arrays) -> np.ndarray:
    """Positions among these rows."""
    taken = raw[:0]
    if posterior.joint.has_rows:
        taken = posterior.rows.labeled().raw[posterior.rows.voted]
    pool = Pool(posterior.spec.schema, raw, taken, n)
    few = posterior.within_budget(len(pool.raw), _PROBABILITIES)
    pick_informative(pool, probabilities_for_picking(few, pool.raw), n, place)
    return pool.picks
