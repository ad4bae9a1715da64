"""The parts of θ's logits."""

from ..spec import Spec
from .base import Term
from .beliefs import Beliefs
from .class_shares import ClassShares
from .curves import Curves
from .encoded import Encoded, Rivals
from .features import Features
from .groups import Groups
from .guesses import Guesses
from .linear import Linear
from .ordering import Ordering
from .smooth import Smooth

# In the order in which they are declared. A term may use what an earlier one declared.
KINDS: list[type[Term]] = [
    Linear,
    Smooth,
    Curves,
    Encoded,
    Rivals,
    Guesses,
    Groups,
    ClassShares,
    Features,
    Ordering,
    Beliefs,
]


def terms_of(spec: Spec) -> list[Term]:
    """The terms that a model has."""
    terms = [kind(spec) for kind in KINDS]
    return [term for term in terms if term.applies]
