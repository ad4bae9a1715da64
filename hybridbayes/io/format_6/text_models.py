"""From format 6: a column that was read by a pretrained encoder keeps the vectors it had.

Those fits took the first token's vector or the mean, used no prompt or later layer, and cut texts
short. They may have run the copy under `Xenova/` of the model that they name. Their fingerprint
tells which model and pooling it was, at the first prediction, so that loading downloads nothing.
"""

from collections.abc import Hashable
from functools import lru_cache
from typing import Any

import numpy as np

from ...shapes.text.pretrained import Pretrained
from ...shapes.text.sentences.files import TOKENIZER, last_changes, locate
from ...shapes.text.sentences.graph import Graph
from ...shapes.text.sentences.layers import Pooling
from ...shapes.text.sentences.loading import MOST_OPEN, require_extra
from ...shapes.text.sentences.model import Model
from ...shapes.text.sentences.tokens import Tokenizer
from ..schema import records

# Where those fits cut a text short.
_MOST_TOKENS = 256
_MOST_CHARACTERS = 5120


def upgrade(state: dict[str, Any]) -> None:
    """Change the JSON state in place."""
    for record in records(state["spec"], "Encoder"):
        kind, name, columns, known = record
        if kind == Pretrained.kind:
            known["value"].append(["revision", None])
            record[:] = PretrainedOfFormat6.kind, name, columns, known


class PretrainedOfFormat6(Pretrained):
    """It is saved under a kind of its own, so it predicts the same when it is saved again."""

    kind = "pretrained, format 6"

    def _fitted_model(self) -> Model | None:
        require_extra()
        name = self.state["model"]
        return _search(name, tuple(self.state["fingerprint"]), last_changes(name))


class _ShortTokenizer(Tokenizer):
    def __call__(self, text: str) -> list[int]:
        """Cut short before the mark that ends a text."""
        tokens = super().__call__(text[:_MOST_CHARACTERS])
        return tokens[:-1][: _MOST_TOKENS - 1] + tokens[-1:]


@lru_cache(MOST_OPEN)
def _search(name: str, fingerprint: tuple[float, ...], changes: Hashable) -> Model | None:
    """The named model or its copy, with the pooling that gives this fingerprint."""
    copy = name if changes else name.replace("sentence-transformers/", "Xenova/")
    failures = []
    for source in dict.fromkeys([name, copy]):
        try:
            files = locate(source)
            graph, tokenizer = Graph(files), _ShortTokenizer(files, files.settings(TOKENIZER))
        except ValueError as error:
            failures.append(error)
            continue
        for mode in "mean", "cls":
            model = Model(tokenizer, graph, graph.outputs[0], [Pooling((mode,))])
            if model.has_fingerprint(np.array(fingerprint)):
                return model
    if failures:
        raise failures[-1]
    return None
