"""Which rows to label next."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..backend.blas import serial_blas
from ..labels.rows import row_keys, too_empty
from ..model.families.family import Arrays
from ..posterior.posterior import MANY_CLASSES, Posterior, softmax
from ..shapes.geometry import Geometry, kmeans, squared_distances
from ..table.schema import Schema
from .doubt import Doubt

# Scoring takes time in proportion to the candidates, the targets and the probabilities.
_N_CANDIDATES = 1500  # that one pick is chosen from
_CANDIDATES_PER_PICK = 5  # at the least, in a large batch
_N_TARGETS = 300  # rows that stand for all whose labels are in doubt
_MOST_PROBABILITIES = 800_000  # a small pool affords more draws, and surer scores
_N_LIKELIEST = 5  # of many classes, for each row
_RARE_OUTCOME = 0.03  # the probability below which a class's doubt is played down
_NEAR_COPY = 0.1  # the distance between such rows, in standard deviations for each coordinate

_CENTRES_FOR_SPREAD = 200  # at most, unless the batch is large
_MOST_CENTRES_RESTARTED = 500  # one search for more is as good as the best of several
_N_RESTARTS = 3
_NO_GAIN = 1e-6  # in squared distance: less is rounding


class Pool:
    """Some of a table's rows to pick from, and which of them are no longer worth a pick.

    Each row has a `penalty`, which rises if it is nearly empty, a copy of a pick, or taken.
    """

    def __init__(
        self,
        schema: Schema,
        raw: np.ndarray,
        taken: np.ndarray,
        n: int,
        seed: int | Sequence[int] = 0,
    ) -> None:
        keys = row_keys(schema, raw)
        is_repeat = pd.Series(keys).duplicated().to_numpy()
        is_taken = np.isin(keys, row_keys(schema, taken))
        step = n + 1.0  # more than being near to every pick adds up to
        penalty = is_repeat + step * too_empty(schema, raw) + 3 * step * is_taken
        tie_breaks = np.random.default_rng(seed).random(len(raw))
        size = max(_N_CANDIDATES, _CANDIDATES_PER_PICK * n)
        self.rows = np.lexsort([tie_breaks, penalty])[:size]
        self.schema = schema
        self.raw = raw[self.rows]
        self.penalty = penalty[self.rows]
        self._picks: list[int] = []
        self._geometry = Geometry.plain(schema)
        self._points = self._geometry.points(schema, self.raw)
        self._norms = np.vecdot(self._points, self._points)
        self._near = _NEAR_COPY**2 * self._points.shape[1]  # as a squared distance

    def avoid(self, raw: np.ndarray) -> None:
        """Send near copies of these rows to the back."""
        distances = squared_distances(self._points, self._geometry.points(self.schema, raw))
        self.penalty += distances.min(axis=1, initial=np.inf) < self._near

    def pick(self, scores: np.ndarray) -> int:
        """Take the row with the highest score among those with the least penalty."""
        eligible = np.flatnonzero(self.penalty == self.penalty.min())
        best = int(eligible[scores[eligible].argmax()])
        distances = self._norms - 2 * (self._points @ self._points[best]) + self._norms[best]
        self.penalty += distances < self._near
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
    points = geometry.points(pool.schema, pool.raw)
    seen = geometry.points(pool.schema, taken)
    n_centres = min(len(seen) + n, max(2 * n, _CENTRES_FOR_SPREAD))
    n_searches = _N_RESTARTS if n_centres <= _MOST_CENTRES_RESTARTED else 1
    search = kmeans(points, n_centres, n_init=n_searches)
    centres = search.cluster_centers_
    sizes = np.bincount(search.labels_, minlength=len(centres))
    among = squared_distances(centres, centres)
    n_taken = np.bincount(squared_distances(seen, centres).argmin(axis=1), minlength=len(centres))
    # Each centre's distance to a covered one, and how far covering it would lower all rows'.
    gaps = among[n_taken > 0].min(axis=0, initial=2 * among.max() + 1)
    gains = np.maximum(gaps - among, 0) @ sizes
    norms = np.vecdot(points, points)
    for _ in range(n):
        best = -1
        while best != gains.argmax():  # gains only fall, so only the best needs to be up to date
            best = int(gains.argmax())
            gains[best] = np.maximum(gaps - among[best], 0) @ sizes
        if gains[best] <= _NO_GAIN:  # none is uncovered, so take the most thinly covered
            best = int((sizes / (1 + n_taken)).argmax())
        n_taken[best] += 1
        nearness = 2 * (points @ centres[best]) - norms  # a constant less the squared distance
        pool.pick(nearness)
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
    spread = (p - mean) / np.sqrt(len(p) * (mean + _RARE_OUTCOME))
    remoteness = np.full(len(pool.raw), np.inf)  # from the cluster's middle, in its radius
    quota = 0.0
    if place:
        points = Geometry.among(place).points(pool.schema, pool.raw)
        remoteness = np.linalg.norm(points - place["middle"], axis=1) / (place["radius"] + 1e-9)
        quota = n * float(place["share"])
    if len(p) > p.shape[1] * p.shape[2]:  # so few rows' deviations span fewer dimensions
        spread = np.linalg.qr(spread.reshape(len(p), -1), "r").reshape(-1, *p.shape[1:])
    doubt = Doubt(spread[:, :, :_N_TARGETS])
    n_runs = math.ceil(len(pool.raw) / _N_CANDIDATES)
    # A large batch takes its picks from one share of the pool after another, so that each costs
    # no more than in a small one.
    for run, turns in enumerate(np.array_split(np.arange(n), n_runs)):
        doubt.consider(spread[:, :, run::n_runs])
        scores = np.full(len(pool.raw), -np.inf)
        for turn in turns:
            scores[run::n_runs] = doubt.scores
            clusters_turn = turn % 2 == 0 and turn < 2 * quota
            if clusters_turn and (remoteness[pool.penalty == 0] <= 1).any():
                picked = pool.pick(-remoteness)
            else:
                picked = pool.pick(scores)
            doubt.shrink(spread[:, :, picked])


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
    """The positions of the n rows to label next. `place` is a cluster that lacks labels, if any."""
    taken = raw[:0]
    if posterior.joint.has_rows:
        taken = posterior.rows.labeled().raw[posterior.rows.voted]
    pool = Pool(posterior.spec.schema, raw, taken, n)
    few = posterior.within_budget(len(pool.raw), _MOST_PROBABILITIES)
    pick_informative(pool, probabilities_for_picking(few, pool.raw), n, place)
    return pool.picks
