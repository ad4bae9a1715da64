"""Full NUTS where it is cheap, or where it is affordable and the fast route is poor."""

from ..core.joint import Joint
from ..posterior.diagnosis import MAX_APPROXIMATION_ERROR
from . import fast, nuts
from .cost import sampling_work
from .feature_mode import FeatureMode
from .options import Fit, Options

# Up to so many rows, and this much work for a gradient of the feature model, NUTS takes at most
# about twice as long as the fast route, whose approximation is also at its weakest there.
_FEW_ROWS, _CHEAP = 300, 1.6e4
_AFFORDABLE = 4e10  # the work of a whole run with the default options


def sample(joint: Joint, options: Options) -> Fit:
    """The choice depends on the table and the model, and not on the number of draws."""
    spec, rows = joint.spec, joint.rows
    if not spec.modelled or joint.added or options.init == "dispersed":
        return nuts.sample(joint, options)
    mode = FeatureMode(spec, rows)
    gradient = mode.target.density.work
    if len(rows.raw) <= _FEW_ROWS and gradient <= _CHEAP:
        return nuts.sample(joint, options, mode)
    fit = fast.sample(joint, options, mode)
    affordable = sampling_work(gradient, joint.predictor.n_values, Options()) <= _AFFORDABLE
    if affordable and not (fit.diagnosis.approximation_error or 0) <= MAX_APPROXIMATION_ERROR:
        return nuts.sample(joint, options, mode)
    return fit
