"""The two estimators, and `load`."""

import os
from collections.abc import Iterable
from typing import Any

from ..io.saved import read
from ..model.families.base import Block
from .classifier import Classifier
from .model import Model
from .options import (
    HybridParameters,
    JoDiGOptions,
    JoDiGParameters,
    ModelOptions,
    constructor_taking,
)


class HybridClassifier(Classifier):
    """Bayesian classifier for few labels and many unlabeled rows, after Minka (2005).

    Parameters
    ----------
    coupling, blocks, scaling, priors, unlabeled_value, label_sampling, class_prior
        As in `hybrid_model`.
    smooth, label_noise, keep_outliers, columns, beliefs
        Likewise.
    inference : {"auto", "nuts", "fast", "held"}
        "nuts" samples all of the model. "fast" approximates the feature model and samples the
        rest. "held" also holds each part's amplitude at what the labels say. "auto" takes that from
        ten classes or 400 labels, and "nuts" where it is affordable and the approximation would
        be poor.
    draws, tune, chains : int
        Draws kept and tuning steps for each chain, and the number of chains. A run of 4,000 draws
        or more whose R-hat or ESS is near its limit goes on, up to 16 times, and is thinned.
    target_accept : float
        Nearer 1 takes smaller steps, which is slower and diverges less.
    init : {"mode", "dispersed"}
        Start the chains together at the mode that the labels lead to, or apart.
    random_state : int or NumPy generator, optional
        The same seed gives the same draws.
    progressbar : bool
        Whether to show progress, and a message while compiling or before a long fit.

    Attributes
    ----------
    classes_ : ndarray
        The classes, sorted.
    model_ : Model
        What `hybrid_model` built.
    idata_ : xarray.DataTree
        The draws, for ArviZ.
    var_names_ : list of str
        The variables among them that are worth passing to ArviZ.

    Examples
    --------
    >>> clf = HybridClassifier(random_state=0).fit(X, y)  # doctest: +SKIP
    >>> clf.predict_proba(X_new)  # doctest: +SKIP
    """

    _kind = "hybrid"
    _options_type = ModelOptions

    @constructor_taking(HybridParameters)
    def __init__(self, **parameters: Any) -> None:
        self._store(HybridParameters(**parameters))


class JoDiGClassifier(Classifier):
    """Joint discriminative-generative classifier, after Xue and Titterington (2010).

    Parameters
    ----------
    alpha, coupling, blocks, scaling, priors, unlabeled_value, label_sampling, class_prior
        As in `jodig_model`.
    smooth, label_noise, keep_outliers, columns, beliefs
        Likewise.
    inference, draws, tune, chains, target_accept, init, random_state, progressbar
        As in `HybridClassifier`.

    Attributes
    ----------
    classes_, model_, idata_, var_names_
        As in `HybridClassifier`.
    partition_ : DataFrame
        For each column, its ``block`` ("generative" or "discriminative"), and the ``test``,
        ``p_value`` and ``reason`` behind it.
    """

    _kind = "jodig"
    _options_type = JoDiGOptions

    @constructor_taking(JoDiGParameters)
    def __init__(self, **parameters: Any) -> None:
        self._store(JoDiGParameters(**parameters))


# By the `kind` that a file has.
ESTIMATORS: dict[str, type[HybridClassifier | JoDiGClassifier]] = {
    "hybrid": HybridClassifier,
    "jodig": JoDiGClassifier,
}


def load(
    path: str | os.PathLike[str], *, block_types: Iterable[type[Block]] = ()
) -> HybridClassifier | JoDiGClassifier:
    """Open a fit that an estimator's ``save`` wrote. No code named in the file is run.

    Parameters
    ----------
    path : str or path
        The file.
    block_types : list of Block subclasses, optional
        Your own block classes, if the fit uses any.

    Returns
    -------
    HybridClassifier or JoDiGClassifier
        Fitted, with the same probabilities as when it was saved.
    """
    saved = read(path, tuple(block_types))
    estimator = ESTIMATORS[saved.kind](**saved.params)
    model = Model(saved.posterior.joint, saved.screening, estimator.recipe.model)
    return estimator.adopt(model, saved.posterior.idata, saved.diagnosis)
