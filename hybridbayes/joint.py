"""The joint q as a PyMC model. Equation numbers are those of Minka (2005).

Arrays are (class, row). Labelled rows come first.
"""

from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor.random.op import RandomVariable
from scipy import special

from .algebra import contrasts, logsumexp, summed_logsumexp, tiled
from .blocks.family import Arrays, Scope, Tensors
from .coupling import declare_tie
from .priors import constant, declare
from .spec import Spec
from .weights import declare_own_weights

# Whose logits: θ's for a row of the population or of the labelled sample, or those of θ′ alone.
type View = Literal["population", "sample", "features"]


@dataclass(frozen=True)
class Parameters:
    """θ′, and what θ adds to it.

    `tie` scales the generative logits and `own` is θ's own weights on T. `beta` weighs the rows'
    `predictors`. Where labels were gathered by class, the logits describe the labelled sample,
    and `shift` carries them over to the population, whose logits are `population`.
    """

    tie: Any
    own: pt.TensorVariable | None
    beta: pt.TensorVariable | None
    population: pt.TensorVariable | None
    shift: pt.TensorVariable | None
    blocks: dict[str, Tensors]


def log_joint(spec: Spec, params: Parameters, rows: Tensors) -> tuple[Any, Any]:
    """Equation 1, log p(k, x_G | x_D, θ′): terms for each class and row, and a class-free total."""
    terms = params.beta @ rows["predictors"]
    total = -(rows["pattern_counts"] * logsumexp(params.beta @ rows["patterns"])).sum()
    for family in spec.modelled:
        prefix = f"{family.name}:"
        data = {key.removeprefix(prefix): rows[key] for key in rows if key.startswith(prefix)}
        block_terms, block_total = family.log_density(params.blocks[family.name], data)
        terms, total = terms + block_terms, total + block_total
    return terms, total


def class_logits(params: Parameters, joint_terms: Any, rows: Tensors) -> pt.TensorVariable:
    """The logits of p(c | x, θ), with θ drawn about the weights that θ′ implies."""
    if params.own is None:
        return joint_terms
    own = params.own @ rows["statistics"]
    return own if joint_terms is None else params.tie * joint_terms + own


def log_class_probability(label: Any, logits: Any) -> pt.TensorVariable:
    """Equation 4, log p(c | x, θ), for each row."""
    chosen = pt.eq(pt.arange(logits.shape[0])[:, None], label)
    return (chosen * logits).sum(axis=0) - logsumexp(logits)


def log_feature_density(joint_terms: Any, total: Any) -> pt.TensorVariable:
    """Equation 6, log p(x_G | x_D, θ′), summed over the rows."""
    return logsumexp(joint_terms).sum() + total


def _log_plain_rows(spec: Spec, params: Parameters, tiles: pt.TensorVariable) -> pt.TensorVariable:
    """What the rows set apart by `_encode_training` add to equation 6, beyond the total."""
    parts = [family.linear_terms(params.blocks[family.name]) for family in spec.modelled]
    slopes, intercepts = zip(*parts, strict=True)
    beta = cast(pt.TensorVariable, params.beta)
    weights = pt.concatenate([beta[:, :1] + sum(intercepts), beta[:, 1:], *slopes], axis=1)
    return summed_logsumexp(weights, tiles)


def _encode_training(spec: Spec, raw: np.ndarray, n_labeled: int) -> Arrays:
    """`encode_rows`, with complete unlabeled rows set apart as `tiles` if terms are linear."""
    if not spec.modelled:
        return encode_rows(spec, raw[:n_labeled], n_labeled)
    if not all(family.linear for family in spec.modelled):
        return encode_rows(spec, raw, n_labeled)
    plain = ~np.isnan(raw).any(axis=1) & (np.arange(len(raw)) >= n_labeled)
    rows, n = encode_rows(spec, raw[np.argsort(plain, kind="stable")], n_labeled), (~plain).sum()
    design = []
    for key in ("predictors", *(f"{family.name}:x_by_column" for family in spec.modelled)):
        design.append(rows[key][:, n:])
        rows[key] = rows[key][:, :n]
    rows |= {f"{family.name}:x": rows[f"{family.name}:x"][:n] for family in spec.modelled}
    return rows | {"tiles": tiled(np.vstack(design))}


def add_likelihood(spec: Spec, params: Parameters, raw: np.ndarray, labels: np.ndarray) -> None:
    """Equation 5: every row contributes equation 6, and a labelled row equation 4 too."""
    n_labeled = int((labels >= 0).sum())
    rows = {key: constant(value) for key, value in _encode_training(spec, raw, n_labeled).items()}
    terms = None
    if params.beta is not None:
        terms, total = log_joint(spec, params, rows)
        if "tiles" in rows:
            total += _log_plain_rows(spec, params, rows["tiles"])
        if spec.modelled:
            pm.Potential("features", log_feature_density(terms, total))
        terms = terms[:, : constant(n_labeled)]
    pm.modelcontext(None).add_coord("labeled_row", range(n_labeled))
    observed = pm.Data("label_codes", labels[:n_labeled], dims="labeled_row")
    _Label("label", class_logits(params, terms, rows), observed=observed, dims="labeled_row")


class _LabelRV(RandomVariable):
    name = "label"
    signature = "(k,n)->(n)"
    dtype = "int64"

    @classmethod
    def rng_fn(cls, rng: Any, logits: np.ndarray, size: Any) -> np.ndarray:
        shape = logits.shape if size is None else (*size, *logits.shape[-2:])
        return (logits + rng.gumbel(size=shape)).argmax(axis=-2)


class _Label(pm.Discrete):
    """Equation 4 as a distribution. `pm.Categorical` would round small probabilities to zero."""

    rv_op = _LabelRV()

    @classmethod
    def dist(cls, logits: Any, **kwargs: Any) -> Any:
        return super().dist([logits], **kwargs)

    def logp(label: Any, logits: Any) -> pt.TensorVariable:
        return log_class_probability(label, logits)


def encode_rows(spec: Spec, raw: np.ndarray, n_labeled: int | None = None) -> Arrays:
    """What the equations need of the training rows or, without `n_labeled`, of rows to classify."""
    rows: Arrays = {}
    if spec.coupling != 1:
        rows["statistics"] = spec.standardized(raw[:n_labeled])
    if spec.coupling == 0:
        return rows
    predictors = spec.standardized(raw, spec.families[: int(spec.has_predictors)])
    if spec.by_class:
        unlabeled = np.arange(len(raw)) >= (len(raw) if n_labeled is None else n_labeled)
        predictors = np.vstack([predictors, unlabeled])
    # Rows with the same x_D, which is all of them when there is none, share one normaliser.
    # Classifying needs none.
    needed = predictors[:, :0] if n_labeled is None else predictors
    patterns, counts = np.unique(needed, axis=1, return_counts=True)
    rows |= {"predictors": predictors, "patterns": patterns, "pattern_counts": counts * 1.0}
    for family in spec.modelled:
        encoded = family.encode(spec.view(family, raw))
        rows |= {f"{family.name}:{key}": value for key, value in encoded.items()}
    return rows


def declare_parameters(spec: Spec) -> Parameters:
    """Add the priors to the current model."""
    n_classes = len(spec.classes)
    model = pm.modelcontext(None)
    model.add_coords({"class_": spec.classes.tolist(), "contrast": range(n_classes - 1)})
    basis = constant(contrasts(n_classes))
    tie, spread = declare_tie(spec.coupling)

    own = None if spec.coupling == 1 else basis @ (spread * declare_own_weights(spec))

    beta = population = shift = None
    if spec.coupling != 0 and (spec.has_predictors or not spec.by_class):
        n_predictors = len(spec.families[0].statistics()) if spec.has_predictors else 0
        model.add_coord("predictor", ["intercept", *spec.statistic_names[:n_predictors]])
        beta = basis @ declare(spec.priors["beta"], "beta_contrasts", ("contrast", "predictor"))
    if spec.by_class:
        if spec.class_prior is None:
            population = basis @ declare(spec.priors["beta"], "proportion_contrasts", ("contrast",))
        else:
            population = constant(np.log(spec.class_prior))
        sample = constant(special.log_softmax(np.log(spec.label_counts)))
        shift = population - sample
        if spec.coupling != 0:
            first = sample[:, None] if beta is None else pt.inc_subtensor(beta[:, 0], sample)
            beta = pt.concatenate([first, shift[:, None]], axis=1)

    blocks = {f.name: f.parameters(Scope(f.name, spec.priors)) for f in spec.modelled}
    return Parameters(tie, own, beta, population, shift, blocks)


def logits_for(spec: Spec, params: Parameters, rows: Tensors, view: View) -> Any:
    """The class logits of any rows."""
    terms = None if params.beta is None else log_joint(spec, params, rows)[0]
    if view == "features":
        return terms
    logits = class_logits(params, terms, rows)
    if view == "population" and params.shift is not None:
        return logits + params.shift[:, None]
    return logits
