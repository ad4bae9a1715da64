"""The kinds of column that hold text. They fit models, so a `Table` has to be handed them."""

from .column import WordCounts, Words
from .pretrained import Pretrained

TEXT_KINDS = (Words, WordCounts, Pretrained)
