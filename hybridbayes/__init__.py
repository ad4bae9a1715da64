"""Bayesian classification from few labels and many unlabeled rows.

The names below are the whole public interface. The modules behind them are private.
"""

from . import backend  # noqa: F401 - first, since it prepares for PyTensor's import
from .campaign.campaign import Campaign
from .estimators.builders import hybrid_model, jodig_model
from .estimators.estimators import HybridClassifier, JoDiGClassifier, load
from .estimators.model import Model
from .experiments.curves import learning_curve, validation_curve
from .experiments.scoring import labeled_scorer
from .experiments.unlabeled import compare_unlabeled
from .model.beliefs import OddsRatio
from .model.coupling import Distance
from .model.families.base import Block
from .model.families.categorical import Categorical
from .model.families.counts import Counts
from .model.families.discriminative import Discriminative
from .model.families.gaussian import Gaussian
from .model.families.group import Group
from .model.families.mixture import Mixture
from .model.families.student_t import StudentT
from .model.priors import Prior
from .posterior.diagnosis import SamplingWarning
from .present.plots.boundary import plot_boundary
from .present.plots.campaign import plot_campaign
from .present.plots.coupling import plot_coupling
from .present.plots.curves import plot_curve
from .present.plots.effect_curve import plot_effect_curve
from .present.plots.effects import plot_effects
from .present.plots.explanation import plot_explanation
from .present.plots.screening import plot_screening
from .shapes.text.pretrained import Text
from .table.encoders.guess import Guess

__version__ = "0.2.0"

__all__ = [
    "Block",
    "Campaign",
    "Categorical",
    "Counts",
    "Discriminative",
    "Distance",
    "Gaussian",
    "Group",
    "Guess",
    "HybridClassifier",
    "JoDiGClassifier",
    "Mixture",
    "Model",
    "OddsRatio",
    "Prior",
    "SamplingWarning",
    "StudentT",
    "Text",
    "compare_unlabeled",
    "hybrid_model",
    "jodig_model",
    "labeled_scorer",
    "learning_curve",
    "load",
    "plot_boundary",
    "plot_campaign",
    "plot_coupling",
    "plot_curve",
    "plot_effect_curve",
    "plot_effects",
    "plot_explanation",
    "plot_screening",
    "validation_curve",
]
