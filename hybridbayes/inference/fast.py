"""NUTS for what the labels touch, over a Gaussian approximation of the feature model."""

from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from ..backend.graphs import building, constant
from ..backend.kernels.shifted import shifted_logsumexp
from ..backend.kernels.softmax import logsumexp
from ..backend.target import Target
from ..labels.rows import Rows
from ..model.equations import log_label_probability
from ..model.evidence import label_weights
from ..model.families.contrasts import contrasts
from ..model.families.family import Arrays
from ..model.joint import Declared, Joint, declare_labels, declare_logits
from ..model.spec import Spec
from ..model.terms import terms_of
from ..posterior.posterior import Posterior
from ..posterior.trace import from_draws
from . import nuts
from .alternatives import Alternative, alternatives
from .linearised import DIRECTIONS, Linearisation, Linearised
from .modes import Modes
from .options import Options, Problem
from .starts import first_guess


def _sum_over_modes(
    spec: Spec, declared: Declared, rows: Rows, others: list[Alternative]
) -> pt.TensorVariable:
    """Add the labels' likelihood, summed over the modes. Return the log probability of each.

    It stands in for `declare_labels`, whose other factors rule out any `alternatives`.
    """
    params, logits, evidence = declared
    evidence = evidence[:, constant(rows.labels)]
    times = constant(label_weights(spec, rows))
    first = params.declared[Linearised.name]["level"]
    tie = params.tie.generative
    rest = logits - constant(contrasts(len(spec.classes))) @ (tie * first)
    theirs = np.array([other.logits for other in others])
    shifts = constant(np.hstack(list(theirs)))
    total = partial(shifted_logsumexp, factor=tie, shifts=shifts, times=times)
    sure = spec.gathering.labels_are_sure(rows)
    if sure:  # the labeled classes' logits then enter as they are
        votes = (evidence >= 0) * times
        given = (rest * votes).sum() + tie * (constant(theirs) * votes).sum(axis=(1, 2))
    else:
        given = total(rest + evidence)
    of_others = given - total(rest) + constant([other.weight for other in others])
    of_first = (log_label_probability(logits, evidence, sure) * times).sum()
    each = pt.concatenate([of_first[None], of_others])
    summed = pm.Potential("modes", logsumexp(each[:, None]).sum())
    return each - summed


def pose(joint: Joint, options: Options, modes: Modes) -> Problem:
    """Sample θ and the directions of θ′ that the labels inform, and draw the rest given those."""
    spec = joint.spec
    if joint.added or options.init == "dispersed":
        cause = f"{joint.added[0]!r} was added to the model" if joint.added else "init='dispersed'"
        raise ValueError(f"{cause}, which needs inference='nuts' or 'auto', not 'fast'.")
    if not spec.modelled:  # there is nothing to approximate
        return nuts.pose(joint, options, modes)
    linearisation = Linearisation(joint, modes)
    others = alternatives(joint, modes)
    terms = [*(term for term in terms_of(spec) if not term.of_features), linearisation.term]
    # No user has added to this model, so its transforms keep every parameter in its range.
    with building(), pm.Model(model=None, check_bounds=False) as model:
        labeled = joint.rows.labeled()
        declared = declare_logits(spec, terms, labeled)
        extras = []
        if others:
            extras.append(_sum_over_modes(spec, declared, labeled, others))
        else:
            declare_labels(spec, declared, labeled)
    target = Target(model, extras=extras, rough=True)

    def finish(points: np.ndarray, stats: xr.Dataset) -> Posterior:
        free = target.unflatten(points)
        rng = np.random.default_rng(options.random_state)
        z = free.pop(DIRECTIONS)
        features = linearisation.complete(free, z, stats, rng)
        if others:
            log_p = target.density.extras_at(points)[0]
            picks = (log_p + rng.gumbel(size=log_p.shape)).argmax(axis=1)
            _move_to_modes(features, picks, others, modes)
            _record_modes(stats, picks, others)
        return from_draws(joint, free | features, options.chains, stats)

    origin = target.flatten(first_guess(spec))
    return Problem(target.density, lambda _: origin, finish, low_rank=not spec.smooth)


def _move_to_modes(
    features: Arrays, picks: np.ndarray, others: list[Alternative], modes: Modes
) -> None:
    """Give each draw the θ′ of its pick, in place. 0 is the first mode, and `others` follow."""
    for pick, other in enumerate(others, 1):
        picked = picks == pick
        drawn = other.point
        if drawn is None:  # the first mode under another naming
            drawn = {name: values[picked] for name, values in features.items()}
        for name, values in modes.renamed(drawn, other.naming).items():
            features[name][picked] = values


def _record_modes(stats: xr.Dataset, picks: np.ndarray, others: list[Alternative]) -> None:
    like = stats["diverging"]
    picks = picks.reshape(like.shape)
    numbers = np.array([0, *(other.mode for other in others)])
    stats["mode"] = like.dims, numbers[picks]
    stats["first_naming"] = like.dims, picks == 0
