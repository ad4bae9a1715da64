"""Bayesian classification from few labels and many unlabeled rows.

The names below are the whole public interface. The modules behind them are private.
"""

from . import backend  # noqa: F401 - first, since it prepares for PyTensor's import
from .api.builders import hybrid_model, jodig_model
from .api.estimators import HybridClassifier, JoDiGClassifier, load
from .api.model import Model
from .blocks.base import Block
from .blocks.categorical import Categorical
from .blocks.counts import Counts
from .blocks.discriminative import Discriminative
from .blocks.gaussian import Gaussian
from .blocks.group import Group
from .blocks.mixture import Mixture
from .blocks.student_t import StudentT
from .campaign.campaign import Campaign
from .core.beliefs import OddsRatio
from .core.coupling import Distance
from .data.encoders.pretrained import Text
from .experiments.curves import learning_curve, validation_curve
from .experiments.scoring import labeled_scorer
from .experiments.unlabeled import compare_unlabeled
from .plots.boundary import plot_boundary
from .plots.campaign import plot_campaign
from .plots.coupling import plot_coupling
from .plots.curves import plot_curve
from .plots.effect_curve import plot_effect_curve
from .plots.effects import plot_effects
from .plots.explanation import plot_explanation
from .plots.screening import plot_screening
from .posterior.diagnosis import SamplingWarning
from .priors import Prior

__version__ = "0.1.0"

__all__ = [
    "Block",
    "Campaign",
    "Categorical",
    "Counts",
    "Discriminative",
    "Distance",
    "Gaussian",
    "Group",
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
