"""Where a numeric column's honest values end, and wild cells begin."""

import numpy as np
from scipy import stats

from .rounding import is_constant, round_outwards

type Interval = tuple[float, float]

EVERYTHING: Interval = (-np.inf, np.inf)

# A cell is wild beyond this many times the range of the rest, or more if they have a long tail.
_REACH = 6.0
# With so many values their shape is known, and a short tail has a shorter reach.
_MANY, _SHORT_REACH = 50, 3.0
_NEAREST = 3  # labeled rows, which say what class a column's end has
_CLUSTER_SHARE, _BY_CHANCE = 0.03, 0.06


def outside(x: np.ndarray, interval: Interval) -> np.ndarray:
    """Which values lie outside. Missing ones do not."""
    return (x < interval[0]) | (x > interval[1])


def confirmed_by_labels(x: np.ndarray, labels: np.ndarray, limits: Interval) -> np.ndarray:
    """The labeled cells beyond the limits, where too many of them share a class for chance.

    One value that all such cells repeat may go with a class and yet be no measurement.
    """
    real, labeled = [np.zeros(0)], labels >= 0
    for side in (x < limits[0], x > limits[1]):
        if not (side & labeled).any() or np.ptp(x[side]) == 0:
            continue
        counts = np.bincount(labels[side & labeled])
        k, sizes = counts.argmax(), (labeled.sum(), (labels == counts.argmax()).sum(), counts.sum())
        # One label can only speak for cells that lie together.
        together = counts[k] > 1 or (side.sum() >= 3 and np.ptp(x[side]) < np.abs(x[side]).min())
        if together and stats.hypergeom.sf(counts[k] - 1, *sizes) < _BY_CHANCE:
            real.append(x[side & (labels == k)])
    return np.concatenate(real)


def contradicted_by_labels(x: np.ndarray, labels: np.ndarray, limits: Interval) -> np.ndarray:
    """Which cells beyond the limits have another label than most of the nearest kept ones.

    Such a cell is likely an error. At the edge, it would outweigh the few rows that belong there.
    """
    kept = (labels >= 0) & (x >= limits[0]) & (x <= limits[1])
    found = np.zeros(len(x), dtype=bool)
    for sign, side in (-1, x < limits[0]), (1, x > limits[1]):
        if side.any() and kept.any():
            outwards = sign * x[kept]
            nearest = labels[kept][outwards >= np.sort(outwards)[-_NEAREST:][0]]
            shares = np.bincount(nearest, minlength=labels.max() + 1) / len(nearest)
            found |= side & (labels >= 0) & (shares[labels] <= 0.5)
    return found


def learn_limits(x: np.ndarray, real: np.ndarray) -> Interval:
    """Beyond which a cell is wild, from values that are not constant.

    The `real` values are honest wherever they lie. Rounding hides the rows that set the limits.
    """
    distinct, counts = np.unique(x, return_counts=True)
    return round_outwards(*_body(distinct, counts, real)[1])


def inlier_range(distinct: np.ndarray, counts: np.ndarray, real: np.ndarray) -> Interval:
    """The least and the greatest of these sorted values that are not wild."""
    return _body(distinct, counts, real)[0]


def _body(values: np.ndarray, counts: np.ndarray, real: np.ndarray) -> tuple[Interval, Interval]:
    """The range of the honest values, and its limits.

    It grows from the middle half of the cells, for as long as anything lies within its reach.
    """
    total, (start, stop) = np.cumsum(counts), _middle(counts)
    # One value in very many cells may be a code, so it must not be the start for that alone.
    first, end = _middle(np.minimum(counts, total[-1] / 10))
    if max(start, first) < min(stop, end):
        start, stop = max(start, first), min(stop, end)
    while stop - start < len(values) and is_constant(values[start:stop], total[-1]):
        below = float(values[start]) - float(values[start - 1]) if start else np.inf
        above = float(values[stop]) - float(values[stop - 1]) if stop < len(values) else np.inf
        downwards = stop == len(values) or below < above
        start, stop = (start - 1, stop) if downwards else (start, stop + 1)
    while True:
        low, high = float(values[start]), float(values[stop - 1])
        reach = _reach(values[start:stop], counts[start:stop])
        limits = (low - reach, high + reach)
        grown = int(values.searchsorted(limits[0])), int(values.searchsorted(limits[1], "right"))
        if grown != (start, stop):
            start, stop = grown
        elif _is_cluster(values[stop:], counts[stop:], high, total[-1]):
            stop += 1
        elif _is_cluster(values[:start][::-1], counts[:start][::-1], low, total[-1]):
            start -= 1
        elif len(real):  # their side gets room of its own, since the gap is no tail
            low, high = min(low, real.min()), max(high, real.max())
            ends = (low - _SHORT_REACH * (high - low), high + _SHORT_REACH * (high - low))
            lower, upper = np.where([low < limits[0], high > limits[1]], ends, limits).tolist()
            return (float(low), float(high)), (lower, upper)
        else:
            return (low, high), limits


def _middle(counts: np.ndarray) -> tuple[int, int]:
    total = np.cumsum(counts)
    start, last = np.searchsorted(total, [total[-1] / 4, total[-1] * 3 / 4])
    return int(start), int(last) + 1


def _reach(values: np.ndarray, counts: np.ndarray) -> float:
    """How far past these values the next may lie: farther if they are few or long-tailed."""
    span, quarter = float(values[-1]) - float(values[0]), len(values) // 4
    inner = float(values[-1 - quarter]) - float(values[quarter])
    tail = max(1.0, span / inner / 5)  # about 1 for normal values
    n_telling = max(int(counts.sum() - counts.max()), 1)
    reach = _REACH * span * tail
    if len(values) >= _MANY:
        core, length = _tail(values)
        reach = min(reach, _SHORT_REACH * core * max(1.0, length) ** 2)
    return reach * (1 + 20 / n_telling)


def _is_cluster(beyond: np.ndarray, counts: np.ndarray, edge: float, n_cells: int) -> bool:
    """Whether the values past an edge, nearest first, open with a group of honest ones."""
    if not len(beyond):
        return False
    with np.errstate(over="ignore"):
        near = np.abs(beyond - beyond[0]) <= abs(beyond[0] - edge)
    enough = counts[near].sum() >= max(5, _CLUSTER_SHARE * n_cells)
    return bool(enough and (near.sum() >= 3 or beyond[0] == 0))


def beyond_gap(x: np.ndarray, least: float) -> np.ndarray:
    """The cells above the top quarter's widest gap, if it is `least` times the range of the rest.

    Such cells are not wild, and yet a feature model may take them for a class.
    """
    ordered = np.sort(x[~np.isnan(x)])
    ordered, first = ordered / (unit := np.abs(ordered).max(initial=1e-300)), len(ordered) * 3 // 4
    if len(ordered) >= _MANY and len(np.unique(ordered)) >= _MANY:
        rest = ordered[: first + np.diff(ordered[first:]).argmax() + 1]
        wide = ordered[len(rest)] - rest[-1] > least * (rest[-1] - rest[0])
        if wide and _tail(rest)[1] < 4 / 3 and ordered.var() > 1.2 * rest.var():
            return x / unit > rest[-1]
    return np.zeros(len(x), dtype=bool)


def _tail(values: np.ndarray) -> tuple[float, float]:
    """The range of many sorted values, and how long their tails are: 1 for normal ones.

    Their last few are left out, since one outlier would otherwise make way for the next.
    """
    core, inner = (
        float(values[-1 - len(values) // n]) - float(values[len(values) // n]) for n in (_MANY, 4)
    )
    return core, core / inner / 3 if inner else np.inf
