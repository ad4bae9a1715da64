"""Where a numeric column's honest values end, and wild cells begin."""

import numpy as np
from scipy import stats

from .rounding import is_constant, round_outwards

type Interval = tuple[float, float]

EVERYTHING: Interval = (-np.inf, np.inf)

# A cell is wild beyond this many times the range of the rest, or more if they have a long tail.
_REACH = 6.0
# With so many values their shape is known, and a short tail has a shorter reach.
_MANY_VALUES = 50
_SHORT_REACH = 3.0
_N_NEAREST_LABELS = 3  # they say what class a column's end has
# Far cells are an honest cluster if they are so many, and such a share of the column.
_MIN_CLUSTER_CELLS = 5
_MIN_CLUSTER_SHARE = 0.03
_MIN_CLUSTER_VALUES = 3  # fewer may be codes
_MAX_CHANCE_OF_ONE_CLASS = 0.06  # the p-value below which far cells' shared label is no accident


def outside(x: np.ndarray, interval: Interval) -> np.ndarray:
    """Which values lie outside. Missing ones do not."""
    return (x < interval[0]) | (x > interval[1])


def confirmed_by_labels(x: np.ndarray, labels: np.ndarray, limits: Interval) -> np.ndarray:
    """The labeled cells beyond the limits, where too many of them share a class for chance.

    One value that all such cells repeat may go with a class and yet be no measurement.
    """
    real = [np.zeros(0)]
    labeled = labels >= 0
    for side in (x < limits[0], x > limits[1]):
        far = x[side]
        if not (side & labeled).any() or np.ptp(far) == 0:
            continue
        counts = np.bincount(labels[side & labeled])
        commonest = counts.argmax()
        of_class = labels == commonest
        # One label can only speak for cells that lie together.
        together = len(far) >= _MIN_CLUSTER_VALUES and np.ptp(far) < np.abs(far).min()
        if counts[commonest] == 1 and not together:
            continue
        chance = stats.hypergeom.sf(
            counts[commonest] - 1, labeled.sum(), of_class.sum(), counts.sum()
        )
        if chance < _MAX_CHANCE_OF_ONE_CLASS:
            real.append(x[side & of_class])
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
            nearest = labels[kept][outwards >= np.sort(outwards)[-_N_NEAREST_LABELS:][0]]
            shares = np.bincount(nearest, minlength=labels.max() + 1) / len(nearest)
            found |= side & (labels >= 0) & (shares[labels] <= 0.5)
    return found


def learn_limits(x: np.ndarray, real: np.ndarray) -> Interval:
    """Beyond which a cell is wild, from values that are not constant.

    The `real` values are honest wherever they lie. Rounding hides the rows that set the limits.
    """
    distinct, counts = np.unique(x, return_counts=True)
    _, limits = _body(distinct, counts, real)
    return round_outwards(*limits)


def inlier_range(distinct: np.ndarray, counts: np.ndarray, real: np.ndarray) -> Interval:
    """The least and the greatest of these sorted values that are not wild."""
    honest, _ = _body(distinct, counts, real)
    return honest


def _body(values: np.ndarray, counts: np.ndarray, real: np.ndarray) -> tuple[Interval, Interval]:
    """The range of the honest values, and its limits.

    It grows from the middle half of the cells, for as long as anything lies within its reach.
    """
    n_cells = counts.sum()
    start, stop = _core(values, counts)
    while True:
        low, high = float(values[start]), float(values[stop - 1])
        reach = _reach(values[start:stop], counts[start:stop])
        limits = (low - reach, high + reach)
        grown = int(values.searchsorted(limits[0])), int(values.searchsorted(limits[1], "right"))
        if grown != (start, stop):
            start, stop = grown
        elif _is_cluster(values[stop:], counts[stop:], high, n_cells):
            stop += 1
        elif _is_cluster(values[:start][::-1], counts[:start][::-1], low, n_cells):
            start -= 1
        elif len(real):
            return _extended_to(real, (low, high), limits)
        else:
            return (low, high), limits


def _core(values: np.ndarray, counts: np.ndarray) -> tuple[int, int]:
    """The slice of the values that is surely honest: the middle half, widened until it varies."""
    n_cells = counts.sum()
    start, stop = _middle(counts)
    # One value in very many cells may be a code, so it must not be the start for that alone.
    first, end = _middle(np.minimum(counts, n_cells / 10))
    if max(start, first) < min(stop, end):
        start, stop = max(start, first), min(stop, end)
    while stop - start < len(values) and is_constant(values[start:stop], n_cells):
        below = float(values[start]) - float(values[start - 1]) if start else np.inf
        above = float(values[stop]) - float(values[stop - 1]) if stop < len(values) else np.inf
        if stop == len(values) or below < above:
            start -= 1
        else:
            stop += 1
    return start, stop


def _extended_to(real: np.ndarray, honest: Interval, limits: Interval) -> tuple[Interval, Interval]:
    """The range and limits with the `real` values. The gap is no tail, so their reach is short."""
    low = min(honest[0], real.min())
    high = max(honest[1], real.max())
    reach = _SHORT_REACH * (high - low)
    lower = low - reach if low < limits[0] else limits[0]
    upper = high + reach if high > limits[1] else limits[1]
    return (float(low), float(high)), (float(lower), float(upper))


def _middle(counts: np.ndarray) -> tuple[int, int]:
    """The slice of the values that holds the middle half of the cells."""
    total = np.cumsum(counts)
    start, last = np.searchsorted(total, [total[-1] / 4, total[-1] * 3 / 4])
    return int(start), int(last) + 1


def _reach(values: np.ndarray, counts: np.ndarray) -> float:
    """How far past these values the next may lie: farther if they are few or long-tailed."""
    span = _trimmed_range(values, 0)
    inner = _trimmed_range(values, len(values) // 4)
    tail = max(1.0, span / inner / 5)  # about 1 for normal values
    n_telling = max(int(counts.sum() - counts.max()), 1)
    reach = _REACH * span * tail
    if len(values) >= _MANY_VALUES:
        core, length = _tail(values)
        reach = min(reach, _SHORT_REACH * core * max(1.0, length) ** 2)
    return reach * (1 + 20 / n_telling)


def _is_cluster(beyond: np.ndarray, counts: np.ndarray, edge: float, n_cells: int) -> bool:
    """Whether the values past an edge, nearest first, open with a group of honest ones."""
    if not len(beyond):
        return False
    with np.errstate(over="ignore"):
        near = np.abs(beyond - beyond[0]) <= abs(beyond[0] - edge)
    enough = counts[near].sum() >= max(_MIN_CLUSTER_CELLS, _MIN_CLUSTER_SHARE * n_cells)
    return bool(enough and (near.sum() >= _MIN_CLUSTER_VALUES or beyond[0] == 0))


def beyond_gap(x: np.ndarray, least: float) -> np.ndarray:
    """The cells above the top quarter's widest gap, if it is `least` times the range of the rest.

    Such cells are not wild, and yet a feature model may take them for a class.
    """
    ordered = np.sort(x[~np.isnan(x)])
    nothing = np.zeros(len(x), dtype=bool)
    unit = np.abs(ordered).max(initial=1e-300)  # squares of extreme units would overflow
    ordered = ordered / unit
    if len(np.unique(ordered)) < _MANY_VALUES:
        return nothing
    top_quarter = len(ordered) * 3 // 4
    n_below_gap = top_quarter + np.diff(ordered[top_quarter:]).argmax() + 1
    rest = ordered[:n_below_gap]
    gap = ordered[n_below_gap] - rest[-1]
    if not gap > least * (rest[-1] - rest[0]):
        return nothing
    _, tail_length = _tail(rest)
    short_tailed = tail_length < 4 / 3
    adds_variance = ordered.var() > 1.2 * rest.var()
    return x / unit > rest[-1] if short_tailed and adds_variance else nothing


def _tail(values: np.ndarray) -> tuple[float, float]:
    """The range of many sorted values, and how long their tails are: 1 for normal ones.

    Their last few are left out, since one outlier would otherwise make way for the next.
    """
    core = _trimmed_range(values, len(values) // _MANY_VALUES)
    inner = _trimmed_range(values, len(values) // 4)
    return core, core / inner / 3 if inner else np.inf


def _trimmed_range(values: np.ndarray, n_skipped: int) -> float:
    """The range of sorted values, without so many at each end."""
    return float(values[-1 - n_skipped]) - float(values[n_skipped])
