"""Full NUTS where it is cheap, or where it is affordable and the fast route is poor."""

import numpy as np

from ..core.joint import Joint
from ..posterior.diagnosis import MAX_APPROXIMATION_ERROR
from . import fast, nuts
from .cost import sampling_work
from .feature_mode import FeatureMode
from .options import Fit, Options
from .running import FULL_RUN

# Up to so many rows, and this much work for a gradient of the feature model, NUTS takes seconds.
# With few rows for each column the fast route is too sure, so there NUTS may take twice the work.
_FEW_ROWS, _CHEAP, _FEW_PER_COLUMN = 300, 1.6e4, 10
_AFFORDABLE = 2e10  # the work of a whole run with the default options
_FEW_CELLS = 30
_ALIKE = 0.03  # the mean difference in probability between two fits that agree


def sample(joint: Joint, options: Options) -> Fit:
    """The first choice depends on the table and the model, and not on the number of draws."""
    spec, rows = joint.spec, joint.rows
    if not spec.modelled or joint.added or options.init == "dispersed":
        return nuts.sample(joint, options)
    mode = FeatureMode(spec, rows)
    gradient = mode.target.density.work
    short = len(rows.raw) < _FEW_PER_COLUMN * sum(family.d for family in spec.modelled)
    if len(rows.raw) <= _FEW_ROWS and gradient <= _CHEAP * (1 + short):
        fit = nuts.sample(joint, options, mode)
        if fit.diagnosis.ok or options.draws * options.chains < FULL_RUN:
            return fit
        # Chains often fail here by wandering among clusterings that predict alike.
        other = fast.sample(joint, options, mode)
        return other if other.diagnosis.ok and _agree(fit, other) else fit
    affordable = sampling_work(gradient, joint.predictor.n_values, Options()) <= _AFFORDABLE
    if affordable and _has_nearly_empty_column(joint):
        return nuts.sample(joint, options, mode)
    fit = fast.sample(joint, options, mode)
    if affordable and not (fit.diagnosis.approximation_error or 0) <= MAX_APPROXIMATION_ERROR:
        return nuts.sample(joint, options, mode)
    return fit


def _has_nearly_empty_column(joint: Joint) -> bool:
    """Its parameters are far from Gaussian, and the fast route's check seldom sees its cells."""
    raw, spec = joint.rows.raw, joint.spec
    cells = (~np.isnan(raw)).sum(axis=0)[[j for f in spec.modelled for j in spec.positions(f)]]
    return bool(cells.min() < min(_FEW_CELLS, len(raw) / 4))


def _agree(first: Fit, second: Fit) -> bool:
    p, q = (fit.posterior.mean(fit.posterior.rows.raw) for fit in (first, second))
    return float(abs(p - q).sum(axis=1).mean() / 2) <= _ALIKE
