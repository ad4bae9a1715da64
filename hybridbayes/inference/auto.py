"""Full NUTS where it is cheap, or where it is affordable and the fast route is poor."""

from ..core.joint import Joint
from ..posterior.diagnosis import MAX_APPROXIMATION_ERROR
from . import fast, nuts
from .cost import sampling_work
from .feature_mode import FeatureMode
from .options import Fit, Options

# The work of one gradient of the feature model, and of a whole run with the default options.
_CHEAP, _AFFORDABLE = 1.6e4, 4e10


def sample(joint: Joint, options: Options) -> Fit:
    """The choice depends on the table and the model, and not on the number of draws."""
    spec, rows = joint.spec, joint.rows
    if not spec.modelled or joint.added or options.init == "dispersed":
        return nuts.sample(joint, options)
    mode = FeatureMode(spec, rows)
    gradient = mode.target.density.work
    affordable = sampling_work(gradient, joint.predictor.n_values, Options()) <= _AFFORDABLE
    # The fast route saves the unlabeled rows' work only.
    if gradient <= _CHEAP or (affordable and spec.n_unlabeled <= spec.n_labeled):
        return nuts.sample(joint, options, mode)
    fit = fast.sample(joint, options, mode)
    if affordable and not (fit.diagnosis.approximation_error or 0) <= MAX_APPROXIMATION_ERROR:
        return nuts.sample(joint, options, mode)
    return fit
